/* Takes an inspection of this process: stops its threads, and lets the recorder look inside. */
#pragma once

#include <ucontext.h>

#include "common/wire/inspect.h"
#include "preload/core/shim.h"

/* Call as the shim starts, once it has the control segment. Sets `shim.inspects`. */
void inspect_prepare(void);

/* These two do nothing unless the run inspects. `stack_start` comes from DEFINE_SPILLING. With
 * CAUSE_SPAN, the leaks of the open `span` are left with the recorder, for the verdict on it. */
void inspect_now(wire_cause cause, const char *name, heapprof_span span, uintptr_t stack_start);

/* For CAUSE_EXIT or CAUSE_EXEC. If `final`, the other threads stay stopped and the caller must end
 * the process. An exec is never final, since it may fail. */
void inspect_at_end(wire_cause cause, bool final);

/* From a handler that then ends the process. The other threads stay stopped. */
void inspect_at_signal(const ucontext_t *interrupted);
