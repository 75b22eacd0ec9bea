#include "preload/process/ending.h"

#include <stdio.h>
#include <stdlib.h>

#include "preload/core/gate.h"
#include "preload/inspect/inspect.h"
#include "preload/inspect/threads.h"
#include "preload/process/fatal.h"
#include "preload/process/lifecycle.h"

void __cxa_finalize(void *object);
void _IO_list_lock(void);

static __thread int quick_exit_status;

static void park(UNUSED int number)
{
    for (;;)
        SYSCALL(futex, &(uint32_t){0}, FUTEX_WAIT_PRIVATE, 0, NULL);
}

/* The other threads run for a moment before the tracer has them, and all along where there is none.
 * A signal that would end the process meanwhile only parks the thread that takes it, so the status
 * stays the one that the program gave. The handler runs only where the process was lost anyway. */
static void disarm_fatal_signals(void)
{
    static const uint8_t faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    static const uint8_t others[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,   SIGPIPE,
                                     SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF};
    fatal_stop();
    for (size_t i = 0; i < sizeof faults + sizeof others; i++) {
        int number = i < sizeof faults ? faults[i] : others[i - sizeof faults];
        system_action old = system_read_action(number);
        system_action parking = {(void *)park, (old.flags & SA_ONSTACK) | SYSTEM_HAS_RESTORER,
                                 (void *)park, UINT64_MAX};
        if (i < sizeof faults || old.handler == (void *)SIG_DFL)
            SYSCALL(rt_sigaction, number, &parking, NULL, sizeof parking.mask);
    }
}

/* The child of vfork shares this memory, but is not the process that it describes. */
static bool is_recorded_process(void)
{
    return following(FOLLOW_RUN) &&
           (shim.process->pid == 0 || shim.process->pid == SYSCALL(getpid));
}

/* Unprofiled, the other threads would be gone by now. They must not run on, into what the program's
 * destructors have torn down, while this one waits for the recorder. */
void ending_report(int status, bool final)
{
    if (!is_recorded_process())
        return;
    bool parks = final && !shim_is_alone();
    fatal_yield();
    if (final)
        system_block_signals();
    if (parks)
        disarm_fatal_signals();
    if (shim.control->inspect)
        inspect_at_end(CAUSE_EXIT, final);
    /* Of two threads that exit at once, the second waits here for the end. */
    while (parks && !this_thread.keeps_gate && !gate_close())
        gate_pass();
    producer *self = is_recorded_process() ? producer_enter() : NULL;
    if (self != NULL && parks)
        threads_park(&self->lane);
    if (self != NULL)
        lifecycle_stop(self, &(message){REQUEST_EXIT, .arguments = {status & 0xff}});
    if (final)
        SYSCALL(exit_group, status);
}

/* A parked thread may hold any lock, so exit cannot go on after the report. What it has left to do,
 * the last destructors and the flush of stdio, is therefore done here first. */
static void at_exit(int status, UNUSED void *unused)
{
    if (!is_recorded_process())
        return;
    __cxa_finalize(NULL);
    /* The flush leaves each stream's buffer to be freed with libc's other leftovers. A thread that
     * then closed its stream would lose that buffer, so the list of streams stays locked. */
    if (shim.inspects)
        _IO_list_lock();
    fcloseall(); /* in glibc, this is exit's own flush */
    ending_report(status, true);
}

static void at_quick_exit_last(void)
{
    ending_report(quick_exit_status, true);
}

void ending_register(on_exit_function *unhooked_on_exit)
{
    static atomic_flag registered = ATOMIC_FLAG_INIT; /* picks one thread, and orders nothing */
    /* Before main this is the first handler, so it runs last: after the destructors too. */
    if (following(FOLLOW_RUN) &&
        !atomic_flag_test_and_set_explicit(&registered, memory_order_seq_cst)) {
        unhooked_on_exit(at_exit, NULL);
        at_quick_exit(at_quick_exit_last);
    }
}

static void at_exit_early(UNUSED int status, UNUSED void *unused)
{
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
