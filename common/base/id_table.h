/* A hash table of ids, for interning on a hot path. The items live in the caller's own array. */
#pragma once

#include "common/base/base.h"

typedef struct {
    uint32_t hash, id;
} id_entry;

/* All zeroes is an empty table. */
typedef struct {
    id_entry *entries;
    uint32_t count, capacity;
} id_table;

void id_table_grow(id_table *self);
void id_table_free(id_table *self);

static inline uint32_t id_table_hash(uint64_t first, uint64_t second)
{
    return (uint32_t)((first + second * 0xd1342543de82ef95U) * 0x9e3779b97f4a7c15U >> 32);
}

typedef bool id_matcher(const void *key, uint32_t id);

/* Returns the entry for which `matches` holds, or an empty one. The table must have grown. */
static inline id_entry *id_table_probe(const id_table *self, uint32_t hash, id_matcher *matches,
                                       const void *key)
{
    for (uint32_t i = hash;; i++) {
        id_entry *entry = &self->entries[i & (self->capacity - 1)];
        if (entry->id == 0 || (entry->hash == hash && matches(key, entry->id)))
            return entry;
    }
}

/* Returns the place of the id for which `matches` holds. If the place holds 0 there is none, and
 * the caller must store a new id there before the next call. */
static inline uint32_t *id_table_place(id_table *self, uint32_t hash, id_matcher *matches,
                                       const void *key)
{
    if (self->count >= self->capacity / 2)
        id_table_grow(self);
    id_entry *entry = id_table_probe(self, hash, matches, key);
    if (entry->id == 0) {
        entry->hash = hash;
        self->count++;
    }
    return &entry->id;
}
