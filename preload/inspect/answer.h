/* Answers the recorder's questions through the window; common/wire/inspect.h lists them. */
#pragma once

#include "common/wire/inspect.h"
#include "preload/core/lane.h"

/* Returns when the program may go on. If the recorder allows it, that is as soon as a hidden copy
 * of the process has taken over. `request` is the lane that sent REQUEST_INSPECT: the recorder
 * replies to that only if it has no questions. */
void answer_questions(wire_window *window, lane *request);
