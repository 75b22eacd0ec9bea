/* Finds what each site spent inside the spans of a limit, in time that grows with what those spans
 * spent, and not with the whole profile. */
#pragma once

#include "analyzer/compare/increase.h"
#include "common/base/tree.h"

typedef struct {
    compared_run run;
    span_index finder;
    tree_link *tree; /* of the spans; span 0 has the outermost ones as its children */
    struct span_state {
        uint32_t first_origin;
        size_t round;       /* the last in which it was summed */
    } * spans;              /* by id */
    uint32_t *next_origins; /* by origin: the next of the same span, or 0 */
    size_t round;           /* one for each call of blame_shares */
    id_map share_numbers;   /* of this round */
} blame_index;

/* What `run` points at must outlive the result. */
blame_index blame_index_make(compared_run run);
void blame_index_free(blame_index *self);

/* `pattern` is the limit's span, or NULL for the whole run. With `by_caller`, a site has a share
 * for each of its callers. The caller frees the result. */
site_share_list blame_shares(blame_index *self, limit_kind limit, const char *pattern,
                             bool by_caller);

/* Sets `spent_before` in each share of `after` whose line is also in `before`, though lines may
 * have moved between the two builds. Sorts both lists. */
void site_pairs_match(site_share_list *before, site_share_list *after);

/* The same for shares by caller, which match by the names of the function and its caller. */
void site_pairs_match_callers(const site_share_list *before, site_share_list *after);
