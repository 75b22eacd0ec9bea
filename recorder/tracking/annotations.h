/* What one process has said about its memory, for its inspections. */
#pragma once

#include "common/base/id_map.h"
#include "common/wire/inspect.h"
#include "recorder/tracking/areas.h"

/* The block that held `address` is no leak. A later one there has a number above `last_block`. */
typedef struct {
    uint64_t address, last_block;
} ignored_address;

typedef ARRAY(address_range) range_list;

/* All zeroes is an empty set. */
typedef struct {
    area_list mapped; /* USE_MAPPED where the program has mapped, USE_ALLOCATOR where that has */
    area_list fiber_stacks;
    area_list not_forked; /* USE_MAPPED where a child may lack the mapping */
    struct root_region *roots;
    ARRAY(ignored_address) ignored;
    id_map ignored_numbers; /* from an address to its index plus one */
} annotation_set;

/* Takes the arguments of a MESSAGE_ANNOTATE. `last_block` is the newest block's number. */
void annotations_add(annotation_set *self, uint64_t kind, address_range range, uint64_t last_block);

/* The regions that the program has registered as roots, by their start. They may overlap. */
range_list annotations_roots(const annotation_set *self);

/* What holds for a child that is forked now. */
annotation_set annotations_for_child(const annotation_set *self);
void annotations_free(annotation_set *self);
