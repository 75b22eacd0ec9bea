/* Counts the allocations whose stacks end before the start of their thread. */
#pragma once

#include "common/sites/sites.h"
#include "common/store/cost_book.h"

/* `ends` has the locations that could not be unwound from. Adds a warning if the stacks that start
 * at those have a hundredth of the heap's calls or of its peak. */
void early_ends_warn(const id_map *ends, profile *saved, cost_book *costs, site_index *index);
