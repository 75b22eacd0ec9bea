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

const metric_facts *metric_describe(metric which);

/* `spent` must be a cost of the metric's kind of origin. */
uint64_t metric_value(metric which, const cost *spent);
uint64_t metric_companion(metric which, const cost *spent);

/* The value among costs by kind of origin, such as a site's `costs` or the figures' `totals`. */
uint64_t metric_among(metric which, const cost costs[ORIGIN_KINDS]);
