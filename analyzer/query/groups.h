/* Costs grouped otherwise than by site: by the name of a pool, count or progress point, and by
 * span. */
#pragma once

#include "common/sites/sites.h"

typedef struct {
    const char *name; /* "" for mappings */
    uint32_t span;    /* the innermost one, or 0 */
    uint32_t site;    /* or 0 */
    cost spent;
} cost_group;

typedef ARRAY(cost_group) group_list;

/* Sums the origins of one kind by name, and with an `index` also by span and site. The groups are
 * ranked by bytes and then calls. `only_process` is 0 for all. The caller frees them. */
group_list groups_sum(const profile *whole, const site_index *index, origin_kind kind,
                      uint32_t only_process);

typedef struct {
    uint32_t span, depth; /* depth 0 is outermost */
} span_branch;

typedef ARRAY(span_branch) span_tree;

/* Replaces `*out` with the span paths that had calls, and the paths around those, in the order of a
 * tree whose costliest branches come first. With `limit` above 0, only that many of the costliest.
 * Returns how many there are in all. */
size_t groups_span_tree(const profile *whole, size_t limit, span_tree *out);
