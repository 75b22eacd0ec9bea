/* heapprof --control PROFILE COMMAND: steers the run that is writing a profile. */
#pragma once

#include "common/base/base.h"
#include "common/wire/wire.h"

/* `words` are the command and its operand, and end with NULL. */
bool control_steer(const char *profile_path, char *const *words, error *failure);

/* Returns once the result is in the file. `profile` is the run's file, open for writing. */
bool control_send(wire_control *control, int profile, steer_command command, const char *name,
                  error *failure);

/* Takes the last inspection of an attached run that inspects. A failure is only printed. */
void control_inspect_before_detach(wire_control *control, int profile);
