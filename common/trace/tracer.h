/* Stops and releases the threads of a process, so that they cannot tell: no system call fails or
 * comes back short for it, and every signal arrives. */
#pragma once

#include "common/base/proc.h"
#include "common/trace/cpu.h"
#include "common/wire/inspect.h"

typedef enum {
    THREAD_RUNNING,
    THREAD_STOPPED,    /* where the kernel delivers signals and restarts system calls */
    THREAD_AT_SYSCALL, /* at the entry or the exit of one */
    THREAD_FAULTED,    /* in a call that was made from outside */
    THREAD_GONE,       /* ended, or released */
} thread_phase;

/* See follow.h. */
typedef struct {
    bool is_active, has_entered;
    bool is_settled;         /* the thread's `call` is known, and holds for its next stop */
    cpu_syscall call;        /* the program's own, with its result so far */
    cpu_registers registers; /* for a transfer: those with which that call returned */
    uint64_t deadline_ns;    /* for a wait; 0 otherwise */
    long timed_out;          /* the result of that wait, once its time is up */
} followed_call;

typedef struct {
    pid_t tid;
    thread_phase status;
    cpu_registers registers; /* valid while the thread is stopped */
    cpu_syscall call;        /* likewise */
    bool watching_syscalls, borrowed;
    bool stepped_back; /* the tracer, not the kernel, has rewound it to repeat a system call */
    bool is_cut_short; /* its call has moved only a part of what it would have */
    bool is_job_stopped;
    followed_call followed;
} traced_thread;

typedef struct {
    pid_t pid;
    int memory;     /* /proc/PID/mem. It fails once the process has replaced its program. */
    uint64_t stubs; /* where there is room for cpu_stubs */
    address_range libc;
    /* Whether the caller will call tracer_tend for as long as it takes. If not, a transfer is
     * finished by the stubs where they can, and a timeout starts again. */
    bool stays;
    pid_t spared;         /* a thread that is not to be stopped, or 0 */
    uint64_t patience_ns; /* with a thread that is slow to stop, such as one in vfork */
    bool job_stopped;     /* a thread was found stopped by a signal */
    bool awaits_child;    /* the next process that reports joins `threads`, which has room */
    ARRAY(traced_thread) threads;
} tracer;

typedef enum { TRY_DONE, TRY_LATER, TRY_FAILED } try_result;

/* Sets an error as error_set does, and gives `result`. */
#define TRY_ENDS(result, ...) (error_set(__VA_ARGS__), result)

/* Stops every thread. Whatever the result, call tracer_release afterwards. */
try_result tracer_stop_all(tracer *self, error *failure);

/* Adds the stopped threads to a window. With `foreign_pids`, by the ids that the process uses. */
void tracer_describe(const tracer *self, bool foreign_pids, wire_window *window);

/* Lets all threads go but `kept`, which may be NULL. One that has yet to stop stays on the list,
 * and so does one whose system call is followed. */
void tracer_release(tracer *self, const traced_thread *kept);

/* Looks after those that have stayed, and lowers `*timeout_ns` to when that is next due.
 * Returns whether the end of the tracer would harm one, as in the middle of a transfer. */
bool tracer_tend(tracer *self, uint64_t *timeout_ns);

/* Takes the reports of all threads, so that the process can end. Returns whether any is left. */
bool tracer_collect(tracer *self);

/* The kernel announces a report with SIGCHLD, which tracer_stop_all blocks. Waits for one, and
 * returns whether it came. */
bool tracer_await_report(uint64_t timeout_ns);

/* Lets a thread run to the next entry or exit of a system call. */
void tracer_run_to_syscall(traced_thread *thread);

/* Waits until a running thread stops or ends. Returns false if the time, on the clock of
 * system_now_ns, is up first. */
bool tracer_wait(tracer *self, traced_thread *thread, uint64_t deadline_ns);

/* Brings a thread that runs, or is at a system call, to THREAD_STOPPED. */
bool tracer_halt(tracer *self, traced_thread *thread, uint64_t deadline_ns);

/* Call before borrowing a stopped thread, or a sleep that it is in could start afresh. Returns
 * false if the thread has moved on meanwhile. */
bool tracer_reveal_deadline(tracer *self, traced_thread *thread);

/* A stop makes epoll_wait, sigtimedwait and calls on sockets with a timeout fail with EINTR. They
 * are restarted instead, unless a signal handler really runs. */
void tracer_hide_interruption(traced_thread *thread);

/* Returns NULL unless the thread is traced. */
traced_thread *tracer_find(const tracer *self, pid_t tid);

bool tracer_write_registers(const traced_thread *thread);
bool tracer_read(const tracer *self, uint64_t address, void *out, size_t size_bytes);
bool tracer_write(const tracer *self, uint64_t address, const void *bytes, size_t size_bytes);

/* Whether the thread will enter again the system call that the stop has interrupted. */
bool tracer_is_restarting(const traced_thread *thread);

/* Whether the stop has woken the thread from a system call in which it slept. */
bool tracer_was_asleep(const traced_thread *thread);
