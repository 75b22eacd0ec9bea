/* This process's connection to the recorder: whether it stands, and the shared memory for rings. */
#pragma once

#include "preload/core/shim.h"

/* Makes a segment of rings and has the recorder attach it. On failure, this process stops
 * recording and says why. Runs under shim_guarded. */
wire_segment *run_add_segment(uint32_t ring_count, uint32_t ring_bytes);

/* Whether the recorder is still there. If it has failed, says so once and stops recording. */
bool run_recorder_answers(void);

/* The same, and whether this process is still part of the run. */
bool run_is_alive(void);

/* Makes every hook only forward its call from now on. Returns whether any was recording. */
bool run_stop_following(void);

/* Stops recording in this process, says why, and marks the profile as truncated. */
void run_give_up(const char *reason);

/* Lets go of the control segment, so that the recorder no longer waits for this process. */
void run_detach_control(void);

/* Whether no process of the run is known to adopt orphans, in which case it would find one of ours
 * among its children. Notes it for the others if this one does. */
bool run_may_leave_orphan(void);
