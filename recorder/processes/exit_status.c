#include "recorder/processes/exit_status.h"

#include <sys/ioctl.h>

#include "common/base/proc.h"

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
} pidfd_facts;

#define GET_PIDFD_FACTS _IOWR(0xFF, 11, pidfd_facts)

enum { PIDFD_FACT_EXIT = 1 << 3 };

bool exit_status_find(int32_t pid, int pidfd, int *status)
{
    /* A zombie's code is also 0 for a reader who may not know it. */
    int64_t code =
        proc_stat(pid, STAT_STATE) == 'Z' ? proc_stat(pid, STAT_EXIT_CODE) : PROC_UNKNOWN;
    if (code > 0) {
        *status = (int)code;
        return true;
    }
    pidfd_facts facts = {.mask = PIDFD_FACT_EXIT};
    if (pidfd < 0 || ioctl(pidfd, GET_PIDFD_FACTS, &facts) != 0 || !(facts.mask & PIDFD_FACT_EXIT))
        return false;
    *status = facts.exit_code;
    return true;
}
