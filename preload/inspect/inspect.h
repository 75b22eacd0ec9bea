/* Takes an inspection of this process: stops its threads, and lets the recorder look inside. */
#ifndef PRELOAD_INSPECT_INSPECT_H
#define PRELOAD_INSPECT_INSPECT_H

#include "common/wire/inspect.h"
#include "preload/core/shim.h"

/* Call as the shim starts, once it has the control segment. Sets `shim.inspects`. */
void inspect_prepare(void);

/* These do nothing unless the run inspects. `stack_start` is the first argument that an
 * ARCH_DEFINE_SPILLING_CALL gives. The second leaves the leaks of an open span with the recorder,
 * for the verdict on it. */
void inspect_now(const char *name, uintptr_t stack_start);
void inspect_span(heapprof_span span, uintptr_t stack_start);
void inspect_for_sanitizer(wire_cause cause, uintptr_t stack_start);

/* If `final`, the other threads stay stopped and the caller must end the process. */
void inspect_at_exit(bool final);

/* The other threads go on afterwards, since the exec may fail. */
void inspect_at_exec(void);

#endif
