#include "launcher/attach/seccomp.h"

#include <linux/seccomp.h>

#include "common/wire/filter.h"

#define WAY_OUT "; start it under heapprof instead, or without the filter"
#define UNREADABLE                                                                                 \
    "it has a seccomp filter, which could kill it for the profiler's calls, and which only root "  \
    "outside a container can check" WAY_OUT

enum { NEEDED = CALLS_TO_RECORD | CALLS_TO_ATTACH, MAX_ANCESTORS = 1024 };
enum { GET_DISPATCH_CONFIGURATION = 0x4211 }; /* a request to ptrace, which older headers lack */

static int64_t count_filters(int64_t tid)
{
    return proc_status_number((int)tid, "Seccomp_filters:");
}

/* Filters are inherited and only ever added. So equal numbers mean equal filters if both processes
 * descend from one that has that number too. */
static bool has_ancestor_with_our_filters(pid_t pid)
{
    SCOPED id_list ours = {0};
    for (int64_t next = getppid(); next > 0 && ours.count < MAX_ANCESTORS;
         next = proc_stat((int)next, STAT_PARENT))
        *ARRAY_PUSH(ours) = (int)next;
    for (int depth = 0; depth < MAX_ANCESTORS && (pid = (pid_t)proc_stat(pid, STAT_PARENT)) > 0;
         depth++)
        if (ARRAY_FIND(ours, *item == pid))
            return count_filters(pid) == count_filters(getpid());
    return false;
}

/* Whether a thread is known to have no filter, or only the harmless ones. A status with no Seccomp
 * line proves that only if the kernel has no seccomp at all. */
static bool is_shown_harmless(const filter_check *self, pid_t tid)
{
    int64_t mode = proc_status_number(tid, "Seccomp:");
    return mode == SECCOMP_MODE_DISABLED ||
           (mode == PROC_UNKNOWN && prctl(PR_GET_SECCOMP) < 0 && errno == EINVAL) ||
           (mode == SECCOMP_MODE_FILTER && count_filters(tid) == self->harmless_filters);
}

bool seccomp_check_running(filter_check *out, pid_t pid, bool inspects, error *obstacle)
{
    *out = (filter_check){.inspects = inspects};
    int64_t own_filters = count_filters(getpid());
    if (own_filters > 0 && has_ancestor_with_our_filters(pid)) {
        const char *fatal = filter_find_fatal(NEEDED | (inspects ? CALLS_TO_INSPECT : 0));
        if (fatal != NULL)
            return error_set(obstacle,
                             "its seccomp filter forbids %s, which profiling needs" WAY_OUT, fatal);
        out->harmless_filters = own_filters;
    }
    bool may_read = geteuid() == 0 && prctl(PR_GET_SECCOMP) <= 0;
    SCOPED id_list threads = {0};
    proc_list_threads(pid, &threads);
    return may_read ||
           !ARRAY_FIND(threads, !is_shown_harmless(out, *item) && proc_is_alive(*item)) ||
           error_set(obstacle, UNREADABLE);
}

/* Makes an interrupted sleep start afresh. Otherwise it would resume through restart_syscall, which
 * the thread's filter may forbid. */
static void avoid_restart_syscall(traced_thread *thread)
{
    if (cpu_kernel_restarts_on_request && thread->call.result == RESTART_WITH_BLOCK &&
        tracer_is_restarting(thread)) {
        cpu_restart_syscall(&thread->registers, &thread->call, false);
        tracer_write_registers(thread);
    }
}

static bool check_filters(const filter_check *self, traced_thread *thread, error *obstacle)
{
    static struct sock_filter code[BPF_MAXINSNS];
    const char *forbidden = NULL;
    bool may_restart = true;
    long index = 0, length;
    for (; (length = SYSCALL(ptrace, PTRACE_SECCOMP_GET_FILTER, thread->tid, index, code)) > 0;
         index++) {
        struct sock_fprog filter = {(unsigned short)length, code};
        may_restart &= filter_allows(&filter, SYS_restart_syscall, false);
        if (forbidden == NULL)
            forbidden = filter_find_forbidden(&filter, NEEDED, false);
        /* An inspection copes with an error from each of its calls. */
        if (forbidden == NULL && self->inspects)
            forbidden = filter_find_forbidden(&filter, CALLS_TO_INSPECT, true);
    }
    bool has_read_all = index > 0 && length == -ENOENT;
    if (!has_read_all || !may_restart)
        avoid_restart_syscall(thread);
    if (forbidden != NULL)
        return error_set(obstacle, "its seccomp filter forbids %s, which profiling needs" WAY_OUT,
                         forbidden);
    return has_read_all || error_set(obstacle, UNREADABLE);
}

/* Refuses a thread that uses syscall user dispatch, as Wine's do. The shim's system calls would go
 * to the program's handler of SIGSYS. */
static bool check_dispatch(pid_t tid, error *obstacle)
{
    struct {
        uint64_t mode, rest[3];
    } dispatch = {0};
    SYSCALL(ptrace, GET_DISPATCH_CONFIGURATION, tid, sizeof dispatch, &dispatch);
    return dispatch.mode == 0 ||
           error_set(obstacle, "it handles its own system calls (syscall user dispatch), so it "
                               "could not make the profiler's");
}

bool seccomp_check_stopped(const filter_check *self, tracer *process, error *obstacle)
{
    bool permitted = true;
    /* The loop goes on after a refusal, since check_filters also keeps each stopped thread from a
     * forbidden restart_syscall. */
    FOR_EACH (traced_thread, thread, process->threads) {
        if (thread->status == THREAD_STOPPED)
            permitted &=
                (is_shown_harmless(self, thread->tid) || check_filters(self, thread, obstacle)) &&
                check_dispatch(thread->tid, obstacle);
    }
    return permitted;
}
