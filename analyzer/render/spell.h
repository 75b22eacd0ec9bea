/* Figures as a report writes them. An estimate of a sampled run starts with "~". */
#pragma once

#include "analyzer/query/report.h"

typedef enum {
    AS_NUMBER, /* "4242" */
    AS_ID,     /* "  7" */
    AS_SITE,   /* a site's id, which on the HTML page leads to the site */
    AS_TIME,
    AS_COUNT,
    AS_BYTES,
    AS_HEAP_COUNT, /* these two are estimates in a sampled run */
    AS_HEAP_BYTES,
} figure_type;

figure_type spell_type(origin_kind kind, bool is_bytes);
quantity spell_figure(const report *whole, figure_type type, uint64_t value);
#define spell_bytes(whole, size_bytes) spell_figure(whole, AS_HEAP_BYTES, size_bytes)
#define spell_calls(whole, count) spell_figure(whole, AS_HEAP_COUNT, count)

/* "+1.5 MiB", or "" for no change. Needs --diff. */
quantity spell_change(const report *whole, figure_type type, uint64_t before, uint64_t after);

/* A mean or a rate, with decimals while it is small. */
quantity spell_ratio(double value, bool is_estimate);
quantity spell_share(uint64_t part, uint64_t whole);

/* A change in percent, which is never rounded to none, nor to the loss of everything. */
quantity spell_rise(double percent);

/* A rate that has no meaning, for want of anything to divide by, is 0. */
static inline double spell_divide(uint64_t amount, uint64_t divisor)
{
    return divisor > 0 ? (double)amount / (double)divisor : 0;
}

/* A whole number from a rate, which a damaged profile can make too large for one. */
static inline uint64_t spell_round(double value)
{
    return value < 1e19 ? (uint64_t)(value + 0.5) : UINT64_MAX;
}

static inline const char *spell_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
