/* How the launcher has the recorder inspect a process that has no shim, or a core file. They share
 * one outside_job. For a process, the recorder also has a socket to the launcher's tracer. Each
 * byte that it sends asks for the next step: to stop the process, to resume it as QUESTION_RESUME
 * says, and to end. The tracer sends a byte back after each step, which publishes its writes. */
#pragma once

#include <linux/limits.h>

#include "common/wire/inspect.h"

/* The arguments after this one are the id of the segment, and for a core its path. */
#define OUTSIDE_OPTION "--outside"

typedef struct {
    wire_window window;
    int socket;            /* the recorder's descriptor */
    int32_t pid, copy_pid; /* 0 for a core, and while there is no copy */
    uint64_t pause_ns;     /* of all stops together */
    bool tracer_stays;     /* to finish a transfer that a stop has cut short */
    char failure[1024], profile_path[PATH_MAX];
} outside_job;
