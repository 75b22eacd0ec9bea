/* Allocation that never returns NULL, and growable arrays. Not for the shim.
 * Running out of memory prints one line and exits with status 2. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Returns `count` zeroed items. */
void *memory_allocate(size_t count, size_t item_size);
void *memory_resize(void *block, size_t count, size_t item_size);
void *memory_copy(const void *items, size_t count, size_t item_size);
char *memory_copy_text(const char *text);
_Noreturn void memory_exhausted(void);

/* Zeroes `count` items from `first` on, in an array of `total`. Pages of memory that then hold only
 * zeroes go back to the system, until they are next written. */
void memory_release(void *items, size_t total, size_t first, size_t count, size_t item_size);

/* For a short-lived command with large tables, where page faults are a fifth of the time. Puts the
 * start of its heap on huge pages, and keeps what is freed there. */
void memory_prefer_huge_pages(void);

/* A growable array. All zeroes is an empty one. Growing moves the items. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes the array at least `wanted` items long. New items are zeroed. */
#define ARRAY_EXTEND(array, wanted)                                                                \
    ((array).items = array_extend((array).items, &(array).count, &(array).capacity, (wanted),      \
                                  sizeof *(array).items))

/* Makes room for `wanted` items in all, and adds none. */
#define ARRAY_RESERVE(array, wanted)                                                               \
    ((array).items =                                                                               \
         array_reserve((array).items, &(array).capacity, (wanted), sizeof *(array).items))

/* Appends a zeroed item and gives its address. */
#define ARRAY_PUSH(array)                                                                          \
    ((array).count < (array).capacity ? NULL : ARRAY_RESERVE(array, (array).count + 1),            \
     (__typeof__((array).items))memset(&(array).items[(array).count++], 0, sizeof *(array).items))

/* Each moves the later items along. The first gives the address of the new item, to be filled. */
#define ARRAY_INSERT(array, index)                                                                 \
    (ARRAY_EXTEND(array, (array).count + 1),                                                       \
     (__typeof__((array).items))memmove((array).items + (index) + 1, (array).items + (index),      \
                                        ((array).count - 1 - (index)) * sizeof *(array).items) -   \
         1)
#define ARRAY_REMOVE(array, index)                                                                 \
    memmove((array).items + (index), (array).items + (index) + 1,                                  \
            (--(array).count - (index)) * sizeof *(array).items)

#define ARRAY_RELEASE(array, first, how_many)                                                      \
    memory_release((array).items, (array).count, (first), (how_many), sizeof *(array).items)

#define ARRAY_FREE(array)                                                                          \
    (free((array).items), (array).items = NULL, (array).count = (array).capacity = 0)

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof *(fixed_array))

void *array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size);
void *array_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size);
