/* What the recorder and the tracer of one image share, in a segment of their own. The recorder
 * sends SIGCHLD after each change, since that is the signal that the tracer waits for anyway. */
#pragma once

#include "common/wire/wire.h"

/* The argument after this one is the id of the segment. */
#define ORDERS_OPTION "--trace"

typedef struct {
    int32_t recorder_pid, pid;
    bool foreign_pids;   /* the process has other ids for its threads */
    wire_segment header; /* of the image's first segment */

    /* A REQUEST_STOP. The recorder releases the next number in `asked` after the other two fields,
     * and the tracer releases it in `answered` once the threads stand still, or cannot. */
    _Atomic uint32_t asked, answered;
    int32_t window_id, leader_tid;

    /* These publish nothing, and are relaxed. */
    _Atomic bool should_borrow, should_leave;
    _Atomic bool is_idle;     /* the tracer has no thread */
    _Atomic bool was_refused; /* the last try to trace the process */
} tracer_orders;
