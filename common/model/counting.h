/* The rules for counting an event. The tally and every replay use these, so their figures agree. */
#pragma once

#include "common/model/catalog.h"
#include "common/model/sampling.h"

/* What an EVENT_ALLOC, EVENT_FREE or EVENT_AMOUNT stands for. `kind` is that of its origin, and
 * `sample_bytes` is the run's interval, or 0. Only heap blocks and copies are ever sampled. */
static inline sample_weight counting_weigh(const event *next, origin_kind kind,
                                           uint64_t sample_bytes)
{
    bool is_amount = next->kind == EVENT_AMOUNT;
    if (sample_bytes != 0 && kind == (is_amount ? ORIGIN_COPY : ORIGIN_HEAP))
        return sampling_weigh(next, sample_bytes);
    return (sample_weight){is_amount ? next->count : 1, next->size};
}

/* Whether a free takes more blocks or more bytes than its origin holds. Its allocation is then not
 * among the events that were counted, and the free is ignored whole: taking a part of it would take
 * bytes from other blocks, which are still live. */
static inline bool counting_is_unmatched(sample_weight held, sample_weight freed)
{
    return held.count < freed.count || held.bytes < freed.bytes;
}
