#include "recorder/output/early_ends.h"

#include "common/symbols/runtime.h"

typedef struct {
    const uint32_t *end_of; /* by stack: the location at which it ends early, or 0 */
    uint64_t *calls;        /* by such a location */
    uint32_t commonest;
    cost total;
} cut_stacks;

static void add_cut(void *context, const origin *origins, const cost *costs, size_t count)
{
    cut_stacks *self = context;
    for (size_t i = 0; i < count; i++) {
        uint32_t end = self->end_of[origins[i].stack];
        if (end == 0 || origins[i].kind != ORIGIN_HEAP)
            continue;
        cost_add(&self->total, &costs[i]);
        self->calls[end] += costs[i].calls;
        self->commonest = self->calls[end] > self->calls[self->commonest] ? end : self->commonest;
    }
}

void early_ends_warn(const id_map *ends, profile *saved, cost_book *costs, site_index *index)
{
    const run_catalog *catalog = &saved->catalog;
    if (ends->count == 0)
        return;
    SCOPED uint32_t *end_of = memory_allocate(catalog->stacks.count, sizeof *end_of);
    FOR_EACH_ID (const stack_node, node, id, catalog->stacks)
        end_of[id] = node->parent != 0 ? end_of[node->parent] : id_map_find(ends, node->location);
    SCOPED uint64_t *calls = memory_allocate(catalog->locations.count, sizeof *calls);
    cut_stacks cut = {end_of, .calls = calls};
    cost_book_visit(costs, catalog, add_cut, &cut);

    const cost *heap = &saved->figures.totals[ORIGIN_HEAP];
    if (cut.total.calls <= heap->calls / 100 && cut.total.peak_bytes <= heap->peak_bytes / 100)
        return;
    const location *call = &catalog->locations.items[cut.commonest];
    const char *path = catalog->modules.items[call->module].path;
    profile_warn(saved,
                 "the stacks of %s of %s allocations (%s at the peak) end early, most at %.200s in "
                 "%s, which has no usable unwind rule or frame pointer; callers beyond are missing",
                 format_count(cut.total.calls).text, format_count(heap->calls).text,
                 format_bytes(cut.total.peak_bytes).text,
                 site_index_frame(index, cut.commonest, call->frame_count - 1).name,
                 runtime_is_generated(path) ? "generated code" : text_base_name(path));
}
