#include "common/sites/stacks.h"

void stacks_sum(const profile *whole, origin_kind kind, stack_cost_list *out)
{
    const run_catalog *catalog = &whole->catalog;
    const origin *origins = catalog->origins.items;
    const cost *costs = whole->figures.origins.items;
    SCOPED uint32_t *places = memory_allocate(catalog->stacks.count, sizeof *places);
    for (size_t id = 1; id < whole->figures.origins.count; id++)
        places[origins[id].stack] |= origins[id].kind == kind && cost_any(&costs[id]);
    out->count = 0;
    for (uint32_t stack = 0; stack < catalog->stacks.count; stack++) {
        if (places[stack] != 0) {
            ARRAY_PUSH(*out)->stack = stack;
            places[stack] = (uint32_t)out->count;
        }
    }
    for (size_t id = 1; id < whole->figures.origins.count; id++)
        if (origins[id].kind == kind && places[origins[id].stack] != 0)
            cost_add(&out->items[places[origins[id].stack] - 1].spent, &costs[id]);
}

stack_frame stack_frame_at(const run_catalog *catalog, site_index *index, uint32_t location_id,
                           uint32_t depth)
{
    assert(location_id < catalog->locations.count);
    frame source = catalog->frames.items[catalog->locations.items[location_id].first_frame + depth];
    frame_verdict judged = site_index_frame(index, location_id, depth);
    return (stack_frame){judged.name,
                         source.file ?: "",
                         source.line,
                         location_id,
                         depth,
                         .own = judged.is_own,
                         .named = source.function != NULL};
}

void stack_frames(const run_catalog *catalog, site_index *index, uint32_t stack,
                  stack_frame_list *out)
{
    assert(stack < catalog->stacks.count);
    out->count = 0;
    for (; stack != 0; stack = catalog->stacks.items[stack].parent) {
        uint32_t location_id = catalog->stacks.items[stack].location;
        for (uint32_t depth = 0; depth < catalog->locations.items[location_id].frame_count; depth++)
            *ARRAY_PUSH(*out) = stack_frame_at(catalog, index, location_id, depth);
    }
}

/* How a stack reads, from its root to some frame. */
typedef struct {
    uint64_t fingerprint;
    bool needed, any_own, last_own;
} reading;

static void read_frame(reading *self, const stack_frame *one, bool folded, string_pool *texts)
{
    if (folded && one->own && !self->any_own)
        self->fingerprint = 0;
    self->any_own |= one->own;
    bool whole = !folded || !self->any_own || one->own;
    uint64_t parts[] = {(uintptr_t)string_pool_add(texts, one->function),
                        whole ? (uintptr_t)string_pool_add(texts, one->file) : 0,
                        whole ? one->line : 0};
    for (size_t i = 0; i < COUNT_OF(parts) && (whole || stack_frame_shows(one, self->last_own));
         i++)
        self->fingerprint = number_scramble(self->fingerprint + parts[i]);
    self->last_own = one->own;
}

static reading *read_stacks(const run_catalog *catalog, site_index *index, bool folded,
                            const stack_cost_list *stacks)
{
    reading *readings = memory_allocate(catalog->stacks.count, sizeof *readings);
    for (size_t i = 0; i < stacks->count; i++)
        for (uint32_t id = stacks->items[i].stack; !readings[id].needed;
             id = catalog->stacks.items[id].parent)
            readings[id].needed = true;
    SCOPED_BY(string_pool_free) string_pool texts = {0};
    for (uint32_t id = 1; id < catalog->stacks.count; id++) {
        if (!readings[id].needed)
            continue;
        stack_node node = catalog->stacks.items[id];
        readings[id] = readings[node.parent];
        for (uint32_t depth = catalog->locations.items[node.location].frame_count; depth-- > 0;) {
            stack_frame one = stack_frame_at(catalog, index, node.location, depth);
            read_frame(&readings[id], &one, folded, &texts);
        }
    }
    return readings;
}

void stacks_merge_alike(const run_catalog *catalog, site_index *index, bool folded,
                        stack_cost_list *stacks)
{
    SCOPED reading *readings = read_stacks(catalog, index, folded, stacks);
    SCOPED id_map places = {0};
    uint32_t kept = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        stack_cost next = stacks->items[i];
        uint32_t place = id_map_add(&places, readings[next.stack].fingerprint, kept + 1);
        if (place > kept)
            stacks->items[kept++] = next;
        else
            cost_add(&stacks->items[place - 1].spent, &next.spent);
    }
    stacks->count = kept;
}

uint32_t stack_innermost_shown(const run_catalog *catalog, const location *call)
{
    const char *file = catalog->frames.items[call->first_frame].file;
    return call->frame_count > 1 && file != NULL && strcmp(text_base_name(file), "heapprof.h") == 0;
}
