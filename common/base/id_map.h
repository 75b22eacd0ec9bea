/* A map from 64-bit keys to ids, for tables too large for an allocation an item. It only grows. */
#pragma once

#include "common/base/base.h"

/* All zeroes is an empty map. */
typedef struct {
    struct id_map_slot *slots;
    size_t count, capacity;
} id_map;

static inline uint64_t id_pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

/* Returns the id of `key`. A new key is given `new_id`, which must not be 0. */
uint32_t id_map_add(id_map *self, uint64_t key, uint32_t new_id);

/* Numbers keys 1, 2, 3... as they first appear. */
static inline uint32_t id_map_number(id_map *self, uint64_t key)
{
    return id_map_add(self, key, (uint32_t)self->count + 1);
}

/* For an ARRAY with one item for each key of `map`. Gives the index of the key's item, or its
 * address. Only for a new key is the last argument evaluated, and appended. */
#define INDEX_BY_KEY(array, map, key, ...)                                                         \
    __extension__({                                                                                \
        uint32_t key_index = id_map_add(&(map), key, (uint32_t)(array).count + 1) - 1;             \
        if (key_index >= (array).count)                                                            \
            *ARRAY_PUSH(array) = (__VA_ARGS__);                                                    \
        key_index;                                                                                 \
    })
#define ITEM_BY_KEY(array, ...)                                                                    \
    __extension__({                                                                                \
        uint32_t item_index = INDEX_BY_KEY(array, __VA_ARGS__);                                    \
        &(array).items[item_index];                                                                \
    })

/* Returns 0 for a key that was never added. */
uint32_t id_map_find(const id_map *self, uint64_t key);

void id_map_free(id_map *self);
