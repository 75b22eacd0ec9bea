/* Where each process has its modules, and so what its return addresses mean. */
#pragma once

#include "recorder/output/draft.h"

typedef struct {
    uint64_t start, size;
    uint64_t bias; /* an address in the process, less this, is an address in the ELF file */
    uint32_t module;
    bool is_shim;
    struct known_module *known; /* or NULL */
} code_range;

/* The modules of one process. */
typedef struct {
    uint32_t process;           /* its id in the catalog */
    int32_t pid;                /* through which its files are opened */
    int32_t own_pid;            /* which names its perf map */
    struct module_table *table; /* NULL until it has a module */
    uint32_t generated_module;  /* 0 until a stack has passed through generated code */
    uint64_t shim_address, program_start;
    ARRAY(code_range) ranges; /* by address */
    code_range recent;        /* the result of the last search */
} code_map;

/* The modules of the whole run, by path and build id, or for want of that by file. */
typedef struct module_table {
    profile_draft *draft;
    struct known_module *known;
    id_map early_ends; /* the locations that the writer has been told of */
} module_table;

/* Adds a range whose `start`, `size` and `bias` are set. The writer gets a new module's file. */
void code_load(module_table *self, code_map *map, code_range range, const char *id_text,
               const char *path);
void code_unload(code_map *map, uint64_t start);

/* At the end of a process. After either, the writer may close a file that nobody has mapped. */
void code_unload_all(code_map *map);
void code_free_modules(module_table *self);

/* Opens a module by its path as the process sees it, which may be in another mount namespace. If
 * the file is no longer there, tries the process's mapping at `start`. Returns -1 on failure. */
int code_open(const code_map *map, const char *path, uint64_t start);

/* Sets `recent` to the range that holds an address, or to one byte of generated code. */
void code_find(code_map *map, uint64_t address);

/* Answers REQUEST_UNWIND, now or on the writer's thread. */
void code_unwind(code_map *map, uint64_t return_address, int frame_pointer, uint64_t *figures_out,
                 reply answer);

/* Notes that a stack of one frame has callers that could not be found. */
void code_note_early_end(code_map *map, uint32_t stack);

/* The stack `caller` with one more frame. The shim's own frames are left out. */
static inline uint32_t code_stack(interner *ids, code_map *map, uint32_t caller,
                                  uint64_t return_address)
{
    const code_range *recent = &map->recent;
    uint64_t address = return_address - 1;
    if (address - recent->start >= recent->size)
        code_find(map, address);
    return recent->is_shim ? caller
                           : interner_stack(ids, caller, recent->module, address - recent->bias);
}
