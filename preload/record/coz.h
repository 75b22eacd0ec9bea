/* The progress points of programs annotated with coz.h. That header increments its counters in
 * place, with no call, so the shim looks at them from time to time. */
#pragma once

#include "preload/core/lane.h"

/* Coz's own counter, which its header increments in place. */
typedef struct {
    _Atomic size_t count; /* relaxed */
    size_t backoff;
} coz_counter;

/* Starts to watch a progress point, and returns its counter: `given` if Coz itself has supplied
 * one, or else the shim's own. Returns `given` if there is no room for the point. */
coz_counter *coz_watch(int type, uint32_t name_id, coz_counter *given);

/* Sends what the counters have gained, or drops that while recording is stopped. Returns false if
 * the program has no counters, and so the lane was not used. */
bool coz_report(lane *out);

/* In a forked child: what was counted so far is the parent's. */
void coz_forget_counts(void);
