/* All that is needed to count an event: the sink that takes it, the span calls that own it, and the
 * draft that gives its origin an id. The first two are members, so that the hot path reaches them
 * from one pointer. */
#pragma once

#include "recorder/tracking/forks.h"
#include "recorder/tracking/guards.h"
#include "recorder/tracking/scopes.h"

typedef struct {
    event_sink sink;
    span_tracker spans;
    profile_draft *draft;
    guard_table guards;
    fork_list forks;
    uint64_t unseen_frees; /* blocks whose address was allocated again with no free between */
    uint32_t unseen_free_process; /* the last process that had one */
} event_accounts;
