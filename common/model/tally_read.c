#include "common/model/tally_state.h"

bool tally_has_ended(const tally *self, uint32_t process_id)
{
    return process_id < self->levels.processes.count && has_ended(self, process_id);
}

call_cost tally_call_cost(const tally *self, uint32_t call, uint64_t now_ns)
{
    return call_table_cost(&self->calls, call, now_ns);
}

static cost read_origin(const tally *self, size_t id)
{
    const origin *source = &self->catalog->origins.items[id];
    const cold_record *cold = &self->cold.items[id];
    uint64_t epoch = self->peak_bytes[source->kind];
    hot_record record = self->hot[id];
    save_for_epoch(&record, epoch);
    if (has_ended(self, source->process) &&
        self->processes.items[source->process].end_epoch[source->kind] != epoch)
        record.peak_bytes = record.peak_blocks = 0;
    return (cost){.calls = record.calls,
                  .bytes = record.bytes,
                  .temporary = cold->temporary + record.temporary,
                  .outgrown_blocks = cold->outgrown_blocks,
                  .outgrown_bytes = cold->outgrown_bytes,
                  .live_bytes = record.live_bytes,
                  .live_blocks = record.live_blocks,
                  .peak_bytes = record.peak_bytes,
                  .peak_blocks = record.peak_blocks};
}

uint64_t tally_live_bytes(tally *self, uint32_t process_id)
{
    return timeline_track(&self->levels, process_id)->heap.now;
}

uint64_t tally_peaks_bytes(const tally *self)
{
    uint64_t sum_bytes = gauge_peak(&self->levels.run.rss);
    for (size_t kind = 0; kind < ORIGIN_KINDS; kind++)
        sum_bytes += self->peak_bytes[kind];
    return sum_bytes;
}

/* Leaves what is summed from the origins at 0. */
static void read_all_but_origins(tally *self, uint64_t now_ns, figures *out)
{
    tally_catch_up(self, now_ns);
    out->peak_time_ns = self->peak_time_ns;
    out->peak_origin = self->peak_origin;
    out->peak_rss_bytes = gauge_peak(&self->levels.run.rss);
    memset(out->totals, 0, sizeof out->totals);

    out->processes.count = 0;
    ARRAY_EXTEND(out->processes, self->processes.count);
    for (size_t id = 1; id < self->processes.count; id++) {
        const track *own = &self->levels.processes.items[id];
        out->processes.items[id].peak_bytes = gauge_peak(&own->heap);
        out->processes.items[id].peak_rss_bytes = gauge_peak(&own->rss);
    }
    call_table_read(&self->calls, self->catalog->spans.count, now_ns, out);
    timeline_read(&self->levels, out);
    history_read(&self->snapshots, out);
}

void tally_read(tally *self, uint64_t now_ns, figures *out)
{
    read_all_but_origins(self, now_ns, out);
    ARRAY_EXTEND(out->origins, self->origin_count);
    out->origins.count = self->origin_count;
    for (size_t id = 0; id < self->origin_count; id++) {
        const origin *source = &self->catalog->origins.items[id];
        cost *spent = &out->origins.items[id];
        *spent = read_origin(self, id);
        cost_add(&out->totals[source->kind], spent);
        if (source->kind == ORIGIN_HEAP)
            process_figures_add(&out->processes.items[source->process], spent);
    }
}

/* An ended process can lose its part in a peak but never gain one, so an origin of it that has no
 * such part is final. */
static cost_page read_page(tally *self, page_record *known, uint32_t first, uint32_t count)
{
    cost_page page = {first, count, count == COST_PAGE_ORIGINS,
                      memory_resize(NULL, count, sizeof(cost))};
    *known = (page_record){.count = count, .is_level = true};
    for (uint32_t id = first; id < first + count; id++) {
        const origin *source = &self->catalog->origins.items[id];
        cost *spent = &page.costs[id - first];
        *spent = read_origin(self, id);
        cost_add(&known->totals[source->kind], spent);
        bool is_over = has_ended(self, source->process);
        known->is_level &= spent->peak_bytes == (is_over ? 0 : spent->live_bytes) &&
                           spent->peak_blocks == (is_over ? 0 : spent->live_blocks);
        page.is_final &= is_over;
        self->hot[id].fast_process = 0;
    }
    known->is_final = page.is_final &= known->is_level;
    return page;
}

static void release_page(tally *self, uint32_t first)
{
    for (uint32_t id = first; id < first + COST_PAGE_ORIGINS; id++)
        put_to_sleep(self, id);
    memory_release(self->hot, self->origin_count, first, COST_PAGE_ORIGINS, sizeof *self->hot);
    ARRAY_RELEASE(self->cold, first, COST_PAGE_ORIGINS);
}

void tally_read_changes(tally *self, uint64_t now_ns, figures *out, cost_page_taker *take,
                        void *context)
{
    read_all_but_origins(self, now_ns, out);
    bool has_new_peak = tally_peaks_bytes(self) != self->read_peaks_bytes;
    ARRAY_EXTEND(self->pages, self->touched.count);
    for (uint32_t first = 1; first < self->origin_count; first += COST_PAGE_ORIGINS) {
        page_record *known = &self->pages.items[page_of(first)];
        bool *touched = &self->touched.items[page_of(first)];
        uint32_t count = (uint32_t)number_min(self->origin_count - first, COST_PAGE_ORIGINS);
        if (!known->is_final && (*touched || count != known->count || self->has_new_ends ||
                                 (has_new_peak && !known->is_level))) {
            cost_page page = read_page(self, known, first, count);
            if (page.is_final)
                release_page(self, first);
            take(context, page);
        }
        *touched = false;
        for (size_t kind = 0; kind < ORIGIN_KINDS; kind++)
            cost_add(&out->totals[kind], &known->totals[kind]);
    }
    self->read_peaks_bytes = tally_peaks_bytes(self);
    self->has_new_ends = false;
}
