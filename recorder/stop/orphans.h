/* The copy of a process that an inspection makes is an orphan. A container's pid 1 is often an
 * ordinary program, under which each copy would stay a zombie for good. */
#pragma once

#include "recorder/processes/image.h"

/* Whether the pid 1 above the process is the system's own, or else waits for any child or for
 * SIGCHLD, and has left no earlier copy lying. */
bool orphans_are_collected(const image *owner);
