/* What changed between two profiles.
 *
 * A row is a function and the name of its file, so moved lines, a new signature, other inlining and
 * another build folder change nothing. Where functions came or went and the figures add up to the
 * same, the allocations have only moved, and make no row. */
#pragma once

#include "analyzer/compare/programs.h"
#include "common/sites/metric.h"

typedef struct {
    const char *function, *file; /* of the site that changed most */
    uint32_t line;               /* likewise: as it was before if it shrank, else as it is after */
    uint32_t site_before, site_after; /* its highest-ranked site, or 0 where it has none */
    bool is_program; /* then `function` is its name, and its site is 1 where it ran */
    cost before[ORIGIN_KINDS], after[ORIGIN_KINDS];
} site_change;

static inline uint64_t site_change_size(const site_change *self, metric which)
{
    return number_distance(metric_among(which, self->before), metric_among(which, self->after));
}

typedef struct {
    uint32_t span_before, span_after;   /* or 0 */
    span_figures const *before, *after; /* never NULL: all zeroes where the path had no calls */
    bool changed;                       /* in calls or memory; time alone is no change */
} span_change;

typedef struct {
    ARRAY(site_change) sites;    /* only those that changed, the largest change first */
    ARRAY(site_change) programs; /* likewise, if the runs are split into programs */
    ARRAY(span_change) spans;    /* every path with calls, the largest change in bytes first */
    size_t moved_count;          /* of functions that only gave or took over allocations */
} diff;

/* Ranks by `which`, and then by the other metrics. Both profiles must outlive `*out`. */
void diff_make(const profile *before, const site_list *sites_before, const profile *after,
               const site_list *sites_after, metric which, diff *out);
void diff_add_programs(program_table *before, program_table *after, metric which, diff *out);
void diff_free(diff *self);
