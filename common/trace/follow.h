/* Sees a system call through after a stop has disturbed it, with no code or data in the program.
 *
 * The thread stays traced, and makes calls from the instruction at which it made its own. For a
 * transfer those move the rest of the bytes. A wait is repeated, and the tracer ends it when its
 * time is up, however many stops come meanwhile. These functions only change `thread`; tracer.c
 * writes the registers and lets the thread run. */
#pragma once

#include "common/trace/tracer.h"

/* Call when a stop has made the thread's call fail. The kernel does not tell how long the call has
 * waited, so its timeout counts from the first such stop. */
void follow_note_deadline(traced_thread *thread, int memory);

/* Prepares a stopped thread to be followed. Returns false if it has no call that needs that. */
bool follow_begin(traced_thread *thread, int memory);

/* Call at the first stop after follow_begin that is not the entry of the call. Gives the thread the
 * registers with which the program's own call would return now. */
void follow_settle(traced_thread *thread, int memory);

/* Call before a signal is delivered. One that has a handler ends the call, as it always does. */
void follow_note_signal(traced_thread *thread, int number);
