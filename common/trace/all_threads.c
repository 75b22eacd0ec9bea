/* The part of tracer.h that stops and releases all threads together, in a safe order. */

#include "common/base/signal_set.h"
#include "common/trace/calls.h"
#include "common/trace/follow.h"
#include "common/wire/thread_files.h"

static const tracer *seizing;

/* An exec waits for the tracer to collect the threads that it has ended, and meanwhile holds a lock
 * that PTRACE_SEIZE waits for. So this handler of SIGCHLD collects them. */
static void collect_ended(UNUSED int number)
{
    int saved_errno = errno;
    for (size_t i = 0; i < seizing->threads.count; i++) {
        pid_t tid = seizing->threads.items[i].tid;
        siginfo_t report = {0};
        waitid(P_PID, (id_t)tid, &report, WEXITED | WNOHANG | WNOWAIT | __WALL);
        if (report.si_pid != 0 && report.si_code != CLD_TRAPPED)
            waitpid(tid, NULL, WNOHANG | __WALL);
    }
    errno = saved_errno;
}

static long seize_despite_exec(pid_t tid)
{
    sigset_t reports = SIGNAL_SET(SIGCHLD);
    sigprocmask(SIG_UNBLOCK, &reports, NULL);
    long result = ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD);
    sigprocmask(SIG_BLOCK, &reports, NULL);
    return result;
}

static try_result seize(tracer *self, pid_t tid, const thread_call *seen, error *failure)
{
    if (seize_despite_exec(tid) == 0) {
        traced_thread *added = ARRAY_PUSH(self->threads);
        *added = (traced_thread){.tid = tid, .call.number = seen->number};
        memcpy(added->call.arguments, seen->arguments, sizeof seen->arguments);
        return TRY_DONE;
    }
    int cause = errno;
    long other = proc_status_number(tid, "TracerPid:");
    /* A thread that is ending has no memory left. */
    if (cause == ESRCH || proc_status_number(tid, "VmSize:") <= 0)
        return TRY_DONE;
    if (other > 0)
        return TRY_ENDS(TRY_FAILED, failure,
                        "it is being traced by process %ld; detach that tracer first", other);
    return TRY_ENDS(TRY_FAILED, failure,
                    "ptrace is denied (%s), by a security module or by a seccomp filter on "
                    "heapprof; attach as root, from outside any container",
                    strerror(cause));
}

static try_result await_all(tracer *self, error *failure)
{
    uint64_t deadline_ns = system_now_ns() + self->patience_ns;
    FOR_EACH (traced_thread, thread, self->threads) {
        if (!tracer_wait(self, thread, deadline_ns) &&
            proc_status_number(thread->tid, "VmSize:") <= 0)
            thread->status = THREAD_GONE;
        if (thread->status == THREAD_RUNNING)
            return TRY_ENDS(TRY_LATER, failure, "its thread %d does not stop", thread->tid);
    }
    return TRY_DONE;
}

/* Whether the kernel prefers this thread for signals: the first thread gets those sent to the
 * process, and a child's parent gets its SIGCHLD. */
static bool is_aimed_at(const tracer *self, pid_t tid)
{
    return tid == self->pid || proc_has_children(tid);
}

/* The threads that are not traced yet, with those that signals are aimed at last. */
static void list_untraced(const tracer *self, id_list *out)
{
    SCOPED id_list all = {0}, last = {0};
    proc_list_threads(self->pid, &all);
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i] == self->spared || tracer_find(self, all.items[i]) != NULL)
            continue;
        id_list *list = is_aimed_at(self, all.items[i]) ? &last : out;
        *ARRAY_PUSH(*list) = all.items[i];
    }
    for (size_t i = 0; i < last.count; i++)
        *ARRAY_PUSH(*out) = last.items[i];
}

/* A stop cuts writev, sendmsg and sendfile short, and only a tracer that `stays` can finish them.
 * Any other tracer tries again later. */
static try_result check_transfer(const tracer *self, pid_t tid, long number, error *failure)
{
    if (self->stays || number == SYS_recvmsg || !calls_is_intricate_transfer(number))
        return TRY_DONE;
    return TRY_ENDS(
        TRY_LATER, failure,
        "its thread %d waits in writev, sendmsg or sendfile, which a stop would cut short", tid);
}

static try_result seize_untraced(tracer *self, error *failure)
{
    SCOPED id_list tids = {0};
    try_result result = TRY_DONE;
    list_untraced(self, &tids);
    SCOPED thread_call *calls = memory_allocate(tids.count, sizeof *calls);
    for (size_t i = 0; i < tids.count && result == TRY_DONE; i++) {
        calls[i] = thread_read_call(self->pid, tids.items[i]);
        result = check_transfer(self, tids.items[i], calls[i].number, failure);
    }
    for (size_t i = 0; i < tids.count && result == TRY_DONE; i++)
        result = seize(self, tids.items[i], &calls[i], failure);
    return result;
}

