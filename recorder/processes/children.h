/* Accounts for every program that the run's processes start. One that is not known to have joined
 * becomes a blind spot. Hooks announce most, but raw system calls pass them by, so there are four
 * checks:
 *
 * - An announced program must join, under the name that was announced.
 * - A child that a hook collects must be known.
 * - As a process exits, each child that it leaves behind must be known, or join later.
 * - The kernel adds up the page faults of the children that a process has collected. As it exits,
 *   hooks must have told of them all; or else it has collected a child unseen.
 *
 * Pids are as the sender sees them. `ticks` are from before the call that started the child. */
#pragma once

#include "recorder/processes/tasks.h"

/* Call once, while the run's first process waits to join. The children that it has had so far are
 * no part of the run. */
void children_exclude_earlier(task_table *self, const image *first);

/* `sender` starts a program in process `pid`, which may be its own. `program` is "" if unknown. */
void children_expect(task_table *self, image *sender, int32_t pid, wire_fate fate, uint64_t ticks,
                     const char *program);

/* Takes back children_expect, because the exec failed. */
void children_cancel_expected(task_table *self, image *sender, int32_t pid);

/* `sender` has started a shell whose pid it does not know. If that may still be running, it is a
 * child of thread `tid`; otherwise that is 0. */
void children_expect_shell(task_table *self, const image *sender, int32_t tid);

/* `sender` has made a child in which the shim is at work, whether or not that lives to join. */
void children_note_forked(task_table *self, const image *sender, int32_t pid);

/* An image that was not forked tells the file name of its program. */
void children_note_program(task_table *self, const image *joined, const char *program);

/* `sender` has seen a child end with this wait status. `pid` is 0 if it does not know which.
 * `faults` are the child's, or 0 if the child was left to be collected later. */
void children_note_ended(task_table *self, const image *sender, int32_t pid, int status,
                         uint64_t faults);

/* Call while a process waits to exit. This is the evidence that it was followed to its end. */
void children_check_at_exit(task_table *self, const image *leaving);

/* Call as the run ends, for the programs that have still not joined. */
void children_check_at_end(task_table *self);
