#include "common/trace/tracer.h"

#include "common/base/clock.h"
#include "common/base/signal_set.h"
#include "common/trace/calls.h"
#include "common/trace/follow.h"

enum { SYSCALL_STOP = SIGTRAP | 0x80, WAIT_SLICE_NS = 1000000 };

bool tracer_read(const tracer *self, uint64_t address, void *out, size_t size_bytes)
{
    return pread(self->memory, out, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

bool tracer_write(const tracer *self, uint64_t address, const void *bytes, size_t size_bytes)
{
    return pwrite(self->memory, bytes, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

bool tracer_write_registers(const traced_thread *thread)
{
    struct iovec area = {(void *)&thread->registers, sizeof thread->registers};
    return ptrace(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS, &area) == 0;
}

bool tracer_is_restarting(const traced_thread *thread)
{
    return thread->call.number >= 0 && cpu_result_restarts(thread->call.result);
}

bool tracer_was_asleep(const traced_thread *thread)
{
    return tracer_is_restarting(thread) || thread->is_cut_short;
}

void tracer_hide_interruption(traced_thread *thread)
{
    cpu_syscall call = thread->call;
    if (calls_was_interrupted(&call)) {
        cpu_restart_syscall(&thread->registers, &call, thread->status == THREAD_AT_SYSCALL);
        thread->call.result = RESTART_UNLESS_HANDLED;
        thread->stepped_back = !cpu_kernel_restarts_on_request;
        tracer_write_registers(thread);
    }
}

static void resume(traced_thread *thread, int signal_number)
{
    /* A pending PTRACE_INTERRUPT is used up by a stop of any kind, so it is sent again. */
    if (!thread->watching_syscalls)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    ptrace(thread->watching_syscalls || thread->followed.is_active ? PTRACE_SYSCALL : PTRACE_CONT,
           thread->tid, 0, (long)signal_number);
    thread->status = THREAD_RUNNING;
    thread->stepped_back = thread->is_cut_short = false;
}

void tracer_run_to_syscall(traced_thread *thread)
{
    thread->watching_syscalls = true;
    resume(thread, 0);
}

static bool is_fault(pid_t tid, int number)
{
    siginfo_t details;
    return (number == SIGSEGV || number == SIGBUS || number == SIGILL) &&
           ptrace(PTRACE_GETSIGINFO, tid, 0, &details) == 0 && details.si_code > 0;
}

static void take_stop(tracer *self, traced_thread *thread, bool is_job_stop)
{
    thread->status = THREAD_STOPPED;
    thread->is_job_stopped = is_job_stop;
    self->job_stopped |= is_job_stop;
    if (!thread->followed.is_settled)
        thread->call =
            cpu_find_syscall(thread->tid, self->memory, &thread->registers, &thread->call);
    thread->followed.is_settled = false;
    thread->is_cut_short =
        calls_find_rest(thread->tid, self->memory, &thread->call, &(cpu_syscall){0});
    if (self->stays && calls_was_interrupted(&thread->call))
        follow_note_deadline(thread, self->memory);
    tracer_hide_interruption(thread);
}

static void take_report(tracer *self, traced_thread *thread, int status)
{
    struct iovec area = {&thread->registers, sizeof thread->registers};
    int number = WSTOPSIG(status);
    bool was_followed = thread->followed.is_active;
    if (!WIFSTOPPED(status) || ptrace(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, &area) != 0) {
        thread->status = THREAD_GONE;
        return;
    }
    if (was_followed && number == SYSCALL_STOP && !thread->followed.has_entered) {
        thread->followed.has_entered = true;
        resume(thread, 0);
        return;
    }
    if (was_followed) {
        follow_settle(thread, self->memory);
        tracer_write_registers(thread);
        thread->watching_syscalls = false;
    }
    if (number == SYSCALL_STOP && was_followed) {
        resume(thread, 0);
    } else if (number == SYSCALL_STOP) {
        thread->status = THREAD_AT_SYSCALL;
        thread->call = cpu_find_syscall(thread->tid, self->memory, &thread->registers, NULL);
    } else if (status >> 16 == PTRACE_EVENT_STOP) {
        take_stop(self, thread, number != SIGTRAP);
    } else if (thread->borrowed && is_fault(thread->tid, number)) {
        thread->status = THREAD_FAULTED;
    } else {
        follow_note_signal(thread, number);
        resume(thread, number);
    }
}

traced_thread *tracer_find(const tracer *self, pid_t tid)
{
    return ARRAY_FIND(self->threads, item->tid == tid && item->status != THREAD_GONE);
}

bool tracer_collect(tracer *self)
{
    int status;
    pid_t tid;
    while ((tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0) {
        traced_thread *thread = tracer_find(self, tid);
        if (thread == NULL && self->awaits_child) {
            *(thread = ARRAY_PUSH(self->threads)) = (traced_thread){.tid = tid};
            self->awaits_child = false;
        }
        if (thread != NULL)
            take_report(self, thread, status);
        else /* an exec has given this thread the id of the first one */
            ptrace(PTRACE_DETACH, tid, 0, status >> 16 == 0 ? (long)(WSTOPSIG(status)) : 0);
    }
    return tid == 0;
}

bool tracer_await_report(uint64_t timeout_ns)
{
    sigset_t reports = SIGNAL_SET(SIGCHLD);
    struct timespec timeout = clock_timespec(timeout_ns);
    return sigtimedwait(&reports, NULL, &timeout) > 0;
}

bool tracer_wait(tracer *self, traced_thread *thread, uint64_t deadline_ns)
{
    while (thread->status == THREAD_RUNNING) {
        int status;
        pid_t found = waitpid(thread->tid, &status, __WALL | WNOHANG);
        if (found > 0)
            take_report(self, thread, status);
        else if (found < 0)
            thread->status = THREAD_GONE;
        else if (system_now_ns() >= deadline_ns)
            return false;
        else if (!tracer_await_report(WAIT_SLICE_NS))
            tracer_collect(self); /* the first thread's end is reported only after all others' */
    }
    return true;
}

bool tracer_halt(tracer *self, traced_thread *thread, uint64_t deadline_ns)
{
    thread->watching_syscalls = false;
    if (thread->status == THREAD_RUNNING)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    while (tracer_wait(self, thread, deadline_ns) && thread->status == THREAD_AT_SYSCALL)
        resume(thread, 0);
    return thread->status == THREAD_STOPPED;
}

bool tracer_reveal_deadline(tracer *self, traced_thread *thread)
{
    if (cpu_kernel_restarts_on_request || !tracer_is_restarting(thread) ||
        !calls_keeps_deadline(&thread->call))
        return true;
    uint64_t pc = cpu_pc(&thread->registers), sp = cpu_sp(&thread->registers);
    tracer_run_to_syscall(thread);
    tracer_wait(self, thread, system_now_ns() + self->patience_ns);
    return tracer_halt(self, thread, UINT64_MAX) && cpu_pc(&thread->registers) == pc &&
           cpu_sp(&thread->registers) == sp;
}