/* The kernel queues even an ignored signal if it is aimed at a traced thread. If that thread is
 * stopped, it wakes another, whose epoll_wait then fails unless it is traced too. So all are seized
 * before any is stopped, and those that signals are aimed at are seized and stopped last, and
 * released first. Nothing slow comes between a seize and its stop: a thread that such a signal
 * wakes meanwhile fails unseen if another thread takes the signal first. */
try_result tracer_stop_all(tracer *self, error *failure)
{
    sigset_t reports = SIGNAL_SET(SIGCHLD);
    sigprocmask(SIG_BLOCK, &reports, NULL);
    seizing = self;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = collect_ended, .sa_flags = SA_RESTART},
              NULL);
    ARRAY_KEEP(self->threads, item->status != THREAD_GONE);
    self->job_stopped = false;
    try_result result = TRY_DONE;
    /* A thread may have started another just before it stopped. */
    for (size_t stopped = 0; result == TRY_DONE; stopped = self->threads.count) {
        result = seize_untraced(self, failure);
        if (stopped == self->threads.count)
            break;
        for (size_t i = stopped; i < self->threads.count; i++) {
            self->threads.items[i].watching_syscalls = false;
            if (self->threads.items[i].status == THREAD_RUNNING)
                ptrace(PTRACE_INTERRUPT, self->threads.items[i].tid, 0, 0);
        }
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
    if (thread->call.result != -EINTR)
        thread->followed.deadline_ns = 0;
    if (thread->status == THREAD_AT_SYSCALL)
        tracer_hide_interruption(thread);
    tracer_halt(self, thread, UINT64_MAX);
}

static bool leave_transfer_to_stubs(const tracer *self, traced_thread *thread)
{
    return !self->stays && thread->is_cut_short &&
           !calls_is_intricate_transfer(thread->call.number) &&
           tracer_write(self, self->stubs, cpu_stubs, sizeof cpu_stubs) &&
           cpu_continue_transfer(thread->tid, self->memory, &thread->registers, &thread->call,
                                 self->stubs,
                                 range_holds(self->libc, cpu_pc(&thread->registers))) &&
           tracer_write_registers(thread);
}

static void release(tracer *self, traced_thread *thread)
{
    tracer_wait(self, thread, 0);
    if (thread->status != THREAD_STOPPED)
        return;
    if (!leave_transfer_to_stubs(self, thread) && !thread->is_job_stopped &&
        follow_begin(thread, self->memory)) {
        tracer_write_registers(thread);
        tracer_run_to_syscall(thread);
        return;
    }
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
    SCOPED int *turns = memory_allocate(self->threads.count, sizeof *turns);
    for (size_t i = 0; i < self->threads.count; i++)
        turns[i] = release_turn(self, &self->threads.items[i]);
    FOR_EACH (traced_thread, thread, self->threads) {
        if (thread->status == THREAD_STOPPED && thread->stepped_back && thread != kept)
            leave_restart_to_kernel(self, thread);
    }
    for (int turn = 0; turn < TURNS; turn++)
        for (size_t i = 0; i < self->threads.count; i++)
            if (turns[i] == turn && &self->threads.items[i] != kept)
                release(self, &self->threads.items[i]);
}

/* The request to stop may have cut its call short already, while it still waits for a core. */
static bool is_about_to_stop(const traced_thread *thread)
{
    int64_t state = proc_stat(thread->tid, STAT_STATE);
    return state == 'R' || state == 'S' || state == 't';
}

bool tracer_tend(tracer *self, uint64_t *timeout_ns)
{
    bool is_needed = false;
    tracer_collect(self);
    ARRAY_KEEP(self->threads, item->status != THREAD_GONE);
    tracer_release(self, NULL);
    FOR_EACH (const traced_thread, thread, self->threads) {
        uint64_t left_ns = number_less(thread->followed.deadline_ns, system_now_ns());
        bool is_wait = thread->followed.deadline_ns != 0;
        if (thread->status == THREAD_GONE)
            continue;
        if (is_wait && left_ns > 0)
            *timeout_ns = number_min(*timeout_ns, left_ns);
        /* A thread that loses its tracer at the entry of a wait is woken as if by a signal. */
        if (!is_wait || left_ns == 0 || !thread->followed.has_entered)
            is_needed |= thread->followed.is_active || is_about_to_stop(thread);
        if (is_wait && left_ns == 0)
            ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    }
    return is_needed;
}
