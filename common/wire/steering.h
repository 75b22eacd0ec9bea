/* How `heapprof --control` reaches a run: a mailbox in the control segment, which only the run's
 * owner and root can attach.
 *
 * The profile itself leads there. The recorder holds a lock far past the file's end, whose start
 * spells the id of the control segment and whose length is the recorder's pid. Like all locks here
 * it belongs to an open file, so it vanishes with its holder and leaves SQLite's alone. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define STEERING_ADDRESS_OFFSET ((int64_t)1 << 61)
/* Senders take turns by a lock on this byte. */
#define STEERING_TURN_OFFSET (STEERING_ADDRESS_OFFSET - 1)

typedef enum {
    STEER_START,
    STEER_STOP,
    STEER_FLUSH,
    STEER_MARK,
    STEER_DETACH,
    STEER_INSPECT
} steer_command;

typedef struct {
    uint64_t profile_device, profile_inode; /* tell the run from another with the same id */
    /* A sender fills in the command and releases the next ticket in `asked`. The recorder releases
     * it in `answered`, a futex, once the result is in the file. */
    _Atomic uint32_t asked, answered;
    uint32_t command; /* a steer_command */
    char name[256];
    char refusal[512];                        /* why the command was not carried out, or "" */
    _Atomic uint64_t allocations, live_bytes; /* as of the last commit, for show; relaxed */
} wire_steering;
