/* Sampling: which events are picked, and which live blocks were, so that most frees need no record.
 * Nothing here takes a lock, and a signal handler may interrupt any of it. */
#pragma once

#include "preload/core/shim.h"

enum { SAMPLE_ALLOCATIONS, SAMPLE_COPIES };

/* Call when an event has used up `bytes_to_sample`. Draws the distance to the next sample, and
 * returns whether this event is one. It always is, except perhaps on a thread's first call, when
 * the count was 0 only because no distance had been drawn. */
bool sample_again(int stream, size_t size);

/* Whether to record an event of this size: always, unless the run is sampled. */
ALWAYS_INLINE bool sample_picks(int stream, size_t size)
{
    if (LIKELY(shim.sample_bytes == 0))
        return true;
    return UNLIKELY((this_thread.bytes_to_sample[stream] -= (int64_t)(size + (size == 0))) < 0) &&
           sample_again(stream, size);
}

/* In a sampled run: counts off an event that is sure not to be picked, and says whether it did. */
ALWAYS_INLINE bool sample_skips(int stream, size_t size)
{
    uint64_t left = (uint64_t)this_thread.bytes_to_sample[stream];
    size += size == 0;
    if (UNLIKELY(size > left))
        return false;
    this_thread.bytes_to_sample[stream] = (int64_t)(left - size);
    return true;
}

/* How many held blocks start in each 256 bytes, modulo 16 MiB. Neighbouring blocks share a cache
 * line of it, so a look rarely misses. Relaxed: the program orders an allocation and its free. */
extern HIDDEN _Atomic uint8_t sample_counts[UINT16_MAX + 1];

ALWAYS_INLINE _Atomic uint8_t *sample_count_at(const void *block)
{
    return &sample_counts[(uint16_t)((uintptr_t)block >> 8)];
}

/* In a sampled run: false if a block is surely not held. */
ALWAYS_INLINE bool sample_may_hold(const void *block)
{
    return UNLIKELY(atomic_load_explicit(sample_count_at(block), memory_order_relaxed) != 0);
}

/* Notes that a block was picked. Call before the program gets it. */
void sample_hold(const void *block);

bool sample_release_slowly(const void *block);

/* Call before the allocator gets a block back. Returns whether its free must be recorded. That is
 * so for every block that is held, and for others only once a vast number have been. */
ALWAYS_INLINE bool sample_release(const void *block)
{
    return LIKELY(shim.sample_bytes == 0) ||
           (sample_may_hold(block) && sample_release_slowly(block));
}
