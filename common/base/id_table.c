#include "common/base/id_table.h"

void id_table_grow(id_table *self)
{
    if (self->capacity > UINT32_MAX / 2)
        memory_exhausted();
    uint32_t capacity = self->capacity == 0 ? 256 : self->capacity * 2;
    id_entry *entries = memory_allocate(capacity, sizeof *entries);
    for (const id_entry *old = self->entries; self->capacity > 0; old++, self->capacity--) {
        uint32_t i = old->hash;
        while (old->id != 0 && entries[i & (capacity - 1)].id != 0)
            i++;
        if (old->id != 0)
            entries[i & (capacity - 1)] = *old;
    }
    free(self->entries);
    self->entries = entries;
    self->capacity = capacity;
}

void id_table_free(id_table *self)
{
    free(self->entries);
    *self = (id_table){0};
}
