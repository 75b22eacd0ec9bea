/* Sorts the lost blocks into structures, each with one head. Does no I/O. */
#pragma once

#include "common/model/inspection.h"
#include "recorder/reach/scan.h"

/* Fills in the leaks and the ignored totals. `fates` is used up. */
void lost_find(const block_census *census, const graph *edges, const graph *reversed,
               uint8_t *fates, inspection *out);
