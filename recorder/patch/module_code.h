/* A module's machine code as functions, found by its unwind table, so with or without symbols.
 * Addresses are the file's. */
#pragma once

#include "recorder/patch/code_walk.h"
#include "recorder/patch/entry_points.h"

typedef struct {
    const elf_file *file;
    const entry_list *entries;
    machine_code code;
    ARRAY(uint64_t) starts; /* of the functions, in order */
} module_code;

/* The file and the entries must outlive the result. */
module_code module_code_read(const elf_file *file, const entry_list *entries);
void module_code_free(module_code *self);

/* The start of the function that holds an address, or 0. */
uint64_t module_code_function(const module_code *self, uint64_t address);

/* A search for all the uses in at most `size_bytes` of code. */
use_search module_code_uses(const module_code *self, uint64_t address, size_t size_bytes);

/* Whether an address is that of a variable, which the program can change while it runs. */
bool module_code_is_variable(const module_code *self, uint64_t address);

/* If `function` only jumps through a pointer, as a stub of the PLT does, where that is; or 0. */
uint64_t module_code_stub_pointer(const module_code *self, uint64_t function);

/* Where a pointer that the loader fills in leads: the address of a function in the module, or else
 * 0. `*import` is the name of a function elsewhere, or else "". */
uint64_t module_code_follow_pointer(const module_code *self, uint64_t pointer, const char **import);

/* Returns NULL on evidence that there is no such code. Otherwise returns what was found, as in "is
 * inlined into main", which the caller frees. The module was loaded from `path`. */
char *ways_in_find(const module_code *module, const char *path);

typedef enum {
    SOURCE_FOLLOWED, /* each way through it calls an entry point, where its block is counted */
    SOURCE_IMPORTED, /* or some other module's function whose name has "alloc", such as xmalloc */
    SOURCE_OWN,      /* it can return without calling either */
} block_source;

block_source block_source_of(const module_code *module, uint64_t function);
