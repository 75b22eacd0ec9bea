/* What the steps of growth_find share. */
#pragma once

#include "analyzer/growth/trend.h"
#include "common/sites/stacks.h"

/* A stack that held memory, with a cursor that moves outwards over its frames. */
typedef struct {
    uint32_t stack, site;
    uint32_t live;         /* index of its series */
    uint32_t node, depth;  /* the cursor; node 0 is past the root */
    stack_frame frame;     /* under the cursor */
    uint64_t highest_rise; /* an upper bound on its growth in any window */
    uint64_t held_points;  /* a bit for each point at which it held anything */
    uint64_t held_bytes;   /* where the figures end */
    uint64_t lately_bytes; /* a tenth of the history before that */
    bool gave_memory_away; /* accounted for as the source of a move */
} holder;

_Static_assert(TREND_MAX_POINTS <= 64, "held_points has a bit for each");

typedef struct {
    trend window;
    uint32_t site, stack;
    uint64_t live_bytes, still_held_bytes;
    bool was_working_memory; /* of one phase, which has freed it */
    stack_frame apart; /* the caller that sets it apart; `function` is NULL for a whole site */
} growing_part;

typedef struct {
    const profile *whole;
    const run_catalog *catalog;
    site_index *index;
    const site_list *sites;
    trend_period period;
    ARRAY(uint64_t) lives; /* for each holder, its live bytes at each point of the period */
    ARRAY(holder) holders;
    ARRAY(growing_part) parts;
    uint64_t negligible_bytes; /* of growth that is not worth a search */
} growth_search;

static inline uint64_t *growth_series(const growth_search *self, const holder *one)
{
    return self->lives.items + one->live * self->period.count;
}

/* Splits each site's stacks by caller, frame after frame, until the parts that grow stand apart
 * from the rest. Fills `lives`, `holders` and `parts`. */
void growth_find_parts(growth_search *self);

/* Drops the parts that only take over memory from shrinking neighbours. */
void growth_drop_moves(growth_search *self);
