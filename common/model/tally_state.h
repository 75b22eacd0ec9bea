/* What the files of the tally share: tally.c counts events, and tally_read.c gives the figures. */
#pragma once

#include "common/model/call_table.h"
#include "common/model/history.h"
#include "common/model/tally.h"
#include "common/model/timeline.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { CACHE_LINE_BYTES = 64 };

/* The figures of an origin that an ordinary allocation or free updates, in one cache line.
 *
 * Copying every origin's live figures at each new peak would be too slow. Instead, the time from
 * one new peak to the next is an epoch, identified by the peak's size, which only ever rises.
 * Before an origin first changes in an epoch, it saves its live figures as those at the peak. An
 * origin that has not changed in the last epoch still holds what it held at the peak. */
typedef struct {
    uint64_t calls, bytes, live_bytes, live_blocks;
    uint64_t epoch, peak_bytes, peak_blocks;
    uint32_t temporary; /* overflows into the cold record */
    /* Its process, once it is known to be a heap origin of an unsampled run; otherwise 0. The track
     * of process 0 is never running, so testing the track's state rules out all the slow cases. */
    uint32_t fast_process;
} hot_record;

_Static_assert(sizeof(hot_record) == CACHE_LINE_BYTES, "an origin takes one cache line");

typedef struct {
    uint64_t temporary, outgrown_blocks, outgrown_bytes;
} cold_record;

typedef struct {
    uint64_t live_bytes[ORIGIN_KINDS]; /* but for the heap, which is on the timeline */
    uint64_t end_epoch[ORIGIN_KINDS];  /* if a later peak came, the process had no part in it */
} process_record;

/* What tally_read_changes knows of a page of origins, from when it last gave the page. */
typedef struct {
    cost totals[ORIGIN_KINDS];
    uint32_t count;
    bool is_level; /* a new peak would change none of its costs */
    bool is_final; /* its hot and cold records have been released */
} page_record;

struct tally {
    hot_record *hot; /* by origin, aligned within `hot_memory` */
    size_t origin_count;
    uint64_t next_due_ns; /* when the timeline or the history next has work to do */
    uint64_t peak_bytes[ORIGIN_KINDS];
    uint64_t peak_time_ns;
    uint32_t peak_origin;
    timeline levels;
    call_table calls;

    const run_catalog *catalog;
    uint64_t sample_bytes;
    uint64_t live_bytes[ORIGIN_KINDS]; /* of running processes; the heap's is on the timeline */
    bool seeded;
    ARRAY(char) hot_memory;
    ARRAY(cold_record) cold;
    ARRAY(process_record) processes;
    history snapshots;
    /* Most origins of a large program hold nothing, so a snapshot looks only at those that are
     * awake: a bit each. It puts the empty ones to sleep, which takes them off the fast path. */
    ARRAY(uint64_t) awake;
    uint64_t sleeping_calls; /* of all heap origins that are not awake */

    /* Both by page_of. Reading a page takes its origins off the fast path, so that the next event
     * for one of them marks the page as touched. */
    ARRAY(bool) touched;
    ARRAY(page_record) pages;
    uint64_t read_peaks_bytes; /* tally_peaks_bytes, as of the last tally_read_changes */
    bool has_new_ends;         /* a process has ended since then */
};

/* Makes room for all the catalog's origins and processes, and moves the time on to `now_ns`. */
void tally_catch_up(tally *self, uint64_t now_ns);

/* Counts from 1, since the placeholder with id 0 is on no page. */
static inline size_t page_of(size_t origin_id)
{
    return (origin_id + COST_PAGE_ORIGINS - 1) / COST_PAGE_ORIGINS;
}

static inline bool has_ended(const tally *self, uint32_t process_id)
{
    return self->levels.processes.items[process_id].state == TRACK_ENDED;
}

static inline void save_for_epoch(hot_record *record, uint64_t epoch)
{
    if (UNLIKELY(record->epoch != epoch)) {
        record->epoch = epoch;
        record->peak_bytes = record->live_bytes;
        record->peak_blocks = record->live_blocks;
    }
}

static inline void put_to_sleep(tally *self, uint32_t origin_id)
{
    uint64_t *word = &self->awake.items[origin_id / 64], bit = (uint64_t)1 << origin_id % 64;
    self->sleeping_calls += *word & bit ? self->hot[origin_id].calls : 0;
    *word &= ~bit;
    self->hot[origin_id].fast_process = 0;
}
