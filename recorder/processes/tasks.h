/* Operating-system processes, by pid. A task may have several images in turn, or none yet: a
 * program that has been started and is expected to join keeps the run open. */
#pragma once

#include "recorder/processes/images.h"

typedef struct {
    struct task *by_pid;
    ARRAY(struct task *) watched; /* those that have not been retired */
    int deaths;                   /* an epoll descriptor, for their pidfds */
    uint64_t pidfd_limit; /* descriptors from here up are left for modules; tasks are polled */
    uint64_t execs_polled_ns, faults_polled_ns;
    bool follows_children;

    /* Programs that were started under no pid that the recorder knows, such as the shell of
     * `system`, less those that joined with no announcement of their pid. */
    int64_t unmatched_starts;
    id_map foreign_pids; /* known processes of other pid namespaces, by their pid there */

    image_table *images;
    profile_draft *draft;
    const run_clock *clock;
} task_table;

void tasks_init(task_table *self, image_table *images, profile_draft *draft, const run_clock *clock,
                bool follows_children);
void tasks_free(task_table *self);

/* Adds an image as images_add does, and makes it the current one of its process. */
image *tasks_add_image(task_table *self, int32_t pid, uint32_t forked_from);

/* Call at an image's first record. Finds its parent, and ends the image that it replaced by exec.
 */
void tasks_image_began(task_table *self, image *owner, int32_t parent_pid);

/* Ends an image as images_end does, and takes it from its process. */
void tasks_end_image(task_table *self, image *owner, end_kind end, int32_t status);

/* A process was collected with this wait status. `pid` is 0 if the shim does not know which. */
void tasks_reaped(task_table *self, int32_t pid, int status);

/* Call the first before each round, and the second after it. A process that is dead before a round
 * can publish nothing more, so the round reads its last record and it can then be ended. */
void tasks_notice_deaths(task_table *self);
void tasks_retire_dead(task_table *self);

/* Sets whether a process keeps the run open while it lives, though it will never join. */
void tasks_hold_open(task_table *self, int32_t pid, bool held);
bool tasks_keep_run_open(const task_table *self);

/* For a process that has been held or has joined. */
bool tasks_is_alive(const task_table *self, int32_t pid);

/* Checks and attaches the segments that have been posted, and wakes their processes. */
void segments_accept_posted(wire_control *control, task_table *tasks);
