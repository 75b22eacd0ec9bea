/* The one binary search, and the one linear search. */
#pragma once

#include <stddef.h>

/* Gives the first index in [low, high) for which `is_before` is false, or else `high`. `is_before`
 * is an expression in the variable `at`, and is true for all indexes up to some point. */
#define SEARCH(low, high, at, is_before)                                                           \
    __extension__({                                                                                \
        size_t search_low = (low), search_high = (high);                                           \
        while (search_low < search_high) {                                                         \
            size_t at = search_low + (search_high - search_low) / 2;                               \
            if (is_before)                                                                         \
                search_low = (at) + 1;                                                             \
            else                                                                                   \
                search_high = (at);                                                                \
        }                                                                                          \
        search_low;                                                                                \
    })

/* The same for any `is_before`, by a look at each index in turn. */
#define SCAN(low, high, at, is_before)                                                             \
    __extension__({                                                                                \
        size_t at = (low);                                                                         \
        while ((at) < (size_t)(high) && (is_before))                                               \
            (at)++;                                                                                \
        at;                                                                                        \
    })

/* How many items of an ARRAY that is sorted by `member` have a `member` of at most `value`. */
#define SEARCH_UP_TO(array, member, value)                                                         \
    SEARCH(0, (array).count, search_at, (array).items[search_at].member <= (value))
