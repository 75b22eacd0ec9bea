/* Where every event goes: into the tally, which counts it, and into the chunk, which stores it. */
#pragma once

#include "common/model/tally.h"
#include "recorder/output/draft.h"

enum { MAX_COPY_SUMS = 1024 };

typedef struct {
    tally *sums;
    chunk *events;
    uint64_t now_ns;       /* the time that events get; it moves in steps */
    uint64_t last_block;   /* the number of the latest allocation */
    uint64_t chunk_number; /* of `events`, from 1 */
    const profile_draft *draft;

    /* Most events are plain: heap blocks in no span, of a run that is not sampled. One after
     * another of those needs few checks. sink_allow_plain sets these, and any other event clears
     * them. */
    bool takes_plain_frees, takes_plain_allocs;

    /* Small copies are too many to store singly. They are summed, and emitted now and then. */
    uint64_t small_copy_bytes; /* copies below this are small */
    uint64_t copies_due_ns;
    uint32_t copy_count;
    event copies[MAX_COPY_SUMS];
} event_sink;

/* `self` starts zeroed, and the draft has its run facts. */
void sink_init(event_sink *self, const profile_draft *draft);
void sink_free(event_sink *self);

/* Hands the current chunk to the writer, with the copies that are still being summed. */
void sink_seal(event_sink *self);

/* Hands the current chunk to the writer as it is, and starts the next. */
void sink_replace_chunk(event_sink *self);

static inline void sink_forbid_plain(event_sink *self)
{
    self->takes_plain_frees = self->takes_plain_allocs = false;
}

/* To be called after an event at the sink's time. */
static inline void sink_allow_plain(event_sink *self)
{
    self->takes_plain_frees =
        self->draft->profile.run.sample_bytes == 0 && chunk_is_at(self->events, self->now_ns);
    self->takes_plain_allocs =
        self->takes_plain_frees && chunk_expects(self->events, self->last_block + 1);
}

/* Emits an event whose `time_ns` is already set. */
static inline void sink_emit_timed(event_sink *self, const event *next)
{
    sink_forbid_plain(self);
    tally_add(self->sums, next);
    if (!chunk_add(self->events, next))
        sink_replace_chunk(self);
}

/* Emits an event at the sink's time. */
void sink_emit(event_sink *self, event next);

/* Emits the small copies summed so far. They must come before the end of their span or process. */
void sink_flush_copies(event_sink *self);

/* Moves the time of events forward to `time_ns`, if that is at least 0.1 ms later. */
void sink_advance(event_sink *self, uint64_t time_ns);
