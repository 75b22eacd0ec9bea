/* How a process joins the run: it makes a segment of rings, and posts its id in a mailbox of the
 * control segment. It does the same whenever it needs more rings. */
#pragma once

#include "recorder/processes/tasks.h"

/* Checks and attaches the segments that have been posted, and wakes their processes. */
void segments_accept_posted(wire_control *control, task_table *tasks);
