#include "recorder/inspect/memory_map.h"

void memory_map_parse(memory_map *out, char *smaps, uint64_t page_bytes)
{
    *out = (memory_map){.text = smaps, .page_bytes = page_bytes};
    proc_parse_regions(smaps, page_bytes, &out->regions);
}

void memory_map_free(memory_map *self)
{
    free(self->text);
    ARRAY_FREE(self->regions);
    ARRAY_FREE(self->runs);
    ARRAY_FREE(self->guards);
}

void memory_map_add_pages(memory_map *self, address_range pages)
{
    uint64_t start = pages.start & -self->page_bytes;
    uint64_t end = number_plus(start, pages.size) & -self->page_bytes;
    if ((self->runs.count > 0 && start < self->runs.items[self->runs.count - 1].end) ||
        (self->guards.count > 0 && start < self->guards.items[self->guards.count - 1].end))
        return;
    for (const region *holder;
         start < end && (holder = regions_find(&self->regions, start)) != NULL;
         start = holder->end) {
        page_run added = {start, number_min(end, holder->end),
                          (uint32_t)(holder - self->regions.items), pages.start & PAGE_STATE_MASK,
                          false};
        *(added.state == PAGE_GUARD ? ARRAY_PUSH(self->guards) : ARRAY_PUSH(self->runs)) = added;
    }
}

void memory_map_mark_zero_pages(memory_map *self)
{
    SCOPED uint64_t *unshared_bytes = memory_allocate(self->regions.count, sizeof *unshared_bytes);
    FOR_EACH (const page_run, run, self->runs)
        unshared_bytes[run->region] += run->state == PAGE_RESIDENT ? run->end - run->start : 0;
    FOR_EACH (page_run, run, self->runs)
        run->is_zeroes = run->state == PAGE_SHARED &&
                         unshared_bytes[run->region] >= self->regions.items[run->region].rss_bytes;
}

uint64_t memory_map_resident_bytes(const memory_map *self, uint64_t start, uint64_t end)
{
    uint64_t bytes = 0;
    for (size_t i = SEARCH_UP_TO(self->runs, end, start);
         i < self->runs.count && self->runs.items[i].start < end; i++) {
        const page_run *run = &self->runs.items[i];
        if (run->state != PAGE_SWAPPED && !run->is_zeroes)
            bytes += number_min(run->end, end) - number_max(run->start, start);
    }
    return bytes;
}
