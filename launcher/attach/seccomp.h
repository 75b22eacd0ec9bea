/* Whether a process may make the shim's system calls. A forbidden call could kill it. Each thread
 * has filters of its own, which only root with no filter can read. */
#pragma once

#include "common/trace/tracer.h"

typedef struct {
    bool inspects;
    /* A thread with this many filters has no more than it inherited along with heapprof, and those
     * let the calls through. */
    int64_t harmless_filters;
} filter_check;

/* Makes the checks that need no stop. They come first, since a stop itself can make a thread call
 * restart_syscall, which its filter may forbid. */
bool seccomp_check_running(filter_check *out, pid_t pid, bool inspects, error *obstacle);

/* Checks every thread of a stopped process. */
bool seccomp_check_stopped(const filter_check *self, tracer *process, error *obstacle);
