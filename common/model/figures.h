/* What a run's events add up to. A profile stores the figures of the whole run; a replay of fewer
 * events gives figures of the same shape. Arrays by id are as long as the catalog's. */
#pragma once

#include "common/model/costs.h"

enum { COST_PAGE_ORIGINS = 4096 };

/* The costs of consecutive origins. Page N starts at the id N * COST_PAGE_ORIGINS + 1, and only the
 * last page of a run is not full. */
typedef struct {
    uint32_t first, count;
    bool is_final; /* it is full, and none of its costs can change again */
    cost *costs;
} cost_page;

/* What one call of a span cost, with the spans inside it. Heap blocks and copies only. */
typedef struct {
    uint64_t allocations, allocated_bytes, peak_bytes, retained_bytes, copies, copied_bytes;
    uint64_t duration_ns;
    uint64_t started_allocations, started_bytes; /* the part made on threads that it started */
} call_cost;

/* Combines each figure with `combine`, but for the peak, which is always the larger. */
void call_cost_combine(call_cost *into, const call_cost *part,
                       uint64_t (*combine)(uint64_t, uint64_t));

/* Percentiles are within 2%; the rest is exact. */
typedef struct {
    uint64_t total, min, p50, p95, p99, max;
} distribution;

typedef struct {
    call_cost cost;
    uint64_t start_ns, work_bytes;
    uint32_t thread;
    char *tags; /* "key=value" joined by ", "; owned by the figures; NULL for none */
} span_call;

enum { WORST_CALLS = 6 };

typedef struct {
    uint64_t calls;            /* with those still open or never ended, at their cost so far */
    uint64_t unmeasured_calls; /* ended with EVENT_INTERRUPTED or EVENT_UNRECORDED */
    uint64_t unfinished_calls; /* still open, or ended with EVENT_UNFINISHED */
    call_cost total;           /* sums, but peak_bytes is that of the worst call */
    call_cost worst;           /* the highest single call for each field */
    uint64_t self_allocations, self_allocated_bytes, self_copies, self_copied_bytes;
    uint64_t work_bytes;
    uint64_t leaked_bytes; /* with the spans inside; see COST_LEAKS */
    uint64_t first_start_ns, last_end_ns;
    distribution duration_ns, allocated_bytes;
    /* The three calls that allocated most, and the highest in peak, retained bytes and time, each
     * listed once, by allocated bytes. */
    span_call worst_calls[WORST_CALLS];
    uint32_t worst_call_count;
} span_figures;

typedef struct {
    uint64_t allocations, allocated_bytes, live_bytes;
    uint64_t peak_bytes, peak_rss_bytes; /* its own peaks, whenever they were */
} process_figures;

/* Adds the cost of one of the process's heap origins. */
static inline void process_figures_add(process_figures *self, const cost *spent)
{
    self->allocations += spent->calls;
    self->allocated_bytes += spent->bytes;
    self->live_bytes += spent->live_bytes;
}

/* One step of the timeline, which holds until the next point of the same process. */
typedef struct {
    uint64_t time_ns;    /* the start of the step */
    uint32_t process;    /* 0 for the whole run */
    uint64_t live_bytes; /* the highest in the step, so the run's peak is on the timeline */
    uint64_t rss_bytes;
} timeline_point;

typedef struct {
    uint32_t origin;
    uint64_t live_bytes;
} holding;

/* Who held the heap at one instant: the heap origins of running processes that held any. */
typedef struct {
    uint64_t time_ns;
    uint64_t allocations;    /* made so far, which tells an idle program from a busy one */
    ARRAY(holding) holdings; /* by origin */
    uint64_t fingerprint; /* of the holdings, so that unchanged ones need no work; 0 if unknown */
} snapshot;

typedef struct {
    cost totals[ORIGIN_KINDS];
    bool has_leaks; /* an inspection has measured them; see COST_LEAKS */
    uint64_t peak_time_ns;
    uint32_t peak_origin; /* of the allocation that reached the heap's peak */
    uint64_t peak_rss_bytes;
    uint64_t peak_pss_bytes;          /* the same with shared pages counted once; 0 if unknown */
    ARRAY(cost) origins;              /* by id */
    ARRAY(span_figures) spans;        /* by id */
    ARRAY(process_figures) processes; /* by id */
    ARRAY(timeline_point) timeline;   /* by time; of bounded length */
    ARRAY(snapshot) history;          /* by time, evenly spaced; at most 64 */
} figures;

/* Of the whole run, in the last step of its timeline; or 0. */
uint64_t figures_latest_rss_bytes(const figures *self);

/* Whether processes share so much that the peak PSS says more than the peak RSS, which is a sum. */
static inline bool figures_share_much(const figures *self)
{
    return self->peak_pss_bytes > 0 && self->peak_pss_bytes < self->peak_rss_bytes / 10 * 9;
}

/* All zeroes is an empty `figures`, and so is a freed one. */
void figures_free(figures *self);
