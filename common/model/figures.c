#include "common/model/figures.h"

uint64_t figures_latest_rss_bytes(const figures *self)
{
    for (size_t i = self->timeline.count; i-- > 0;)
        if (self->timeline.items[i].process == 0)
            return self->timeline.items[i].rss_bytes;
    return 0;
}

void figures_free(figures *self)
{
    for (size_t span = 0; span < self->spans.count; span++)
        for (size_t call = 0; call < WORST_CALLS; call++)
            free(self->spans.items[span].worst_calls[call].tags);
    free(self->origins.items);
    free(self->spans.items);
    free(self->processes.items);
    free(self->timeline.items);
    ARRAY_FREE_WITH(self->history, free(item->holdings.items));
    *self = (figures){0};
}

void call_cost_combine(call_cost *into, const call_cost *part,
                       uint64_t (*combine)(uint64_t, uint64_t))
{
    into->allocations = combine(into->allocations, part->allocations);
    into->allocated_bytes = combine(into->allocated_bytes, part->allocated_bytes);
    into->peak_bytes = number_max(into->peak_bytes, part->peak_bytes);
    into->retained_bytes = combine(into->retained_bytes, part->retained_bytes);
    into->copies = combine(into->copies, part->copies);
    into->copied_bytes = combine(into->copied_bytes, part->copied_bytes);
    into->duration_ns = combine(into->duration_ns, part->duration_ns);
    into->started_allocations = combine(into->started_allocations, part->started_allocations);
    into->started_bytes = combine(into->started_bytes, part->started_bytes);
}
