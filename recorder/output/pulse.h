/* Shows the program that the recorder is making progress: see control_wait in common/wire/system.h.
 *
 * Progress is the use of a processor, so a long job needs no code to report it. While the writer
 * has a job, only its own time counts: the main thread goes on polling even if the disk is stuck.
 */
#pragma once

#include "common/wire/wire.h"

/* Starts a thread that lasts as long as the process. Returns 0 or an errno. */
int pulse_start(wire_control *control);

/* The writer's thread calls these around each job. */
void pulse_begin_job(void);
void pulse_end_job(void);

/* Whether a process has given up waiting for this recorder, which ends the recording. */
bool pulse_was_missed(void);
