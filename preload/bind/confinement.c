/* Exports the calls by which a program can make itself a place where the shim would do harm. */
#include <linux/seccomp.h>

#include "common/wire/filter.h"
#include "common/wire/spawn.h"
#include "common/wire/thread_files.h"
#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/core/run.h"

/* An unreadable filter is ignored, since the kernel will refuse it. libseccomp passes NULL to test
 * for support. */
static bool is_readable(const struct sock_fprog *filter)
{
    return system_can_read((uintptr_t)filter) && filter->len > 0 && filter->len <= BPF_MAXINSNS &&
           system_can_read((uintptr_t)filter->filter) &&
           system_can_read((uintptr_t)(filter->filter + filter->len - 1));
}

/* Ends the recording while the shim can still do so. `filter` is NULL for the strict mode. */
static void leave_if_fatal(void *filter)
{
    unsigned purposes = CALLS_TO_RECORD | (shim.came_late ? 0 : CALLS_TO_SPEAK | CALLS_TO_EXIT) |
                        (shim.inspects ? CALLS_TO_INSPECT : 0);
    const char *fatal = filter != NULL ? filter_find_forbidden(filter, purposes, true) : "futex";
    if (fatal == NULL)
        return;
    char text[128];
    run_give_up(PRINT_IN(text, "the program's seccomp filter would kill it for %s", fatal));
    run_address_revoke(shim_environment());
}

static void before_filter(bool is_strict, struct sock_fprog *filter)
{
    if (following(FOLLOW_RUN) && (is_strict || is_readable(filter)))
        shim_guarded(leave_if_fatal, is_strict ? NULL : filter);
}

/* These two stand in until the shim has started. It must not start in them: an allocator, or the
 * resolver of an indirect function, may make such a call before the shim is even relocated. */
static long early_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    enum { MAX_ERRNO = 4095 };
    long result = arch_syscall(number, a, b, c, d, e, f);
    if (result >= 0 || result < -MAX_ERRNO)
        return result;
    static const void *const volatile relocated = &shim;
    if (relocated == &shim)
        errno = (int)-result;
    return -1;
}

static long early_prctl(int option, long b, long c, long d, long e)
{
    return early_syscall(SYS_prctl, option, b, c, d, e, 0);
}

EXPORT_FORWARDER(prctl, int option, long mode, void *filter)
{
    if (option == PR_SET_SECCOMP && (mode == SECCOMP_MODE_STRICT || mode == SECCOMP_MODE_FILTER))
        before_filter(mode == SECCOMP_MODE_STRICT, filter);
    if (option == PR_SET_CHILD_SUBREAPER && mode != 0 && following(FOLLOW_RUN))
        atomic_store_explicit(&shim.control->has_subreaper, true, memory_order_relaxed);
    return next.prctl != NULL ? (void *)next.prctl : (void *)early_prctl;
}

EXPORT_FORWARDER(syscall, long number, int operation, long flags, void *filter)
{
    bool is_strict = operation == SECCOMP_SET_MODE_STRICT && (int)flags == 0;
    if (UNLIKELY(number == SYS_seccomp) && (is_strict || operation == SECCOMP_SET_MODE_FILTER))
        before_filter(is_strict, filter);
    else if (UNLIKELY(number == SYS_prctl))
        before_prctl(operation, flags, filter);
    return next.syscall != NULL ? (void *)next.syscall : (void *)early_syscall;
}

/* A thread that shares its creator's thread-local storage would write to that thread's ring. */
EXPORT_FORWARDER(clone, UNUSED void *function, UNUSED void *stack, int flags)
{
    if (start_and_follow(FOLLOW_RUN) &&
        (flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == CLONE_VM)
        run_give_up("the program makes a thread that has no thread-local storage of its own");
    return next.clone;
}

typedef struct {
    address_range own; /* the shim's code and data */
    int flags;         /* of mlockall */
    bool fits;
    uint64_t total_bytes;
} locking;

static void lock_range(locking *self, uint64_t start, uint64_t end)
{
    if (start < end && self->fits)
        SYSCALL(mlock2, start, end - start, self->flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    self->total_bytes += start < end ? end - start : 0;
}

static void lock_mapping(void *context, const char *text)
{
    locking *self = context;
    uint64_t start = thread_read_number(&text, 16);
    text += *text == '-';
    uint64_t end = thread_read_number(&text, 16), own_end = self->own.start + self->own.size;
    if (start == (uintptr_t)shim.window_place) /* it has no pages, but would count */
        return;
    if (chars_contain(text, " /SYSV") && system_can_read(start) &&
        ((const wire_segment *)start)->token == shim.control->token)
        return;
    lock_range(self, start, end < self->own.start ? end : self->own.start);
    lock_range(self, start > own_end ? start : own_end, end);
}

/* Adds the mappings up, and locks them in a second pass if they fit. */
static void lock_all_but_shim(void *context)
{
    locking *self = context;
    struct rlimit limit = {0};
    SYSCALL(prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    thread_read_lines("/proc/thread-self/maps", lock_mapping, self);
    self->fits =
        self->total_bytes > 0 && self->total_bytes <= limit.rlim_cur &&
        (!(self->flags & MCL_FUTURE) || SYSCALL(mlockall, self->flags & ~MCL_CURRENT) == 0);
    if (self->fits)
        thread_read_lines("/proc/thread-self/maps", lock_mapping, self);
}

/* The shim's tables and rings alone take more address space than a user may lock by default. */
EXPORT int mlockall(int flags)
{
    int result = NEXT(mlockall)(flags);
    if (result == 0 || errno != ENOMEM || shim.control == NULL)
        return result;
    locking job = {.own = shim_object_range(&shim), .flags = flags};
    shim_guarded(lock_all_but_shim, &job);
    return job.fits ? 0 : result;
}
