#include "recorder/inspect/resident.h"

typedef struct {
    const live_block *next, *end; /* `next` is the first that ends above the pages so far */
    const live_block *last_pinning;
    const memory_map *map;
    const area_list *areas;
    const block_census *census;
    inspection *out;
    id_map uses; /* the rows of `out->pages`, by origin and tags */
} page_walk;

static page_use *use_of(page_walk *self, const live_block *block)
{
    uint64_t key = id_pair(block->origin, id_map_find(&self->census->tag_numbers, block->start));
    return ITEM_BY_KEY(
        self->out->pages, self->uses, key,
        (page_use){.origin = block->origin, .tags = census_tags(self->census, block)});
}

static resident_part part_of(const page_walk *self, const region *holder, uint64_t address)
{
    area_use use = areas_use(self->areas, address);
    switch (use) {
    case USE_PROFILER:
        return RESIDENT_PROFILER;
    case USE_ALLOCATOR:
        return self->census->unrecorded_origin != 0 && !holder->has_file ? RESIDENT_UNKNOWN
                                                                         : RESIDENT_ALLOCATOR;
    case USE_WALKED:
        return RESIDENT_ALLOCATOR;
    case USE_ENDED_STACK:
    case USE_IDLE_STACK:
    case USE_THREAD_LOCAL:
    case USE_STACK:
        return RESIDENT_STACK;
    default:
        return use == USE_MAPPED && (!holder->has_file || (holder->shared && holder->writable))
                   ? RESIDENT_MAPPED
               : holder->has_file ? RESIDENT_FILE
                                  : RESIDENT_OTHER;
    }
}

static void share_free_part(page_walk *self, size_t count, uint64_t free_bytes)
{
    for (size_t i = 0; i < count && i < free_bytes; i++) {
        const live_block *block = &self->next[i];
        page_use *use = use_of(self, block);
        use->pinned_bytes += free_bytes / count + (i < free_bytes % count);
        if (block != self->last_pinning) {
            use->pinning_blocks++;
            use->pinning_bytes += block->size;
        }
        self->last_pinning = block;
    }
}

static void add_page(page_walk *self, const region *holder, uint64_t page, uint64_t *parts)
{
    uint64_t page_bytes = self->map->page_bytes, end = page + page_bytes;
    uint64_t live_bytes = 0, taken_bytes = 0; /* the second with rounding and glibc's headers */
    while (self->next < self->end &&
           census_contents_end(self->census, self->next) + (self->next->size == 0) <= page)
        self->next++;
    const live_block *block = self->next;
    for (; block < self->end && block->start < end; block++) {
        uint64_t start = number_max(block->start, page);
        live_bytes += number_less(number_min(live_block_end(block), end), start);
        taken_bytes += number_min(census_contents_end(self->census, block), end) - start +
                       (self->census->has_spare_words && block->start >= page ? sizeof start : 0);
    }
    resident_part rest = part_of(self, holder, page);
    if (block > self->next && rest != RESIDENT_UNKNOWN) {
        rest = RESIDENT_ALLOCATOR;
        share_free_part(self, (size_t)(block - self->next), number_less(page_bytes, taken_bytes));
    }
    parts[RESIDENT_LIVE] += live_bytes;
    parts[rest] += page_bytes - live_bytes;
}

/* The kernel's own figure for a region decides. It differs where pages could not be listed, or
 * where pages of zeroes lie among shared ones. */
static void add_region(const page_walk *self, const region *holder, const uint64_t *parts)
{
    uint64_t left_bytes = holder->rss_bytes;
    for (resident_part part = 0; part < RESIDENT_PARTS; part++) {
        uint64_t bytes = number_min(parts[part], left_bytes);
        self->out->resident_bytes[part] += bytes;
        left_bytes -= bytes;
    }
    self->out->resident_bytes[part_of(self, holder, holder->start)] += left_bytes;
}

static void add_untouched(page_walk *self)
{
    const memory_map *map = self->map;
    FOR_EACH (const live_block, block, self->census->blocks) {
        uint64_t start = number_round_up(block->start, map->page_bytes);
        uint64_t end = live_block_end(block) & -map->page_bytes;
        if (end <= start)
            continue;
        uint64_t bytes = end - start;
        for (size_t j = SEARCH_UP_TO(map->runs, end, start);
             j < map->runs.count && map->runs.items[j].start < end; j++)
            if (!map->runs.items[j].is_zeroes)
                bytes -= number_min(map->runs.items[j].end, end) -
                         number_max(map->runs.items[j].start, start);
        use_of(self, block)->untouched_bytes += bytes;
        use_of(self, block)->untouched_blocks += bytes > 0;
    }
}

void resident_split(const block_census *census, const memory_map *map, const area_list *areas,
                    inspection *out)
{
    const live_block *first = census->blocks.items;
    page_walk self = {first, first + census->blocks.count, NULL, map, areas, census, .out = out};
    size_t next_run = 0;
    for (size_t i = 0; i < map->regions.count; i++) {
        uint64_t parts[RESIDENT_PARTS] = {0};
        for (; next_run < map->runs.count && map->runs.items[next_run].region == i; next_run++) {
            const page_run *run = &map->runs.items[next_run];
            if (run->state == PAGE_SWAPPED || run->is_zeroes)
                continue;
            for (uint64_t page = run->start; page < run->end; page += map->page_bytes)
                add_page(&self, &map->regions.items[i], page, parts);
        }
        add_region(&self, &map->regions.items[i], parts);
    }
    add_untouched(&self);
    ARRAY_KEEP(out->pages, item->pinned_bytes > 0 || item->untouched_bytes > 0);
    id_map_free(&self.uses);
}
