/* Passes on the events that a selection keeps, as a run that stands by itself.
 *
 * Threads and times select allocations. A free follows its block, whoever frees it, unless it comes
 * after `to`. A span call is kept when it began inside the selection, or once it owns something
 * that is kept: its begin event is then passed on late, with its true time. Marks are always kept,
 * and so is the end of each process. A begin is given its ordinal (see call_tags.h) as `size`. */
#pragma once

#include "analyzer/replay/selection.h"
#include "common/store/chunk.h"

typedef struct {
    selection kept;         /* borrowed */
    ARRAY(bool) lacks_tags; /* by ordinal, with 0 for no call; empty if tags do not matter */
    bool has_from, has_to;
    instant from, to; /* both are inside the period */
} event_criteria;

/* Whether blocks are selected one by one, and not by their origin alone. */
bool event_criteria_pick_blocks(const event_criteria *criteria);

typedef struct event_filter event_filter;

event_filter *event_filter_create(const run_catalog *catalog, const event_criteria *criteria,
                                  event_visitor *visit, void *context);

/* An event_visitor whose context is the filter. */
bool event_filter_visit(void *filter, const event *events, size_t count);

/* Returns false if the blocks were not numbered in order, as in a damaged file. */
bool event_filter_destroy(event_filter *self);
