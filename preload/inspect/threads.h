/* Has the other threads of the process stopped, and describes them. No signal is sent, and nothing
 * runs on their stacks: the recorder's tracer stops them from outside. Where it may not, those that
 * come to the gate wait there, and the rest go on. */
#pragma once

#include "common/wire/inspect.h"
#include "preload/core/lane.h"

/* The caller of these two has closed the gate, and blocked its signals. The first needs a call of
 * threads_release unless the process ends, and the second stops the threads for good. */
void threads_stop(lane *out, wire_window *window, int window_id);
void threads_park(lane *out);

/* Adds those to the window that the tracer has not stopped, and names them all. Returns false if
 * they cannot be listed. */
bool threads_describe(wire_window *window);

void threads_release(wire_window *window);
