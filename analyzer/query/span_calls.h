/* Single calls of spans, with their costs and tags, as a timeline shows them. It takes a replay. */
#pragma once

#include "analyzer/query/report.h"

typedef struct {
    uint64_t serial, parent_serial; /* calls are numbered from 1 as they begin; 0 for no parent */
    uint64_t start_ns, work_bytes;
    uint64_t score;
    call_cost cost;
    uint32_t span;
    uint32_t thread, end_thread; /* the latter is 0 for a call that never ended */
    uint8_t flags;               /* of its EVENT_SPAN_END */
    uint32_t tag_count;
    char **tags; /* "key=value" */
} listed_call;

typedef struct {
    listed_call *items; /* by serial */
    size_t count, capacity;
    uint64_t total; /* with those that were left out */
} call_list;

/* Starts `*out` with the `limit` calls that are highest in the figure `score`, which for
 * LIMIT_KINDS is their time, or with all for a limit of 0. Memory grows only with those and the
 * open calls. Calls still open end with the period. Free `*out` even after a failure. */
bool span_calls_find(const report *whole, size_t limit, limit_kind score, call_list *out,
                     error *failure);

/* Returns NULL for a call that is not in the list. */
const listed_call *span_calls_lookup(const call_list *self, uint64_t serial);

void span_calls_free(call_list *self);
