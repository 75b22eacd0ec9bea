/* Joins what a walk of the allocator's heap finds to a capture. */
#pragma once

#include "recorder/inspect/capture.h"

typedef struct {
    uint64_t found_blocks;   /* that were not recorded, and are now in the census */
    uint64_t doubtful_bytes; /* by which the walk does not add up */
    uint64_t damage;         /* the first address at which the heap made no sense, or 0 */
    bool is_off;             /* the heap is glibc's or jemalloc's, but too much is in doubt */
    bool lacks_allocator;    /* one other than glibc's may have blocks that are not known */
    bool lacks_room;         /* for the list of blocks, so the walk was given up */
} walk_outcome;

/* Paints the allocator's memory, whose free parts are full of old pointers and must not be taken
 * for roots. Adds the blocks that were not recorded to the census, which must have its index and
 * keeps one. Unless `leaks_only`, fills in `out->allocator` and `out->groups`. */
walk_outcome walked_join(process_capture *capture, bool leaks_only, inspection *out);
