/* Answers heapprof_span_measure and heapprof_span_check. */
#pragma once

#include "recorder/processes/image.h"

/* Judges the call that the ring has just ended, and replies in the ring. `budget` is NULL to
 * measure only. If a limit is broken, the writer adds the sites behind it and gives the reply. */
void verdict_give(profile_draft *draft, event_sink *sink, ring *source, uint64_t handle,
                  const char *budget, uint64_t ticket);

/* Replies in the ring whether a budget has a limit on leaks, and so needs an inspection. */
void verdict_tell_if_limits_leaks(ring *source, const char *budget, uint64_t ticket);

/* Answers a REQUEST_LEAKS. Its reply succeeds unless leaks are known, and its text says why. */
void verdict_on_leaks(profile_draft *draft, ring *source, uint64_t ticket);
