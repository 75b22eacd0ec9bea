/* The tally's span calls: those that are open, and the statistics of those that have ended.
 * Throughout, a call number that is not open is ignored. */
#pragma once

#include "common/model/event.h"
#include "common/model/span_statistics.h"

/* All zeroes is an empty one. */
typedef struct {
    ARRAY(struct open_call *) calls; /* by number; each is made at its first use, and then kept */
    ARRAY(span_statistics *) paths;  /* by span; NULL until a call has ended */
    uint64_t last_serial;
} call_table;

void call_table_free(call_table *self);

/* The four span events. */
void call_table_begin(call_table *self, const event *begin);
void call_table_end(call_table *self, const event *end);
void call_table_tag(call_table *self, const event *tag);
void call_table_size(call_table *self, const event *size);

/* Each charges a call and its open ancestors. */
void call_table_allocate(call_table *self, const run_catalog *catalog, const event *alloc,
                         uint64_t blocks, uint64_t bytes);
void call_table_release(call_table *self, uint32_t number, uint64_t bytes);
void call_table_copy(call_table *self, uint32_t number, uint64_t copies, uint64_t bytes);

/* Takes an event of any kind. `sample_bytes` is the run's interval, or 0. */
void call_table_add(call_table *self, const run_catalog *catalog, const event *next,
                    uint64_t sample_bytes);

call_cost call_table_cost(const call_table *self, uint32_t number, uint64_t now_ns);

/* Replaces `out->spans` with `span_count` items, counting open calls as if they ended now. */
void call_table_read(call_table *self, size_t span_count, uint64_t now_ns, figures *out);
