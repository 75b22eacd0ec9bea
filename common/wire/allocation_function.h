/* The function by which a program asked for a block. Only a run that inspects records it, since
 * suppressions match it as the first frame of a stack. */
#pragma once

/* The name becomes that of the block's origin. A function that is not listed counts as malloc. */
/* clang-format off */
#define ALLOCATION_FUNCTIONS(X)                                                                    \
    X(malloc, NULL) X(calloc, "calloc") X(realloc, "realloc") X(realloc_null, "realloc(NULL)")     \
    X(posix_memalign, "posix_memalign") X(aligned_alloc, "aligned_alloc") X(memalign, "memalign")  \
    X(valloc, "valloc") X(pvalloc, "pvalloc")                                                      \
    X(new, "operator new(unsigned long)") X(new_array, "operator new[](unsigned long)")

typedef enum {
#define AS_VALUE(function, name) CALLED_##function,
    ALLOCATION_FUNCTIONS(AS_VALUE)
#undef AS_VALUE
    CALLED_KINDS
} allocation_function;
/* clang-format on */
