#include "recorder/output/interner.h"

#define OFFSET_MASK (((uint64_t)1 << INTERNER_OFFSET_BITS) - 1)

typedef struct {
    const interner *self;
    uint32_t parent;
    uint64_t code;
    const void *wanted;
} search_key;

/* Adds an item, and gives its id. */
#define APPEND(array, ...) (*ARRAY_PUSH(array) = (__VA_ARGS__), (uint32_t)((array).count - 1))

void interner_init(interner *self, run_catalog *catalog)
{
    *self = (interner){.catalog = catalog};
    ARRAY_EXTEND(self->links, 1);
}

void interner_free(interner *self)
{
    ARRAY_FREE(self->links);
    id_table_free(&self->locations);
    id_table_free(&self->callees);
    ARRAY_FREE_WITH(self->origins, id_table_free(item));
    id_table_free(&self->paths);
}

static bool is_location(const void *context, uint32_t id)
{
    const search_key *key = context;
    const location *known = &key->self->catalog->locations.items[id];
    return ((uint64_t)known->module << INTERNER_OFFSET_BITS | known->offset) == key->code;
}

static uint32_t add_stack(interner *self, const search_key *key)
{
    uint32_t *place =
        id_table_place(&self->locations, id_table_hash(key->code, 0), is_location, key);
    if (*place == 0)
        *place = APPEND(self->catalog->locations,
                        (location){.module = (uint32_t)(key->code >> INTERNER_OFFSET_BITS),
                                   .offset = key->code & OFFSET_MASK});
    (void)APPEND(self->links, (stack_links){.code = key->code});
    return APPEND(self->catalog->stacks, (stack_node){key->parent, *place});
}

static bool is_callee(const void *context, uint32_t id)
{
    const search_key *key = context;
    return key->self->links.items[id].code == key->code &&
           key->self->catalog->stacks.items[id].parent == key->parent;
}

uint32_t interner_stack(interner *self, uint32_t caller, uint32_t module_id, uint64_t offset)
{
    assert(caller < self->catalog->stacks.count && module_id < INTERNER_MAX_MODULES);
    search_key key = {self, caller,
                      (uint64_t)module_id << INTERNER_OFFSET_BITS | (offset & OFFSET_MASK), NULL};
    uint16_t tag = (uint16_t)key.code;
    for (size_t i = 0; i < INTERNER_NEAR_CALLEES; i++) {
        uint32_t callee = self->links.items[caller].callees[i];
        if (callee == 0) {
            callee = add_stack(self, &key);
            self->links.items[caller].callee_tags[i] = tag;
            return self->links.items[caller].callees[i] = callee;
        }
        if (self->links.items[caller].callee_tags[i] == tag &&
            self->links.items[callee].code == key.code)
            return callee;
    }
    uint32_t *place =
        id_table_place(&self->callees, id_table_hash(key.code, caller), is_callee, &key);
    if (*place == 0)
        *place = add_stack(self, &key);
    return *place;
}

static bool is_path(const void *context, uint32_t id)
{
    const search_key *key = context;
    const span_path *known = &key->self->catalog->spans.items[id];
    return known->parent == key->parent && known->name == key->wanted;
}

uint32_t interner_span_path(interner *self, uint32_t parent, const char *name)
{
    search_key key = {.self = self, .parent = parent, .wanted = name};
    uint32_t *place =
        id_table_place(&self->paths, id_table_hash((uintptr_t)name, parent), is_path, &key);
    if (*place == 0)
        *place = APPEND(self->catalog->spans, (span_path){parent, name});
    return *place;
}

bool interner_has_span_path(const interner *self, uint32_t parent, const char *name)
{
    search_key key = {.self = self, .parent = parent, .wanted = name};
    return self->paths.capacity > 0 &&
           id_table_probe(&self->paths, id_table_hash((uintptr_t)name, parent), is_path, &key)->id;
}

static bool is_origin(const void *context, uint32_t id)
{
    const search_key *key = context;
    const origin *known = &key->self->catalog->origins.items[id], *wanted = key->wanted;
    return known->stack == wanted->stack && known->process == wanted->process &&
           known->span == wanted->span && known->kind == wanted->kind &&
           known->name == wanted->name;
}

uint32_t interner_origin(interner *self, origin wanted)
{
    search_key key = {.self = self, .wanted = &wanted};
    uint32_t *place = &self->links.items[wanted.stack].first_origin;
    if (*place != 0 && !is_origin(&key, *place)) {
        ARRAY_EXTEND(self->origins, (size_t)wanted.process + 1);
        uint64_t what = ((uint64_t)wanted.span << 3 | wanted.kind) + ((uintptr_t)wanted.name << 16);
        place = id_table_place(&self->origins.items[wanted.process],
                               id_table_hash(wanted.stack, what), is_origin, &key);
    }
    if (*place == 0)
        *place = APPEND(self->catalog->origins, wanted);
    return *place;
}

void interner_end_process(interner *self, uint32_t process_id)
{
    if (process_id < self->origins.count)
        id_table_free(&self->origins.items[process_id]);
}
