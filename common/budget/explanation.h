/* The lines of code behind a broken limit. Budgets in code, budgets on a profile and limits on an
 * increase all rank and write them here. */
#pragma once

#include "common/budget/budget.h"
#include "common/sites/metric.h"

/* What one site spent within a limit's reach, on the limit's kind of origin. */
typedef struct {
    const site *where;
    cost spent;
    cost spent_before;  /* by the same line in the base profile; zeroes if there is none */
    const char *caller; /* if the share is only what the site spent for that function */
} site_share;

static inline uint64_t site_share_rise(const site_share *self, metric which)
{
    return number_less(metric_value(which, &self->spent), metric_value(which, &self->spent_before));
}

typedef ARRAY(site_share) site_share_list;

enum { EXPLANATION_SITES = 3 };

/* All zeroes explains nothing. */
typedef struct {
    metric ranked_by;
    const char *label; /* the metric in a sentence: "allocated", "still live" */
    bool is_rise;      /* the amounts are increases over a base profile */
    bool is_of_many_calls;
    call_cost total; /* of a span's calls, to tell the part of the threads that they started */
    struct {
        const site *where;
        const char *caller;     /* NULL or "" if none is shown */
        uint64_t amount;        /* never 0 */
    } sites[EXPLANATION_SITES]; /* the largest first */
    size_t site_count;
} explanation;

origin_kind explanation_origin_kind(limit_kind limit);
limit_kind explanation_limit(metric which); /* the one on that figure, or LIMIT_KINDS */

/* Ranks the shares by the limit's own figure. Bytes allocated stand in if no site has any of that
 * figure, and for a peak unless `has_peak`: a profile keeps no sites for the peak of a span. */
explanation explanation_rank(limit_kind limit, bool has_peak, const site_share_list *shares);

/* Writes a line on what the threads that a span started have allocated, if anything. */
void explanation_write_started(FILE *out, const call_cost *spent, int indent);

/* Writes a line for each site. `in_full` adds the file's folder and the library call. */
void explanation_write(FILE *out, const explanation *self, int indent, bool in_full);
