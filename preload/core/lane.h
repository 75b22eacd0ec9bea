/* A lane is the writing end of one ring. It finds room, stamps and times the records, and waits
 * when the ring is full. It knows nothing of what the records mean.
 *
 * A lane has one writer at a time, who has claimed it; it is then "busy". It is "ready" when a
 * small record can be written at the cursor with no further check. */
#pragma once

#include "preload/core/shim.h"

/* A writer may put this many words at the cursor of a lane that is ready. */
enum { LANE_RECORD_WORDS = 3 };

typedef struct {
    uint64_t *cursor;
    uint64_t *limit; /* the next slow path is due here: for room, or to read the clock */
    uint64_t stamp;
    const _Atomic uint64_t *counter;
    wire_ring *ring;
    volatile uintptr_t busy; /* 0, or about where on the stack the hook that uses it is */

    uint32_t capacity_words;
    uint32_t extent_words; /* the part of the ring that is in use */
    uint32_t stride_words; /* how much is written between two readings of the clock */
    uint32_t alerts_seen, last_ticket;
    /* lane_refresh sets these flags, and the writer clears them. An alerted lane does not become
     * ready. */
    bool time_moved, alerted;
    uint64_t refreshed_ticks, sent_ticks;
} lane;

typedef struct {
    record_kind kind;
    uint32_t stack;
    uint64_t arguments[WIRE_MESSAGE_WORDS - 1];
    const char *text;
    size_t length; /* at most WIRE_MAX_TEXT */
} message;

/* Connects a zeroed lane to an empty ring of `ring_bytes`, header included. */
void lane_open(lane *self, wire_ring *ring, size_t ring_bytes);

/* Makes an open lane free for a new writer, dropping whatever the last one had not published. */
void lane_reset(lane *self);

/* In a forked child, which has not inherited the ring: gives the lane private memory in its place,
 * so that a write that is under way can finish. Later writes fail. */
void lane_orphan(lane *self);

/* Makes room for `words` and brings the stamp and the time up to date.
 * Returns false if recording has ended. */
bool lane_refresh(lane *self, uint32_t words);

static inline uint64_t *lane_words(const lane *self)
{
    return (uint64_t *)(self->ring + 1);
}

ALWAYS_INLINE bool lane_is_ready(const lane *self)
{
    /* Relaxed is enough: whatever orders another thread's event before this one also makes its
     * increment visible here. See wire.h. */
    arch_order_loads();
    return LIKELY(self->cursor < self->limit) &&
           LIKELY(atomic_load_explicit(self->counter, memory_order_relaxed) == self->stamp);
}

/* Makes the lane busy, unless it is. Safe against signal handlers, but not against threads. */
ALWAYS_INLINE bool lane_claim(lane *self)
{
    return arch_claim(&self->busy, arch_stack_pointer());
}

ALWAYS_INLINE void lane_leave(lane *self)
{
    SHIM_ASSERT(self->busy != 0);
    atomic_signal_fence(memory_order_seq_cst);
    self->busy = 0;
}

/* Publishes the `words` written at the cursor. The lane may then no longer be ready. */
ALWAYS_INLINE void lane_publish(lane *self, size_t words)
{
    uint64_t *cursor = self->cursor += words;
    SHIM_ASSERT(cursor < lane_words(self) + self->capacity_words);
    /* The recorder has read the words ahead, so its core caches them. Ask for them early. */
    arch_prefetch_to_write(cursor + 32);
    atomic_store_explicit(&self->ring->head, (uint32_t)(cursor - lane_words(self)),
                          memory_order_release);
}

/* Makes a busy lane ready again, for a record of `words`. */
ALWAYS_INLINE bool lane_prepare(lane *self, uint32_t words)
{
    return LIKELY(lane_is_ready(self) && self->cursor + words <= self->limit + LANE_RECORD_WORDS) ||
           lane_refresh(self, words);
}

/* Writes a message to a busy lane. */
bool lane_send(lane *self, const message *content);

/* Sends a request, and returns its ticket. */
uint32_t lane_ask(lane *self, message *request);

/* Waits up to 20 ms for the reply, and returns whether it is in the ring's header. */
bool lane_await(lane *self, uint32_t ticket);

/* Sends a request and waits for the reply. Returns false if there will be none. */
bool lane_request(lane *self, message *request);

/* Makes every lane of the process unready, with `alerted` set by its next refresh. Its writer then
 * sees all that this thread has done so far. */
void lane_alert_all(void);
