#include "common/wire/filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#include "common/wire/thread_files.h"

/* clang-format off */
#define SPEAKING(X) X(rt_sigprocmask) X(rt_sigpending) X(write) X(rt_sigtimedwait)
#define RECORDING(X)                                                                               \
    X(openat) X(read) X(pread64) X(close) X(fstat) X(readlinkat) X(getcwd) X(mmap) X(munmap)       \
    X(mprotect) X(madvise) X(shmget) X(shmat) X(shmctl) X(shmdt) X(futex) X(getpid) X(getppid)     \
    X(gettid) X(geteuid) X(getegid) X(getrusage) X(tgkill) X(prctl) X(rt_sigprocmask)              \
    X(clock_gettime) X(fcntl) X(rt_sigaction)
#define EXITING(X) X(getdents64)
#define STARTING(X) X(close_range) X(execve) X(getrandom) X(prlimit64) X(setsid) X(wait4)
/* Those of dlopen, of the allocator beneath it, and of a thread that has been stopped. */
#define ATTACHING(X)                                                                               \
    X(newfstatat) X(memfd_create) X(brk) X(prlimit64) X(rt_sigreturn) X(restart_syscall)
#define INSPECTING(X)                                                                              \
    X(clone) X(wait4) X(exit) X(setsid) X(close_range) X(getdents64) X(ioctl)                      \
    X(restart_syscall) X(recvfrom) X(sendto) X(rt_sigreturn)                                       \
    X(rt_tgsigqueueinfo) X(kill) X(write)

static const struct {
    long number;
    const char *name;
    unsigned purpose;
} calls[] = {
#define SPEAK(name) {SYS_##name, #name, CALLS_TO_SPEAK},
#define RECORD(name) {SYS_##name, #name, CALLS_TO_RECORD},
#define EXIT(name) {SYS_##name, #name, CALLS_TO_EXIT},
#define START(name) {SYS_##name, #name, CALLS_TO_START},
#define ATTACH(name) {SYS_##name, #name, CALLS_TO_ATTACH},
#define INSPECT(name) {SYS_##name, #name, CALLS_TO_INSPECT},
    SPEAKING(SPEAK) RECORDING(RECORD) EXITING(EXIT) STARTING(START) ATTACHING(ATTACH)
    INSPECTING(INSPECT)
#ifdef SYS_readlink
    RECORD(readlink)
#endif
};
/* clang-format on */

enum { CALL_COUNT = sizeof calls / sizeof *calls, MAX_NESTED_TESTS = 256 };

/* The accumulator of a filter, whose value is not known once it has loaded an argument. */
typedef struct {
    bool known;
    uint32_t value;
} accumulator;

typedef struct {
    const struct sock_fprog *filter;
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
        return (accumulator){true, ARCH_AUDIT};
    return (accumulator){offset == offsetof(struct seccomp_data, nr), run->number};
}

static bool allows_from(filter_run *run, size_t at, accumulator held, unsigned depth)
{
    for (; at < run->filter->len && run->steps_left > 0; at++, run->steps_left--) {
        struct sock_filter step = run->filter->filter[at];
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
        else if (is_test && depth < MAX_NESTED_TESTS &&
                 allows_from(run, at + 1 + step.jt, held, depth + 1))
            at += step.jf;
        else
            return false;
    }
    return false;
}

bool filter_allows(const struct sock_fprog *filter, long number, bool may_fail)
{
    filter_run run = {filter, (uint32_t)number, may_fail, (size_t)16 * BPF_MAXINSNS};
    return allows_from(&run, 0, (accumulator){0}, 0);
}

const char *filter_find_forbidden(const struct sock_fprog *filter, unsigned purposes, bool may_fail)
{
    for (size_t i = 0; i < CALL_COUNT; i++)
        if (calls[i].purpose & purposes && !filter_allows(filter, calls[i].number, may_fail))
            return calls[i].name;
    return NULL;
}

/* With -1 as its first argument, each call fails or is harmless, but for three that cannot be
 * tried. `trying` is shared with the parent. */
static _Noreturn void try_calls(unsigned purposes, const char *volatile *trying)
{
    *trying = "prctl";
    if (purposes != CALLS_TO_SPEAK) /* speaking must work where prctl is the fatal call */
        SYSCALL(prctl, PR_SET_DUMPABLE, 0);
    for (size_t i = 0; i < CALL_COUNT; i++) {
        long number = calls[i].number;
        *trying = calls[i].name;
        if (calls[i].purpose & purposes && number != SYS_clone && number != SYS_exit &&
            number != SYS_rt_sigreturn)
            arch_syscall(number, -1, 0, 0, 0, 0, 0);
    }
    *trying = NULL;
    for (;;)
        SYSCALL(exit_group, 0);
}

const char *filter_find_fatal(unsigned purposes)
{
    if (thread_parse_status("/proc/thread-self/status").is_unfiltered)
        return NULL;
    const char *fatal = NULL;
    long page = SYSCALL(mmap, NULL, sizeof fatal, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page < 0)
        return NULL;
    /* With no exit signal, the child is hidden from the program's wait. */
    long child = SYSCALL(clone, 0);
    if (child == 0)
        try_calls(purposes, (const char **)page);
    while (child > 0 && SYSCALL(wait4, child, NULL, __WALL) == -EINTR)
        continue;
    fatal = *(const char *volatile *)page;
    system_unmap((void *)page, sizeof fatal);
    return fatal;
}
