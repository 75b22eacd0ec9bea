#include "common/trace/tracer.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/trace/calls.h"
#include "common/wire/system.h"

/* How long the others are held up for a thread that is slow to stop, such as one in vfork. */
#define STOP_PATIENCE_NS ((uint64_t)500000000)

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
    cpu_syscall call = thread->call;
    return call.number >= 0 && call.result >= RESTART_WITH_BLOCK && call.result <= RESTART_FIRST;
}

bool tracer_was_asleep(const traced_thread *thread)
{
    return tracer_is_restarting(thread) || thread->is_cut_short;
}

/* A stop makes epoll_wait, sigtimedwait and calls on sockets with a timeout fail with EINTR. They
 * are restarted instead, unless a signal handler really runs. */
static void hide_interruption(traced_thread *thread)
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
    /* Any other stop has used up an earlier request to stop. */
    if (!thread->watching_syscalls)
        ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    ptrace(thread->watching_syscalls ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, 0,
           (long)signal_number);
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

static void take_report(tracer *self, traced_thread *thread, int status)
{
    struct iovec area = {&thread->registers, sizeof thread->registers};
    int number = WSTOPSIG(status);
    if (!WIFSTOPPED(status) || ptrace(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, &area) != 0) {
        thread->status = THREAD_GONE;
    } else if (number == SYSCALL_STOP) {
        thread->status = THREAD_AT_SYSCALL;
        thread->call = cpu_find_syscall(thread->tid, self->memory, &thread->registers, true);
    } else if (status >> 16 == PTRACE_EVENT_STOP) {
        thread->status = THREAD_STOPPED;
        thread->call = cpu_find_syscall(thread->tid, self->memory, &thread->registers, false);
        thread->is_cut_short =
            calls_find_rest(thread->tid, self->memory, &thread->call, &(cpu_syscall){0});
        self->job_stopped |= number != SIGTRAP;
        hide_interruption(thread);
    } else if (thread->borrowed && is_fault(thread->tid, number)) {
        thread->status = THREAD_FAULTED;
    } else {
        resume(thread, number);
    }
}

/* The first thread's end is reported only after those of all others have been collected. */
static void collect_others(tracer *self, const traced_thread *awaited)
{
    int status;
    for (size_t i = 0; i < self->threads.count; i++) {
        traced_thread *other = &self->threads.items[i];
        if (other != awaited && other->status != THREAD_GONE &&
            waitpid(other->tid, &status, __WALL | WNOHANG) > 0)
            take_report(self, other, status);
    }
}

bool tracer_wait(tracer *self, traced_thread *thread, uint64_t deadline_ns)
{
    sigset_t reports;
    sigemptyset(&reports);
    sigaddset(&reports, SIGCHLD);
    sigprocmask(SIG_BLOCK, &reports, NULL);
    while (thread->status == THREAD_RUNNING) {
        int status;
        pid_t found = waitpid(thread->tid, &status, __WALL | WNOHANG);
        if (found > 0)
            take_report(self, thread, status);
        else if (found < 0)
            thread->status = THREAD_GONE;
        else if (system_now_ns() >= deadline_ns)
            return false;
        else if (sigtimedwait(&reports, NULL, &(struct timespec){0, WAIT_SLICE_NS}) < 0)
            collect_others(self, thread);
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
    tracer_wait(self, thread, system_now_ns() + STOP_PATIENCE_NS);
    return tracer_halt(self, thread, UINT64_MAX) && cpu_pc(&thread->registers) == pc &&
           cpu_sp(&thread->registers) == sp;
}

static bool is_traced(const tracer *self, pid_t tid)
{
    for (size_t i = 0; i < self->threads.count; i++)
        if (self->threads.items[i].tid == tid && self->threads.items[i].status != THREAD_GONE)
            return true;
    return false;
}

static try_result seize(tracer *self, pid_t tid, error *failure)
{
    if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) == 0) {
        *ARRAY_PUSH(self->threads) = (traced_thread){.tid = tid};
        return TRY_DONE;
    }
    int cause = errno;
    long other = proc_status_number(tid, "TracerPid:");
    /* A thread that is ending has no memory left. */
    if (cause == ESRCH || proc_status_number(tid, "VmSize:") <= 0)
        return TRY_DONE;
    if (other > 0)
        error_set(failure, "it is being traced by process %ld; detach that tracer first", other);
    else
        error_set(failure,
                  "ptrace is denied (%s), by a security module or by a seccomp filter on "
                  "heapprof; attach as root, from outside any container",
                  strerror(cause));
    return TRY_FAILED;
}

static try_result await_all(tracer *self, error *failure)
{
    uint64_t deadline_ns = system_now_ns() + STOP_PATIENCE_NS;
    for (size_t i = 0; i < self->threads.count; i++) {
        traced_thread *thread = &self->threads.items[i];
        if (!tracer_wait(self, thread, deadline_ns) &&
            proc_status_number(thread->tid, "VmSize:") <= 0)
            thread->status = THREAD_GONE;
        if (thread->status == THREAD_RUNNING) {
            error_set(failure, "its thread %d does not stop", thread->tid);
            return TRY_LATER;
        }
    }
    return TRY_DONE;
}

/* A signal for the process is aimed at its first thread, and SIGCHLD at the child's parent. */
static bool is_aimed_at(const tracer *self, pid_t tid)
{
    return tid == self->pid || proc_has_children(tid);
}

