#include "recorder/tracking/annotations.h"

#include "common/base/hash.h"

typedef struct root_region {
    address_range range;
    int64_t registrations;
    UT_hash_handle hh;
} root_region;

static void count_root(annotation_set *self, address_range range, int64_t change)
{
    root_region *found;
    HASH_FIND(hh, self->roots, &range, sizeof range, found);
    if (found == NULL) {
        found = memory_allocate(1, sizeof *found);
        found->range = range;
        HASH_ADD(hh, self->roots, range, sizeof range, found);
    }
    if ((found->registrations += change) <= 0) {
        HASH_DEL(self->roots, found);
        free(found);
    }
}

static void ignore(annotation_set *self, ignored_address added)
{
    *ITEM_BY_KEY(self->ignored, self->ignored_numbers, added.address, added) = added;
}

void annotations_add(annotation_set *self, uint64_t kind, address_range range, uint64_t last_block)
{
    if (kind == ANNOTATE_UNMAPPED)
        areas_paint_range(&self->not_forked, range, USE_NONE, 0);
    if (kind == ANNOTATE_MAPPED)
        areas_paint_range(&self->mapped, range, USE_MAPPED, 0);
    else if (kind == ANNOTATE_MAPPED_BY_ALLOCATOR)
        areas_paint_range(&self->mapped, range, USE_ALLOCATOR, 0);
    else if (kind == ANNOTATE_UNMAPPED)
        areas_paint_range(&self->mapped, range, USE_NONE, 0);
    else if (kind == ANNOTATE_NOT_FORKED)
        areas_paint_range(&self->not_forked, range, USE_MAPPED, 0);
    else if (kind == ANNOTATE_FIBER_STACK)
        areas_paint_range(&self->fiber_stacks, range, USE_STACK, 0);
    else if (kind == ANNOTATE_ROOT || kind == ANNOTATE_NO_ROOT)
        count_root(self, range, kind == ANNOTATE_ROOT ? 1 : -1);
    else if (kind == ANNOTATE_IGNORED)
        ignore(self, (ignored_address){range.start, last_block});
}

DEFINE_ORDER(compare_starts, address_range, item->start)

range_list annotations_roots(const annotation_set *self)
{
    range_list ranges = {0};
    for (const root_region *next = self->roots; next != NULL; next = next->hh.next)
        *ARRAY_PUSH(ranges) = next->range;
    ARRAY_SORT(ranges, compare_starts);
    return ranges;
}

annotation_set annotations_for_child(const annotation_set *self)
{
    annotation_set copy = {.mapped = areas_copy(&self->mapped),
                           .fiber_stacks = areas_copy(&self->fiber_stacks)};
    for (size_t i = 0; i < self->not_forked.count; i++)
        if (self->not_forked.items[i].use != USE_NONE)
            areas_paint(&copy.mapped, (area){self->not_forked.items[i].start, USE_NONE, 0},
                        self->not_forked.items[i + 1].start);
    for (const root_region *next = self->roots; next != NULL; next = next->hh.next)
        count_root(&copy, next->range, next->registrations);
    for (size_t i = 0; i < self->ignored.count; i++)
        ignore(&copy, self->ignored.items[i]);
    return copy;
}

void annotations_free(annotation_set *self)
{
    ARRAY_FREE(self->mapped);
    ARRAY_FREE(self->fiber_stacks);
    ARRAY_FREE(self->not_forked);
    HASH_FREE_ALL(self->roots);
    ARRAY_FREE(self->ignored);
    id_map_free(&self->ignored_numbers);
}
