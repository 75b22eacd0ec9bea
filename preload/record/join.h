/* The first messages of a process, which tell the recorder what it is and what it has inherited. */
#pragma once

#include "preload/core/shim.h"

/* Opens the first ring of a process that the shim has started in. Runs under shim_guarded. */
void join_at_start(void);

/* Drops all that was told to the recorder of a run that has ended, so that the process can join
 * another. As pool_retire, it needs other threads stopped, and may fail. */
bool join_forget_run(void);

/* If this is a forked child that has not joined the run, joins it; or leaves the run, if children
 * are not followed. */
void join_if_forked(void);

/* Handlers for pthread_atfork. */
void fork_begins(void);
void fork_ends_in_parent(void);
void fork_ends_in_child(void);
