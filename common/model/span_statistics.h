/* What the calls of one span path add up to. */
#pragma once

#include "common/model/histogram.h"

/* One call, as far as it has come. */
typedef struct {
    span_call call;
    uint64_t serial; /* above 0, and different for each call of the run */
    uint64_t self_allocations, self_allocated_bytes, self_copies, self_copied_bytes;
} call_record;

/* All zeroes is a path with no calls. */
typedef struct {
    span_figures sums; /* its `worst_calls` are places, each for one kind of record */
    uint64_t worst_serials[WORST_CALLS]; /* of the call in each place; 0 for none */
    histogram durations, allocated;
    uint64_t calls_read; /* `sums.calls` when the distributions in `sums` were worked out */
} span_statistics;

/* Counts a call that ended with the `flags` of an EVENT_SPAN_END. Its tags are copied. */
void span_statistics_add(span_statistics *self, const call_record *ended, unsigned flags);

/* Overwrites `*out`, which then owns its tags. */
void span_statistics_read(span_statistics *self, span_figures *out);

/* Returns a copy, which the caller destroys. NULL stands for a path with no calls, in both. */
span_statistics *span_statistics_copy(const span_statistics *self);
void span_statistics_destroy(span_statistics *self);
