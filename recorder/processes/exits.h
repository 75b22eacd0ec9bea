/* The processes that are waiting to exit. The last of the run is answered only when the file is
 * finished, so that whoever started it can read the profile at once. */
#pragma once

#include "recorder/output/reply.h"

typedef struct {
    reply answer;
    bool is_first; /* the run's first process or its launcher, which the user waits for */
    uint64_t since_ns;
} exit_waiter;

typedef struct {
    ARRAY(exit_waiter) waiters;
    int32_t first_pid;
    bool must_finish; /* pid 1 is exiting, or the run was told to detach */
    bool detaching;   /* the run ends while its processes run on */
} exit_queue;

static inline void exits_add(exit_queue *self, int32_t pid, exit_waiter waiter)
{
    *ARRAY_PUSH(self->waiters) = waiter;
    /* The end of pid 1 kills all else in its namespace, the recorder too. */
    self->must_finish |= pid == 1;
}
