/* Sorting by numeric keys. */
#pragma once

#include "common/base/memory.h"

/* Defines `name` as a comparison for qsort and bsearch. Its keys are unsigned expressions in
 * `item`, which points to a `type`. The first key that differs decides, and the lower value goes
 * first. */
#define DEFINE_ORDER(name, type, ...)                                                              \
    static int name(const void *left, const void *right)                                           \
    {                                                                                              \
        const type *item = left;                                                                   \
        const uint64_t left_keys[] = {__VA_ARGS__};                                                \
        item = right;                                                                              \
        const uint64_t right_keys[] = {__VA_ARGS__};                                               \
        for (size_t key = 0; key < COUNT_OF(left_keys); key++)                                     \
            if (left_keys[key] != right_keys[key])                                                 \
                return left_keys[key] < right_keys[key] ? -1 : 1;                                  \
        return 0;                                                                                  \
    }

/* A key whose higher values go first. */
#define DESCENDING(key) (~(uint64_t)(key))

/* Each sorts an ARRAY, which may be empty. */
#define ARRAY_SORT(array, compare)                                                                 \
    ((array).count > 1 ? qsort((array).items, (array).count, sizeof *(array).items, compare)       \
                       : (void)0)
#define ARRAY_SORT_WITH(array, compare, context)                                                   \
    ((array).count > 1                                                                             \
         ? qsort_r((array).items, (array).count, sizeof *(array).items, compare, context)          \
         : (void)0)
