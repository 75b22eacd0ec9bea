#include "launcher/attach/seccomp.h"

#include <linux/seccomp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WAY_OUT "; start it under heapprof instead, or without the filter"

/* What dlopen, the allocator beneath it and the shim may call. */
/* clang-format off */
#define NEEDED_CALLS(X)                                                                            \
    X(openat) X(read) X(pread64) X(close) X(fstat) X(newfstatat) X(readlinkat) X(getcwd)           \
    X(memfd_create) X(mmap) X(munmap) X(mprotect) X(madvise) X(brk) X(shmget) X(shmat) X(shmctl)   \
    X(shmdt) X(futex) X(getpid) X(getppid) X(gettid) X(geteuid) X(getegid) X(tgkill) X(prctl)      \
    X(rt_sigprocmask) X(rt_sigreturn) X(restart_syscall) X(clock_gettime) X(prlimit64) X(fcntl)   \
    X(getrusage)

/* What an inspection may call too. It copes with an error from each. */
#define INSPECTING_CALLS(X)                                                                        \
    X(clone) X(wait4) X(exit) X(setsid) X(close_range) X(getdents64) X(mincore) X(getsockopt)      \
    X(rt_sigaction) X(rt_tgsigqueueinfo)
/* clang-format on */

/* The accumulator of a filter, whose value is not known once it has loaded an argument. */
typedef struct {
    bool known;
    uint32_t value;
} accumulator;

typedef struct {
    const struct sock_filter *code;
    size_t length;
    uint32_t number;
    bool may_fail;
    size_t steps_left;
} filter_run;

static bool holds(uint16_t test, uint32_t value, uint32_t operand)
{
    return test == BPF_JEQ   ? value == operand
           : test == BPF_JGT ? value > operand
           : test == BPF_JGE ? value >= operand
                             : (value & operand) != 0;
}

static accumulator load(const filter_run *run, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, arch))
        return (accumulator){true, cpu_audit_architecture};
    return (accumulator){offset == offsetof(struct seccomp_data, nr), run->number};
}

static bool allows_from(filter_run *run, size_t at, accumulator held)
{
    for (; at < run->length && run->steps_left > 0; at++, run->steps_left--) {
        struct sock_filter step = run->code[at];
        uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
        bool is_test = step.code == (BPF_JMP | BPF_JEQ) || step.code == (BPF_JMP | BPF_JGT) ||
                       step.code == (BPF_JMP | BPF_JGE) || step.code == (BPF_JMP | BPF_JSET);
        if (step.code == (BPF_RET | BPF_K))
            return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
                   (action == SECCOMP_RET_ERRNO && run->may_fail);
        if (step.code == (BPF_LD | BPF_W | BPF_ABS))
            held = load(run, step.k);
        else if (step.code == (BPF_ALU | BPF_AND | BPF_K))
            held.value &= step.k;
        else if (step.code == (BPF_JMP | BPF_JA))
            at += step.k;
        else if (is_test && held.known)
            at += holds(BPF_OP(step.code), held.value, step.k) ? step.jt : step.jf;
        else if (is_test && allows_from(run, at + 1 + step.jt, held))
            at += step.jf;
        else
            return false;
    }
    return false;
}

bool seccomp_filter_allows(const struct sock_filter *code, size_t length, long number,
                           bool may_fail)
{
    filter_run run = {code, length, (uint32_t)number, may_fail, (size_t)16 * BPF_MAXINSNS};
    return allows_from(&run, 0, (accumulator){0});
}

static bool check_filters(pid_t tid, bool inspects, error *obstacle)
{
    static const struct {
        long number;
        const char *name;
        bool inspecting;
    } needed[] = {
#define NEEDED(name) {SYS_##name, #name, false},
#define INSPECTING(name) {SYS_##name, #name, true},
        NEEDED_CALLS(NEEDED) INSPECTING_CALLS(INSPECTING)
#ifdef SYS_readlink
            NEEDED(readlink)
#endif
    };
    static struct sock_filter code[BPF_MAXINSNS];
    long index = 0;
    for (long length; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, code)) > 0; index++)
        for (size_t i = 0; i < COUNT_OF(needed); i++)
            if ((inspects || !needed[i].inspecting) &&
                !seccomp_filter_allows(code, (size_t)length, needed[i].number,
                                       needed[i].inspecting))
                return error_set(obstacle, "its seccomp filter forbids %s, which profiling needs%s",
                                 needed[i].name, WAY_OUT);
    return index > 0 ||
           error_set(obstacle, "it has a seccomp filter, which could kill it for the profiler's "
                               "calls, and which only root outside a container can check" WAY_OUT);
}

bool seccomp_permits_shim(const tracer *process, bool inspects, error *obstacle)
{
    long own_filters = proc_status_number(getpid(), "Seccomp_filters:");
    for (size_t i = 0; i < process->threads.count; i++) {
        pid_t tid = process->threads.items[i].tid;
        if (process->threads.items[i].status != THREAD_STOPPED ||
            proc_status_number(tid, "Seccomp:") == SECCOMP_MODE_DISABLED)
            continue;
        /* In one container both have the same filters, under which the recorder has started. */
        if (own_filters > 0 && own_filters == proc_status_number(tid, "Seccomp_filters:"))
            continue;
        if (!check_filters(tid, inspects, obstacle))
            return false;
    }
    return true;
}
