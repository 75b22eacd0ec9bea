/* Tells the recorder of each fork, if the run inspects, so that it knows the child's older blocks.
 * The three calls are handlers for pthread_atfork. */
#pragma once

void fork_begins(void);
void fork_ends_in_parent(void);
void fork_ends_in_child(void);
