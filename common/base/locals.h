/* Local variables that release what they own, and loops over an ARRAY. Not for the shim. */
#pragma once

#include <errno.h>
#include <unistd.h>

#include "common/base/memory.h"

/* Each marks a local variable that is released when it goes out of scope, and so must have a value
 * by then. SCOPED frees a pointer, or the first member of a struct: an ARRAY, an id_map, a ranking
 * or a text_builder. SCOPED_BY calls a function with the variable's address. */
#define SCOPED SCOPED_BY(memory_free_scoped)
#define SCOPED_BY(release) __attribute__((cleanup(release)))

static inline void memory_free_scoped(const void *variable)
{
    void *owned;
    memcpy(&owned, variable, sizeof owned);
    free(owned);
}

/* The same for a descriptor, which may be negative. Closing it leaves errno as it was. */
#define SCOPED_DESCRIPTOR SCOPED_BY(descriptor_close_scoped) int

static inline void descriptor_close_scoped(const int *descriptor)
{
    int cause = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    errno = cause;
}

/* Marks a parameter that only a callback's type demands. */
#define UNUSED __attribute__((unused))

/* Loops with `item` pointing at each item in turn. The array must not grow meanwhile. */
#define FOR_EACH(type, item, array)                                                                \
    for (__typeof__(type) *(item) = (array).items;                                                 \
         (array).count > 0 && (item) < (array).items + (array).count; (item)++)

/* The same for a table by id, with the variable `id` counting from 1: item 0 is a placeholder. */
#define FOR_EACH_ID(type, item, id, array)                                                         \
    for (__typeof__(type) *(item) = (array).items; (item) != NULL; (item) = NULL)                  \
        for (uint32_t id = 1; (id) < (array).count && ((item) = (array).items + (id), 1); (id)++)

/* The same for an ARRAY of pointers, none of them NULL, with `item` being each of those. */
#define FOR_EACH_POINTER(item, array)                                                              \
    for (__typeof__ (*(array).items)(item), *item##_at = (array).items;                            \
         (array).count > 0 && item##_at < (array).items + (array).count && ((item) = *item##_at);  \
         item##_at++)

/* Frees an ARRAY, after evaluating `release` for each of its items, with `item` pointing at it. */
#define ARRAY_FREE_WITH(array, release)                                                            \
    do {                                                                                           \
        FOR_EACH (*(array).items, item, array)                                                     \
            (release);                                                                             \
        ARRAY_FREE(array);                                                                         \
    } while (0)

/* Appends copies of all the items of another ARRAY. */
#define ARRAY_APPEND(array, other)                                                                 \
    FOR_EACH (*(other).items, appended_item, other)                                                \
    *ARRAY_PUSH(array) = *appended_item

/* Gives the first item for which `condition` holds, or NULL. The condition is an expression in
 * `item`, which points at one. */
#define ARRAY_FIND(array, condition)                                                               \
    __extension__({                                                                                \
        __typeof__(&*(array).items) found_item = NULL;                                             \
        FOR_EACH (*(array).items, item, array)                                                     \
            if (condition) {                                                                       \
                found_item = item;                                                                 \
                break;                                                                             \
            }                                                                                      \
        found_item;                                                                                \
    })

/* The sum and the highest of an unsigned expression in `item`; 0 for an empty array. */
#define ARRAY_SUM(array, value) ARRAY_FOLD(array, folded + (value))
#define ARRAY_MAX(array, value) ARRAY_FOLD(array, number_max(folded, value))
#define ARRAY_FOLD(array, next)                                                                    \
    __extension__({                                                                                \
        uint64_t folded = 0;                                                                       \
        FOR_EACH (*(array).items, item, array)                                                     \
            folded = (next);                                                                       \
        folded;                                                                                    \
    })

/* Turns round the order of the items from index `first` on. */
#define ARRAY_REVERSE(array, first)                                                                \
    for (size_t low = (first), high = (array).count; low + 1 < high; low++, high--) {              \
        __auto_type low_item = (array).items[low];                                                 \
        (array).items[low] = (array).items[high - 1];                                              \
        (array).items[high - 1] = low_item;                                                        \
    }

/* Keeps, in their order, the items for which such a condition holds; `kept_count` are so far. */
#define ARRAY_KEEP(array, condition)                                                               \
    do {                                                                                           \
        size_t kept_count = 0;                                                                     \
        FOR_EACH (*(array).items, item, array)                                                     \
            if (condition)                                                                         \
                (array).items[kept_count++] = *item;                                               \
        (array).count = kept_count;                                                                \
    } while (0)
