/* What a sampled event stands for.
 *
 * With a mean interval of I bytes, a heap block or a copy of s bytes is kept with probability
 * p = 1 - exp(-max(s, 1) / I), so it stands for 1 / p events and s / p bytes. Each is rounded up
 * with a probability equal to its fraction, which keeps sums of integers unbiased. The dice are a
 * hash of the event, so a block's free and every replay come to the same weight. */
#pragma once

#include "common/model/event.h"

typedef struct {
    uint64_t count, bytes;
} sample_weight;

/* For an EVENT_ALLOC or EVENT_FREE on the heap, or an EVENT_AMOUNT of copies. With an interval of
 * 0, an event stands for itself. */
sample_weight sampling_weigh(const event *sampled, uint64_t interval_bytes);

/* The margin around an estimate of bytes that holds the truth at least 19 times in 20. */
uint64_t sampling_margin_bytes(uint64_t estimate_bytes, uint64_t interval_bytes);
