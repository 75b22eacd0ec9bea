/* Turns the counting of events on and off: for the program, and for `heapprof --control`. */
#pragma once

#include "preload/core/lane.h"

/* Whether the run has been switched from outside, and this process has yet to follow. Only for a
 * process in a run. Relaxed: an event that nothing orders after the command may go either way. */
ALWAYS_INLINE bool switch_is_due(void)
{
    return atomic_load_explicit(&shim.control->switches, memory_order_relaxed) !=
           atomic_load_explicit(&shim.switches_followed, memory_order_relaxed);
}

/* Both tell the recorder on a busy lane, which may then no longer be ready. */
void switch_set(lane *out, bool on);
void switch_follow(lane *out);

/* Takes malloc and free off their fast paths, which do not expect another allocator to call them.
 * Runs under shim_guarded. */
void switch_expect_nesting(void);

/* The FOLLOW_ flags for a process that enters the run now. */
uint32_t switch_first_flags(void);