/* The threads that are not traced yet, with those that signals are aimed at last. */
static void list_untraced(const tracer *self, id_list *out)
{
    id_list all = {0}, last = {0};
    proc_list_threads(self->pid, &all);
    for (size_t i = 0; i < all.count; i++) {
        if (is_traced(self, all.items[i]))
            continue;
        id_list *list = is_aimed_at(self, all.items[i]) ? &last : out;
        *ARRAY_PUSH(*list) = all.items[i];
    }
    for (size_t i = 0; i < last.count; i++)
        *ARRAY_PUSH(*out) = last.items[i];
    ARRAY_FREE(all);
    ARRAY_FREE(last);
}

/* A stop would make these calls return short, and release() cannot complete them. */
static try_result check_transfers(const id_list *tids, error *failure)
{
    for (size_t i = 0; i < tids->count; i++) {
        long number = proc_number(proc_path(tids->items[i], "syscall").text, "");
        if (number != SYS_recvmsg && calls_is_intricate_transfer(number)) {
            error_set(failure,
                      "its thread %d waits in writev, sendmsg or sendfile, which a stop would cut "
                      "short",
                      tids->items[i]);
            return TRY_LATER;
        }
    }
    return TRY_DONE;
}

/* The kernel queues even an ignored signal if it is aimed at a traced thread. If that thread is
 * stopped, it wakes another, whose epoll_wait then fails unless it is traced too. So all are seized
 * before any is stopped, and those that signals are aimed at are seized and stopped last, and
 * released first. Nothing slow comes between a seize and its stop: a thread that such a signal
 * wakes meanwhile fails unseen if another thread takes the signal first. */
try_result tracer_stop_all(tracer *self, error *failure)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->threads.count; i++)
        if (self->threads.items[i].status != THREAD_GONE)
            self->threads.items[kept++] = self->threads.items[i];
    self->threads.count = kept;
    self->job_stopped = false;
    try_result result = await_all(self, failure);
    /* A thread may have started another just before it stopped. */
    for (size_t known = SIZE_MAX; result == TRY_DONE && known != self->threads.count;) {
        id_list tids = {0};
        known = self->threads.count;
        list_untraced(self, &tids);
        result = check_transfers(&tids, failure);
        for (size_t i = 0; i < tids.count && result == TRY_DONE; i++)
            result = seize(self, tids.items[i], failure);
        for (size_t i = known; i < self->threads.count; i++)
            ptrace(PTRACE_INTERRUPT, self->threads.items[i].tid, 0, 0);
        ARRAY_FREE(tids);
        error slow;
        if (await_all(self, &slow) != TRY_DONE && result == TRY_DONE) {
            *failure = slow;
            result = TRY_LATER;
        }
    }
    return result;
}

/* A signal that comes during the stop must interrupt the call. If its handler ran just before, the
 * program could sleep on and never look at what the handler has noted. So the thread enters the
 * call and is interrupted once more. At a call's exit, the kernel does take a request to restart
 * it. */
static void leave_restart_to_kernel(tracer *self, traced_thread *thread)
{
    uint64_t mask, all = UINT64_MAX;
    if (ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof mask, &mask) != 0 ||
        ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof all, &all) != 0)
        return;
    tracer_run_to_syscall(thread);
    tracer_wait(self, thread, UINT64_MAX);
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof mask, &mask);
    if (thread->status != THREAD_AT_SYSCALL)
        return;
    ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    tracer_run_to_syscall(thread);
    tracer_wait(self, thread, UINT64_MAX);
    if (thread->status == THREAD_AT_SYSCALL)
        hide_interruption(thread);
    tracer_halt(self, thread, UINT64_MAX);
}

static void release(tracer *self, traced_thread *thread)
{
    tracer_wait(self, thread, 0);
    if (thread->status != THREAD_STOPPED)
        return;
    if (thread->is_cut_short && !calls_is_intricate_transfer(thread->call.number) &&
        tracer_write(self, self->stubs, cpu_stubs, sizeof cpu_stubs) &&
        cpu_continue_transfer(thread->tid, self->memory, &thread->registers, &thread->call,
                              self->stubs, range_holds(self->libc, cpu_pc(&thread->registers))))
        tracer_write_registers(thread);
    ptrace(PTRACE_DETACH, thread->tid, 0, 0);
    thread->status = THREAD_GONE;
}

static int release_turn(const tracer *self, const traced_thread *thread)
{
    bool gets_signals = is_aimed_at(self, thread->tid);
    bool could_fail = thread->call.result == RESTART_UNLESS_HANDLED || thread->is_cut_short;
    return (gets_signals ? 0 : 2) + could_fail;
}

void tracer_release(tracer *self, const traced_thread *kept)
{
    enum { TURNS = 4 };
    int *turns = memory_allocate(self->threads.count, sizeof *turns);
    for (size_t i = 0; i < self->threads.count; i++)
        turns[i] = release_turn(self, &self->threads.items[i]);
    for (size_t i = 0; i < self->threads.count; i++) {
        traced_thread *thread = &self->threads.items[i];
        if (thread->status == THREAD_STOPPED && thread->stepped_back && thread != kept)
            leave_restart_to_kernel(self, thread);
    }
    for (int turn = 0; turn < TURNS; turn++)
        for (size_t i = 0; i < self->threads.count; i++)
            if (turns[i] == turn && &self->threads.items[i] != kept)
                release(self, &self->threads.items[i]);
    free(turns);
}
