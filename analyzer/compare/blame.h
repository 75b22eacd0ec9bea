/* Finds what each site spent inside the spans of a limit, in time that grows with what those spans
 * spent, and not with the whole profile. */
#pragma once

#include "analyzer/compare/budgets.h"

typedef struct blame_index blame_index;

/* `sites` is the last sum of `index`. All three must outlive the result. */
blame_index *blame_index_create(const profile *whole, const site_index *index,
                                const site_list *sites);
void blame_index_destroy(blame_index *self);

/* `spans` are those that the limit matches, by id; or NULL for a limit on the whole run. The caller
 * frees the result. */
site_share_list blame_shares(blame_index *self, limit_kind limit, const span_id_list *spans);

/* Sets `spent_before` in each share of `after` whose line is also in `before`, though lines may
 * have moved between the two builds. Sorts both lists. */
void site_pairs_match(site_share_list *before, site_share_list *after);
