#include "recorder/tracking/areas.h"

area areas_find(const area_list *self, uint64_t address, uint64_t *end)
{
    size_t count = SEARCH_UP_TO(*self, start, address);
    *end = count < self->count ? self->items[count].start : UINT64_MAX;
    return count > 0 ? self->items[count - 1] : (area){0};
}

static bool are_alike(area first, area second)
{
    return first.use == second.use && first.thread == second.thread;
}

void areas_paint(area_list *self, area painted, uint64_t end)
{
    if (end <= painted.start)
        return;
    size_t kept = painted.start > 0 ? SEARCH_UP_TO(*self, start, painted.start - 1) : 0;
    size_t later = SEARCH_UP_TO(*self, start, end), later_count = self->count - later;
    area before = kept > 0 ? self->items[kept - 1] : (area){0};
    area after = later > 0 ? self->items[later - 1] : (area){0};
    after.start = end;
    size_t added = !are_alike(before, painted) + !are_alike(painted, after);
    ARRAY_EXTEND(*self, kept + added + later_count);
    if (later_count > 0)
        memmove(self->items + kept + added, self->items + later, later_count * sizeof(area));
    self->count = kept + added + later_count;
    if (!are_alike(before, painted))
        self->items[kept++] = painted;
    if (!are_alike(painted, after))
        self->items[kept] = after;
}

void areas_paint_range(area_list *self, address_range range, area_use use, size_t thread)
{
    areas_paint(self, (area){range.start, use, (uint32_t)thread},
                number_plus(range.start, range.size));
}

void areas_repaint(area_list *self, area painted, uint64_t end, bool (*may_change)(area_use))
{
    for (uint64_t area_end; painted.start < end; painted.start = area_end)
        if (may_change(areas_find(self, painted.start, &area_end).use))
            areas_paint(self, painted, number_min(area_end, end));
}

area_list areas_copy(const area_list *self)
{
    area_list copy = {0};
    ARRAY_APPEND(copy, *self);
    return copy;
}
