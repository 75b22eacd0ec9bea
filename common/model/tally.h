/* Adds events up into figures. The recorder feeds it from the rings and the analyzer from stored
 * events, so a filtered report is the same arithmetic on fewer events. Does no I/O. */
#pragma once

#include "common/model/event.h"
#include "common/model/figures.h"

typedef struct tally tally;

/* `catalog` must outlive the tally, and may grow meanwhile. Events must refer to ids that it has.
 * With `sample_bytes` above 0, heap blocks and copies are weighted (see common/model/counting.h).
 */
tally *tally_create(const run_catalog *catalog, uint64_t sample_bytes);
void tally_destroy(tally *self);

/* Counts one event, or many. A `call` that is not open counts as none. */
void tally_add(tally *self, const event *next);
void tally_add_all(tally *self, const event *events, size_t count);

/* The same for an event known to be of that kind. */
void tally_add_alloc(tally *self, const event *next);
void tally_add_free(tally *self, const event *next);

/* The same again, with no checks, for a heap block of that running process that is in no call. The
 * run is not sampled, and the last event that was counted had this time. An allocation of this
 * origin has been counted before, and for a free, that of its block. */
void tally_add_plain_alloc(tally *self, uint32_t process_id, const event *next);
void tally_add_plain_free(tally *self, uint32_t process_id, const event *next);

/* Counts blocks that were live before the first event, as when older events were dropped to keep
 * the file within its size bound. Only before any event. */
void tally_seed(tally *self, uint32_t origin, uint64_t live_bytes, uint64_t live_blocks);

/* Whether a process's EVENT_PROCESS_END has been counted. Its blocks then leave the run's heap, but
 * stay in their origins' live figures, as what it never freed. */
bool tally_has_ended(const tally *self, uint32_t process_id);

/* Gives the cost so far of an open call, with `duration_ns` up to `now_ns`. */
call_cost tally_call_cost(const tally *self, uint32_t call, uint64_t now_ns);

/* The heap of a running process. */
uint64_t tally_live_bytes(tally *self, uint32_t process_id);

/* The peaks of the heap, of all else that is held and of RSS, added up: a cheap sign of growth. */
uint64_t tally_peaks_bytes(const tally *self);

/* Replaces `*out`, reusing its memory, with the figures as of `now_ns`. Counting can go on. */
void tally_read(tally *self, uint64_t now_ns, figures *out);

/* Takes over the page's costs. */
typedef void cost_page_taker(void *context, cost_page page);

/* The same for a reader that keeps the origins' costs itself. It leaves those and their sums by
 * process out, and gives `take` each page that may have changed since the last call, in order. The
 * tally forgets a final page, and never reads its origins in the catalog again. So no event may
 * follow the end of its process, and tally_read cannot be used afterwards. */
void tally_read_changes(tally *self, uint64_t now_ns, figures *out, cost_page_taker *take,
                        void *context);
