/* Tells which site of a base profile each site of a later build is, though lines have moved. */
#ifndef ANALYZER_COMPARE_SITE_PAIRS_H
#define ANALYZER_COMPARE_SITE_PAIRS_H

#include "common/budget/explanation.h"

/* Sets `spent_before` in each share of `after` whose line is also in `before`. Sorts both lists. */
void site_pairs_match(site_share_list *before, site_share_list *after);

#endif
