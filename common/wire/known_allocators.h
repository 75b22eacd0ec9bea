/* All that heapprof knows of each allocator. The shim, the recorder and the launcher read it here.
 *
 * Names are patterns, in which "{a,b}" stands for either part, as in a shell. Braces do not nest.
 * common/symbols/allocator_names.h looks symbols up in them. */
#pragma once

#include "common/wire/patch_plan.h"

typedef enum {
    ROLE_ENTRY,        /* an entry point, which is patched */
    ROLE_PROOF,        /* an entry point whose name shows that the module holds the allocator */
    ROLE_THROWING_NEW, /* an entry point that never returns NULL, and may only wrap malloc */
    ROLE_STAND_IN,     /* an entry point under a name that libc has too */
    ROLE_OTHER,        /* no entry point, whatever a later row says */
    ROLE_UNFOLLOWED,   /* it allocates, and is not patched */
    ROLE_RUST_GLOBAL,  /* the same, but it may only wrap an allocator that is followed */
    ROLE_RUST_DEFAULT, /* its presence shows that the global allocator is malloc */
    ROLE_SLOW_PATH,    /* what each copy of the fast path calls when it has no block at hand */
    ROLE_HEAP_VISITOR, /* lists the blocks of a heap, for PATCH_DESTROYS_HEAP */
    ROLE_USABLE_SIZE,  /* as malloc_usable_size */
} function_role;

typedef struct {
    const char *names;
    patch_shape shape;
    function_role role;
} function_row;

/* The functions whose names are `before`, a row's name, and `after`. */
typedef struct {
    const char *before;
    const function_row *rows; /* up to one without names */
    const char *after;
    uint8_t added_arguments; /* which come before those that the rows count */
} function_group;

/* Each list ends at its first empty item. */
typedef struct {
    const char *name;
    function_group groups[8];        /* the first row that has a name holds */
    const char *exports[8];          /* a library that has its own interface exports one of these */
    const char *private_prefixes[8]; /* of its other functions */
    const char *libraries[6];        /* their file names, up to ".so" */
    /* To find it without symbols: a function that it imports, and what comes before and after the
     * word "malloc" in one of its messages. */
    const char *import, *signature[2];
} known_allocator;

/* The first two are names that any allocator may define. Ids are places in the list. */
enum { ALLOCATOR_LIBC, ALLOCATOR_OPERATORS, FIRST_NAMED_ALLOCATOR };

/* Ends with an allocator that has no name, and has at most 32 others. */
extern __attribute__((visibility("hidden"))) const known_allocator known_allocators[];
