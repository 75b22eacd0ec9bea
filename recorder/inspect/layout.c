#include "recorder/inspect/layout.h"

static bool is_shared_memory(const region *candidate)
{
    static const char *const names[] = {
        "/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "/anon_huge", "[anon_shmem:"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(candidate->name, names[i]))
            return true;
    return false;
}

/* A region's use, judged from smaps alone. What is known of modules, and from the hooks, overrides
 * it. */
static area_use first_guess(const region *self)
{
    if (self->is_device || text_starts_with(self->name, "[v"))
        return USE_NONE;
    if (self->is_marked && (!self->has_file || text_starts_with(self->name, "/SYSV")))
        return USE_PROFILER;
    if (strcmp(self->name, "[stack]") == 0)
        return USE_ENDED_STACK;
    if (strcmp(self->name, "[heap]") == 0)
        return USE_ALLOCATOR;
    if (!self->has_file || (!self->shared && text_starts_with(self->name, "/anon_huge")))
        return USE_UNKNOWN;
    if (!self->shared)
        return self->writable || self->anonymous_bytes > 0 ? USE_MAPPED : USE_NONE;
    return is_shared_memory(self) ? USE_MAPPED : self->writable ? USE_SHARED_FILE : USE_NONE;
}

static void paint_module(const wire_window *window, const memory_map *map, const code_range *code,
                         area_list *areas)
{
    uint64_t end = code->start + code->size;
    /* An allocator's variables are no roots: they keep stale pointers to blocks that it has since
     * handed out. */
    bool is_allocator = code->start == window->allocator.start && code->start != window->libc.start;
    uint64_t data_end = code->start;
    for (const region *part = regions_from(&map->regions, code->start);
         part < map->regions.items + map->regions.count && part->start < end; part++) {
        /* The kernel leaves gaps between the segments of the program and of the loader, where any
         * later mapping may land. A module's own zeroed data follows its other data, or is last. */
        bool is_in_gap = !part->has_file && part->start > data_end && part->end < end;
        if (!is_in_gap && (part->writable || part->anonymous_bytes > 0))
            areas_paint(areas,
                        (area){number_max(part->start, code->start),
                               is_allocator ? USE_ALLOCATOR : USE_GLOBAL, 0},
                        data_end = number_min(part->end, end));
    }
}

area_list layout_find(const wire_window *window, const memory_map *map, const code_map *code,
                      const annotation_set *annotations)
{
    const area_list *mapped = &annotations->mapped;
    area_list areas = {0};
    FOR_EACH (const region, next, map->regions)
        areas_paint(&areas, (area){next->start, first_guess(next), 0}, next->end);
    for (size_t i = 0; i < mapped->count; i++)
        if (mapped->items[i].use != USE_NONE)
            areas_paint(&areas, mapped->items[i], mapped->items[i + 1].start);
    FOR_EACH (const code_range, range, code->ranges)
        paint_module(window, map, range, &areas);
    areas_paint_range(&areas, window->shim, USE_PROFILER, 0);
    areas_paint_range(&areas, window->control, USE_PROFILER, 0);
    areas_paint_range(&areas, window->window, USE_PROFILER, 0);
    return areas;
}

void layout_guess_allocator(area_list *areas, const block_census *census, bool takes_all)
{
    for (uint64_t at = 0, end; at < UINT64_MAX; at = end) {
        if (areas_find(areas, at, &end).use != USE_UNKNOWN)
            continue;
        size_t first = SEARCH(0, census->blocks.count, i, census->blocks.items[i].start < at);
        if (takes_all || (first < census->blocks.count && census->blocks.items[first].start < end))
            areas_paint(areas, (area){at, USE_ALLOCATOR, 0}, end);
    }
}

void layout_make_root(area_list *areas, address_range range)
{
    uint64_t end = number_plus(range.start, range.size);
    for (uint64_t at = range.start, area_end; at < end; at = area_end)
        if (!area_is_root(areas_find(areas, at, &area_end).use))
            areas_paint(areas, (area){at, USE_MAPPED, 0}, number_min(area_end, end));
}
