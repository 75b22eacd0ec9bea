/* Describes one allocator to the hooks: how to call it without being hooked again.
 *
 * A process may have several. Only a thread's outermost call into any of them counts, so a block
 * counts once when one allocator is built on another. */
#pragma once

#include <malloc.h>
#include <stdlib.h>

#include "preload/core/shim.h"

/* clang-format off */
#define ALLOCATOR_FUNCTIONS(X)                                                                     \
    X(malloc) X(free) X(calloc) X(realloc)                                                         \
    X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc)

/* C++'s operator new and operator delete, by their mangled names. */
#define NEW_FORMS(X)                                                                               \
    X(_Znwm, 0) X(_Znam, NEW_ARRAY)                                                                \
    X(_ZnwmRKSt9nothrow_t, NEW_NOTHROW) X(_ZnamRKSt9nothrow_t, NEW_ARRAY | NEW_NOTHROW)            \
    X(_ZnwmSt11align_val_t, NEW_ALIGNED) X(_ZnamSt11align_val_t, NEW_ARRAY | NEW_ALIGNED)          \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, NEW_ALIGNED | NEW_NOTHROW)                               \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, NEW_ARRAY | NEW_ALIGNED | NEW_NOTHROW)
#define DELETE_FORMS(X)                                                                            \
    X(_ZdlPv, 0) X(_ZdaPv, 0) X(_ZdlPvm, 0) X(_ZdaPvm, 0)                                          \
    X(_ZdlPvRKSt9nothrow_t, 0) X(_ZdaPvRKSt9nothrow_t, 0)                                          \
    X(_ZdlPvSt11align_val_t, 0) X(_ZdaPvSt11align_val_t, 0)                                        \
    X(_ZdlPvmSt11align_val_t, 0) X(_ZdaPvmSt11align_val_t, 0)                                      \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, 0) X(_ZdaPvSt11align_val_tRKSt9nothrow_t, 0)
/* C's sized frees, which newer C libraries and some allocators have. */
#define SIZED_FREES(X) X(free_sized, 0) X(free_aligned_sized, 0) X(sdallocx, 0)
#define OPTIONAL_FUNCTIONS(X) NEW_FORMS(X) DELETE_FORMS(X) SIZED_FREES(X)
/* clang-format on */

enum { NEW_NOTHROW = 1, NEW_ALIGNED = 2, NEW_ARRAY = 4 };

/* A function that a program may lack. Each takes at most three arguments, all in registers. */
typedef struct {
    void *function;
    bool is_allocators; /* defined by the allocator itself, so it may never reach malloc or free */
} optional_function;

typedef struct {
#define FIELD(name) __typeof__(name) *(name);
    ALLOCATOR_FUNCTIONS(FIELD)
#undef FIELD
#define FIELD(name, flags) optional_function name;
    OPTIONAL_FUNCTIONS(FIELD)
#undef FIELD
    size_t (*usable_size)(void *block); /* NULL if it has none of its own */
    address_range code;                 /* the module that holds it */
    bool may_nest; /* its functions may call hooked ones, as all but glibc's do */
} allocator;
