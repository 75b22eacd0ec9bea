/* Works out from a process's mappings what each part of its memory is used for, and so which parts
 * are roots. Live blocks may lie in any of them, and are no part of a root. Does no I/O.
 *
 * What only its contents can tell is left as USE_UNKNOWN, for walked.h and stacks.h. */
#pragma once

#include "recorder/inspect/memory_map.h"
#include "recorder/reach/census.h"
#include "recorder/tracking/annotations.h"
#include "recorder/tracking/code.h"

area_list layout_find(const wire_window *window, const memory_map *map, const code_map *code,
                      const annotation_set *annotations);

/* For an allocator that may have mapped memory unseen: gives it each unknown area in which a block
 * starts, or with `takes_all` every one. */
void layout_guess_allocator(area_list *areas, const block_census *census, bool takes_all);

/* Makes a range a root, where it is not one yet. */
void layout_make_root(area_list *areas, address_range range);
