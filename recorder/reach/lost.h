/* Sorts the lost blocks into structures, each with one head. Does no I/O. */
#pragma once

#include "common/model/inspection.h"
#include "recorder/reach/scan.h"

/* Takes the blocks that lead to a head, which is the first. Returns the fields that close a cycle
 * among them, a line each; "" if those are not known; or NULL if the program has made no cycle, as
 * when the nodes of a std::list point back at it. */
typedef const char *cycle_namer(void *context, const node_list *members);

/* Fills in the leaks and the ignored totals. `fates` is used up. `name_cycle` may be NULL. */
void lost_find(const block_census *census, const graph *edges, const graph *reversed,
               uint8_t *fates, cycle_namer *name_cycle, void *context, inspection *out);
