/* A running profile as of its last commit: who holds the heap now, and who has gained lately. */
#pragma once

#include "analyzer/query/report.h"

typedef enum { ORDER_SIZE, ORDER_GROWTH, ORDER_ALLOCATED } share_order;
typedef enum { LISTING_SITES, LISTING_SPANS, LISTING_STACKS } listing_kind;

/* The part of the heap that belongs to a site, a stack, or a span with those inside it. */
typedef struct {
    uint32_t id;
    uint64_t live_bytes, live_blocks, allocated_bytes;
    int64_t gained_bytes;
} heap_share;

typedef ARRAY(heap_share) heap_share_list;

typedef struct {
    profile loaded;
    report *whole;
    heap_share total;
    uint64_t gain_period_ns; /* what `gained_bytes` is over: 10 s, as near as the history allows */
    heap_share *origins;     /* by id */
} moment;

/* Reads the summaries and closes the file at once, so that no commit has to wait. Returns NULL on
 * failure. */
moment *moment_read(const report_options *options, error *failure);
void moment_destroy(moment *self);

/* Replaces `*out` with the sites, spans or stacks that ever allocated, sorted by `order`. Stacks
 * are those of the site `site_id`. */
void moment_rank(const moment *self, listing_kind kind, uint32_t site_id, share_order order,
                 heap_share_list *out);

/* Bytes allocated a second since an earlier moment of the run, or since its start for NULL. */
uint64_t moment_rate(const moment *self, const moment *earlier);
