#include "common/base/id_map.h"

struct id_map_slot {
    uint64_t key;
    uint32_t id;
};

static struct id_map_slot *slot_of(const id_map *self, uint64_t key)
{
    uint64_t mixed = (key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    size_t index = (size_t)(mixed >> 32) & (self->capacity - 1);
    while (self->slots[index].id != 0 && self->slots[index].key != key)
        index = (index + 1) & (self->capacity - 1);
    return &self->slots[index];
}

static void grow(id_map *self)
{
    id_map old = *self;
    self->capacity = old.capacity > 0 ? old.capacity * 2 : 64;
    self->slots = memory_allocate(self->capacity, sizeof *self->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].id != 0)
            *slot_of(self, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint32_t id_map_add(id_map *self, uint64_t key, uint32_t new_id)
{
    if (self->count * 2 >= self->capacity)
        grow(self);
    struct id_map_slot *slot = slot_of(self, key);
    if (slot->id == 0) {
        *slot = (struct id_map_slot){key, new_id};
        self->count++;
    }
    return slot->id;
}

uint32_t id_map_find(const id_map *self, uint64_t key)
{
    return self->count > 0 ? slot_of(self, key)->id : 0;
}

void id_map_free(id_map *self)
{
    free(self->slots);
    *self = (id_map){0};
}
