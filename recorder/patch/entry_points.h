/* Finds the allocators that a module holds or calls, and their entry points. */
#pragma once

#include "common/symbols/allocator_names.h"
#include "common/symbols/elf_file.h"

typedef struct {
    uint64_t address, size_bytes; /* in the file */
    allocator_function meaning;
    bool is_indirect; /* an IFUNC: the address is that of a function which chooses it */
    char name[80];
} entry_point;

typedef enum { PYTHON_NONE, PYTHON_ORDINARY, PYTHON_FREE_THREADED } python_kind;

/* A set of allocators is a bit for each place in known_allocators. All zeroes is an empty list. */
typedef struct {
    ARRAY(entry_point) points;  /* by address, each once */
    ARRAY(entry_point) others;  /* the allocators' functions that are no entry points */
    ARRAY(entry_point) imports; /* the allocators' functions that it calls past the shim */
    uint32_t held;              /* the allocators that `points` belong to */
    uint32_t exported;          /* those of them that its dynamic symbols show */
    uint32_t hidden;            /* those whose messages it has, if it exports none */
    bool imports_blocks;        /* by malloc or any other allocating function */
    bool has_symbols;           /* beyond its exports; if not, there may be more entry points */
    python_kind python;         /* the interpreter that it holds */
} entry_list;

typedef enum {
    READ_EXPORTS,
    READ_IF_QUICK, /* also its own table of symbols, unless that is large */
    READ_ALL,      /* that table, or else its debug file's */
} symbol_sources;

/* `binary` was loaded from `path`. Operators new are listed even if they only wrap malloc. A
 * sanitizer's allocator is left out: it guards its own code and its callers' stacks. */
void entry_points_find(entry_list *out, const elf_file *binary, const char *path,
                       symbol_sources sources);
void entry_points_free(entry_list *self);

/* The entry point at an address, or NULL. */
const entry_point *entry_points_at(const entry_list *self, uint64_t address);

/* The address of a function that is no entry point and has this role, or 0. */
uint64_t entry_points_other(const entry_list *self, function_role role);

/* The address of the function that tells the usable size of an entry point's blocks, or 0. */
uint64_t entry_points_usable_size(const entry_list *self, const entry_point *point);
