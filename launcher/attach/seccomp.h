/* Whether a process's seccomp filters would let the shim work. A forbidden call may kill it. */
#ifndef LAUNCHER_ATTACH_SECCOMP_H
#define LAUNCHER_ATTACH_SECCOMP_H

#include <linux/filter.h>

#include "common/trace/tracer.h"

/* Checks every thread of a stopped process. */
bool seccomp_permits_shim(const tracer *process, bool inspects, error *obstacle);

/* Whether a filter allows a system call whatever its arguments, or if it `may_fail`, at worst
 * answers with an error. What cannot be followed is a no. */
bool seccomp_filter_allows(const struct sock_filter *code, size_t length, long number,
                           bool may_fail);

#endif
