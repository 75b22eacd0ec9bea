/* Exports the calls that fork, collect and end processes, set signals' actions, and name a thread.
 * The recorder learns from them how each process ended, and that it ended before whatever its
 * parent does next. */
#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/process/ending.h"
#include "preload/process/fatal.h"
#include "preload/process/lifecycle.h"
#include "preload/record/collected.h"
#include "preload/record/join.h"

static void announce_forked(pid_t pid)
{
    if (following(FOLLOW_RUN))
        producer_post(&(message){MESSAGE_FORKED, .arguments = {(uint64_t)pid}});
}

static pid_t fork_with(__typeof__(fork) *original)
{
    pool_keep_interrupted();
    this_thread.has_children = true;
    pid_t child = original();
    if (child == 0)
        join_if_forked();
    else
        pool_release_interrupted();
    if (child > 0)
        announce_forked(child);
    return child;
}

/* The child of vfork runs in this frame and on this thread's lane, so the parent must have
 * started and joined the run first. */
FOLLOW_IF_LIBCS(vfork, next.vfork)

EXPORT pid_t fork(void)
{
    start_fully();
    return fork_with(next.fork);
}

EXPORT pid_t _Fork(void)
{
    start_fully();
    fork_begins(); /* it runs no handlers */
    pid_t child = fork_with(next._Fork);
    (child == 0 ? fork_ends_in_child : fork_ends_in_parent)();
    return child;
}

EXPORT int daemon(int keeps_folder, int keeps_descriptors)
{
    start_fully();
    lifecycle_announce_exit();
    return next.daemon(keeps_folder, keeps_descriptors);
}

static pid_t collect(pid_t wanted, int *status, int options, struct rusage *usage)
{
    int own_status, *found = status != NULL ? status : &own_status;
    struct rusage own_usage, *used = usage != NULL ? usage : &own_usage;
    pid_t pid = NEXT(wait4)(wanted, found, options, used);
    if (pid > 0 && (WIFEXITED(*found) || WIFSIGNALED(*found)))
        collected_announce(pid, *found, collected_faults_of(used));
    return pid;
}

EXPORT pid_t wait4(pid_t wanted, int *status, int options, struct rusage *usage)
{
    return collect(wanted, status, options, usage);
}

static pid_t collect_with_usage(int *status, int options, struct rusage *usage)
{
    return collect(-1, status, options, usage);
}

static pid_t collect_one(pid_t wanted, int *status, int options)
{
    return collect(wanted, status, options, NULL);
}

static pid_t collect_any(int *status)
{
    return collect(-1, status, 0, NULL);
}

FOLLOW_IF_LIBCS(wait3, collect_with_usage)
FOLLOW_IF_LIBCS(waitpid, collect_one)
FOLLOW_IF_LIBCS(wait, collect_any)

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *child, int options)
{
    start_and_follow(FOLLOW_RESOLVED);
    uint64_t faults_before = collected_faults();
    int result = next.waitid(type, id, child, options);
    if (result != 0 || (child != NULL && child->si_pid == 0))
        return result;
    uint64_t faults = options & WNOWAIT ? 0 : collected_faults() - faults_before;
    if (child == NULL)
        collected_announce(0, 0, faults);
    else if (child->si_code == CLD_EXITED)
        collected_announce(child->si_pid, W_EXITCODE(child->si_status, 0), faults);
    else if (child->si_code == CLD_KILLED || child->si_code == CLD_DUMPED)
        collected_announce(child->si_pid, W_EXITCODE(0, child->si_status), faults);
    return result;
}

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    bool in_run = start_and_follow(FOLLOW_RUN);
    int failure = next.pthread_setname_np(thread, name);
    /* The kernel makes the id of a thread's clock from its tid. */
    clockid_t clock;
    if (in_run && failure == 0 && next.pthread_getcpuclockid(thread, &clock) == 0)
        producer_post(&(message){MESSAGE_THREAD_NAME, .arguments = {~(uint32_t)clock >> 3},
                                 .text = name, .length = chars_length(name, WIRE_MAX_NAME)});
    return failure;
}

static _Noreturn void exit_now(void (*original)(int), int status)
{
    if (following(FOLLOW_RUN) && shim.process->pid != 0) {
        pid_t pid = (pid_t)SYSCALL(getpid);
        if (pid != shim.process->pid) /* a child of vfork, which has written to its parent's lane */
            announce_forked(pid);
    }
    /* If another library has hooked this too, its hook must run, and may need its threads. */
    ending_report(status, range_holds(next.libc, (uintptr_t)original));
    original(status);
    __builtin_unreachable();
}

EXPORT void _exit(int status)
{
    exit_now(NEXT(_exit), status);
}

EXPORT void _Exit(int status)
{
    exit_now(NEXT(_Exit), status);
}

EXPORT void quick_exit(int status)
{
    ending_note_quick_exit(status);
    NEXT(quick_exit)(status);
    __builtin_unreachable();
}

EXPORT int on_exit(void (*handler)(int, void *), void *argument)
{
    ending_register(NEXT(on_exit));
    return next.on_exit(handler, argument);
}

#define EXPORT_SIGACTION(name)                                                                     \
    EXPORT int name(int number, const struct sigaction *action, struct sigaction *old)             \
    {                                                                                              \
        sighandler_t given = action != NULL ? action->sa_handler : SIG_ERR;                        \
        int result = NEXT(name)(number, action, old);                                              \
        if (result == 0)                                                                           \
            fatal_after_action(number, given, old);                                                \
        return result;                                                                             \
    }

#define EXPORT_SETTER(name)                                                                        \
    EXPORT sighandler_t name(int number, sighandler_t given)                                       \
    {                                                                                              \
        struct sigaction old = {.sa_handler = NEXT(name)(number, given)};                          \
        if (old.sa_handler != SIG_ERR)                                                             \
            fatal_after_action(number, given, &old);                                               \
        return old.sa_handler;                                                                     \
    }

EXPORT_SIGACTION(sigaction)
EXPORT_SIGACTION(__sigaction)
SIGNAL_SETTERS(EXPORT_SETTER)

/* SA_RESETHAND brings a default action back past the hooks, and such a handler often ends so. */
EXPORT_FORWARDER(raise, int number)
{
    fatal_after_action(number, SIG_DFL, NULL);
    return NEXT(raise);
}

EXPORT int kill(pid_t pid, int number)
{
    bool is_to_self = shim.inspects && (pid == 0 || pid == SYSCALL(getpid));
    if (is_to_self)
        fatal_after_action(number, SIG_DFL, NULL);
    int result = NEXT(kill)(pid, number);
    if (result == 0 && is_to_self)
        fatal_after_kill(number);
    return result;
}
