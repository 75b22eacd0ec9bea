/* Tells the recorder of the children that this process collects. The kernel adds up their page
 * faults, and the recorder compares that sum with what it was told, to notice a child that was
 * collected unseen. So the shim must tell of its own helper processes too. */
#pragma once

#include "preload/record/producer.h"

static inline uint64_t collected_faults_of(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_minflt + usage->ru_majflt);
}

/* The sum so far, for a call that does not give its child's share. */
static inline uint64_t collected_faults(void)
{
    struct rusage usage = {0};
    if (following(FOLLOW_RUN))
        SYSCALL(getrusage, RUSAGE_CHILDREN, &usage);
    return collected_faults_of(&usage);
}

/* `pid` is 0 if it is not known. */
static inline void collected_announce(pid_t pid, int status, uint64_t faults)
{
    if (following(FOLLOW_RUN))
        producer_post(
            &(message){MESSAGE_REAPED, .arguments = {(uint64_t)pid, (uint64_t)status, faults}});
}
