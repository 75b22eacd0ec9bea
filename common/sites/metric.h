/* The figures that sites and stacks can be ranked by. */
#pragma once

#include "common/model/profile.h"

/* METRIC_PEAK and so on: see common/model/costs.h. */
#define METRIC_ENUMERATOR(enumerator, ...) METRIC_##enumerator,
typedef enum { COST_METRICS(METRIC_ENUMERATOR) METRIC_KINDS } metric;

typedef struct {
    const char *name;  /* as --metric spells it */
    const char *title; /* "At the peak" */
    const char *unit;  /* "bytes", "calls" or "weight" */
    bool is_bytes, needs_inspection;
    origin_kind kind;           /* the origins that it counts */
    const char *companion_unit; /* of the figure shown beside it, such as "blocks" */
    bool companion_is_bytes;
    size_t offset, companion_offset; /* within a cost */
} metric_facts;

extern const metric_facts metric_table[METRIC_KINDS];
#define metric_describe(which) (&metric_table[which])

/* `spent` must be a cost of the metric's kind of origin. */
#define metric_value(which, spent) cost_at(spent, metric_table[which].offset)
#define metric_companion(which, spent) cost_at(spent, metric_table[which].companion_offset)

/* The value among costs by kind of origin, such as a site's `costs` or the figures' `totals`. */
static inline uint64_t metric_among(metric which, const cost costs[ORIGIN_KINDS])
{
    return metric_value(which, &costs[metric_table[which].kind]);
}
