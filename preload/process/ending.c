#include "preload/process/ending.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "preload/inspect/inspect.h"
#include "preload/inspect/threads.h"
#include "preload/process/lifecycle.h"

/* glibc's own signal for changing ids, which it lets no thread block. */
enum { PARKING_SIGNAL = __SIGRTMIN + 1, PARKING_PASSES = 4 };

void __cxa_finalize(void *object);

static __thread int quick_exit_status;

static void park(int number)
{
    (void)number;
    for (;;)
        SYSCALL(futex, &(uint32_t){0}, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void signal_thread(void *count, int32_t tid)
{
    *(size_t *)count += SYSCALL(tgkill, shim.process->pid, tid, PARKING_SIGNAL) == 0;
}

/* Signals every other thread, and returns how many there are. */
static size_t signal_threads(void)
{
    size_t count = 0;
    if (!threads_visit(signal_thread, &count))
        pool_signal_owners(PARKING_SIGNAL);
    return count;
}

/* Unprofiled, the other threads would be gone by now. They must not run on, into what the program's
 * destructors have torn down, while this one waits. */
static void park_other_threads(void *unused)
{
    (void)unused;
    system_action action = {(void *)park, SA_ONSTACK | SYSTEM_HAS_RESTORER, (void *)park,
                            UINT64_MAX};
    if (SYSCALL(rt_sigaction, PARKING_SIGNAL, &action, NULL, sizeof action.mask) != 0)
        return;
    /* A thread may have started another just before it was parked. */
    for (size_t pass = 0, known = 0, found; pass < PARKING_PASSES; pass++, known = found)
        if ((found = signal_threads()) == known)
            break;
}

/* The child of vfork shares this memory, but is not the process that it describes. */
static bool is_recorded_process(void)
{
    return following(FOLLOW_RUN) &&
           (shim.process->pid == 0 || shim.process->pid == SYSCALL(getpid));
}

void ending_report(int status, bool final)
{
    if (is_recorded_process() && shim.control->inspect)
        inspect_at_exit(final);
    producer *self = is_recorded_process() ? producer_enter() : NULL;
    if (self == NULL && this_thread.keeps_gate) /* the other threads are stopped for good */
        SYSCALL(exit_group, status);
    if (self == NULL)
        return;
    if (final)
        system_block_signals();
    if (final && !shim_is_alone())
        shim_guarded(park_other_threads, NULL);
    lifecycle_stop(self, &(message){REQUEST_EXIT, .arguments = {status & 0xff}});
    if (final)
        SYSCALL(exit_group, status);
}

/* A parked thread may hold any lock, so exit cannot go on after the report. What it has left to do,
 * the last destructors and the flush of stdio, is therefore done here first. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    if (!is_recorded_process())
        return;
    __cxa_finalize(NULL);
    fcloseall(); /* in glibc, this is exit's own flush */
    ending_report(status, true);
}

static void at_quick_exit_last(void)
{
    ending_report(quick_exit_status, true);
}

void ending_register(on_exit_function *unhooked_on_exit)
{
    static atomic_flag registered = ATOMIC_FLAG_INIT;
    /* Before main this is the first handler, so it runs last: after the destructors too. */
    if (following(FOLLOW_RUN) && !atomic_flag_test_and_set(&registered)) {
        unhooked_on_exit(at_exit, NULL);
        at_quick_exit(at_quick_exit_last);
    }
}

static void at_exit_early(int status, void *unused)
{
    (void)status, (void)unused;
    if (is_recorded_process())
        lifecycle_announce_exit();
}

void ending_register_late(on_exit_function *unhooked_on_exit)
{
    unhooked_on_exit(at_exit_early, NULL);
}

void ending_note_quick_exit(int status)
{
    quick_exit_status = status;
}
