#include "recorder/tracking/annotations.h"

#include "common/base/number.h"

static void remove_root(annotation_set *self, address_range range)
{
    for (size_t i = self->roots.count; i-- > 0;) {
        if (self->roots.items[i].start == range.start && self->roots.items[i].size == range.size) {
            self->roots.items[i] = self->roots.items[--self->roots.count];
            return;
        }
    }
}

static void ignore(annotation_set *self, uint64_t address, uint64_t last_block)
{
    uint32_t number =
        id_map_add(&self->ignored_numbers, address, (uint32_t)self->ignored.count + 1);
    ARRAY_EXTEND(self->ignored, number);
    self->ignored.items[number - 1] = (ignored_address){address, last_block};
}

void annotations_add(annotation_set *self, uint64_t kind, address_range range, uint64_t last_block)
{
    uint64_t end = number_plus(range.start, range.size);
    if (kind == ANNOTATE_MAPPED || kind == ANNOTATE_UNMAPPED)
        areas_paint(&self->mapped,
                    (area){range.start, kind == ANNOTATE_MAPPED ? USE_MAPPED : USE_NONE, 0}, end);
    else if (kind == ANNOTATE_FIBER_STACK)
        areas_paint(&self->fiber_stacks, (area){range.start, USE_STACK, 0}, end);
    else if (kind == ANNOTATE_ROOT)
        *ARRAY_PUSH(self->roots) = range;
    else if (kind == ANNOTATE_NO_ROOT)
        remove_root(self, range);
    else if (kind == ANNOTATE_IGNORED)
        ignore(self, range.start, last_block);
}

void annotations_free(annotation_set *self)
{
    ARRAY_FREE(self->mapped);
    ARRAY_FREE(self->fiber_stacks);
    ARRAY_FREE(self->roots);
    ARRAY_FREE(self->ignored);
    id_map_free(&self->ignored_numbers);
}
