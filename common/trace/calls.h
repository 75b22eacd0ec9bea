/* What a stop does to the system call that a thread is in, and how to make up for it.
 *
 * The kernel restarts most calls by itself, and keeps their deadlines. The table behind these
 * functions has the others: waits that fail with EINTR, and transfers that return with a part. */
#pragma once

#include "common/trace/cpu.h"

/* Whether the call has failed with EINTR, and may be repeated. */
bool calls_was_interrupted(const cpu_syscall *call);

/* Whether a stop alone can make this call fail, given the kind of file that it is made on. */
bool calls_can_fail_for_stop(pid_t tid, const cpu_syscall *call);

/* Returns the timeout that would start again if the call were repeated, or 0 for none. Sets
 * `*result` to what the call returns when that time is up. `memory` is the /proc/PID/mem. */
uint64_t calls_timeout_ns(int memory, const cpu_syscall *call, long *result);

/* Whether the call would have waited to move more than the `result` bytes that it has. If so,
 * `*rest` is a call that moves the next of them. */
bool calls_find_rest(pid_t tid, int memory, const cpu_syscall *call, cpu_syscall *rest);

/* Whether a system call is a transfer that cpu_continue_transfer cannot finish, such as writev. */
bool calls_is_intricate_transfer(long number);

/* Whether the call is a sleep whose deadline the kernel keeps for restart_syscall. */
bool calls_keeps_deadline(const cpu_syscall *call);
