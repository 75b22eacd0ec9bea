/* The start and the stop of the shim in one process, however its hooks are bound. */
#pragma once

#include "common/wire/attach.h"
#include "preload/record/producer.h"

/* Joins the run named by the environment, or starts one. The hooks must be able to forward their
 * calls already. If it fails, it says why and they only forward. Only the first call does anything,
 * and only that one returns true. A shim that an attach has loaded waits for lifecycle_join.
 * `glibc_alone`: no allocator is hooked but glibc's, so malloc and free may take their fast paths.
 */
bool lifecycle_start(bool glibc_alone);

/* Leaves any earlier run, and joins the launcher's. Other threads are stopped, and none is in the
 * shim. Runs under shim_guarded. */
attach_result lifecycle_join(attach_request *request);

/* Sends a last request on an entered producer, stops recording, waits for the reply and leaves the
 * run. The hooks then only forward. Nothing is unmapped, since other threads may be inside them. */
void lifecycle_stop(producer *owner, message *last_request);

/* Call ahead of an exit that no hook will see. Inspects the process if the run does, and tells the
 * recorder that the end to come is no exec. Recording goes on until then. */
void lifecycle_announce_exit(void);

/* If this process started the run, the "HEAPPROF_RUN=..." that its children need; or else NULL. */
char *lifecycle_run_variable(void);

/* What will become of a program started with this environment. */
wire_fate lifecycle_fate_of(char *const *environment);
