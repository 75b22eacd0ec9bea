/* The memory limit that a process's control group, or one above it, puts on it. Reads versions 1
 * and 2 under /sys/fs/cgroup, or under the folder that HEAPPROF_CGROUP_ROOT names. */
#pragma once

#include "common/base/base.h"

typedef struct {
    uint64_t limit_bytes; /* 0 if there is none */
    uint64_t room_bytes;  /* what is left, with the cache of files; UINT64_MAX without a limit */
} cgroup_memory;

/* Of the group that has least room. */
cgroup_memory cgroup_read(int pid);
