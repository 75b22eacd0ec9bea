/* Exports the calls that start, replace, collect and end processes, and the one that names a
 * thread. */
#include <alloca.h>
#include <errno.h>
#include <stdarg.h>

#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/hooks/process.h"
#include "preload/process/ending.h"
#include "preload/record/forks.h"

/* Exports a function that libc builds on another (execv on execve, say) by an inner call that no
 * hook sees. `follower` does the same through our hook. If another library has replaced the
 * function, the call goes there untouched, since it may do something else altogether. */
#define FOLLOW_IF_LIBCS(name, follower)                                                            \
    ARCH_DEFINE_FORWARDER(name, choose_##name);                                                    \
    void *choose_##name(void);                                                                     \
    void *choose_##name(void)                                                                      \
    {                                                                                              \
        start_fully();                                                                             \
        return range_holds(next.libc, (uintptr_t)next.name) ? (void *)(follower)                   \
                                                            : (void *)next.name;                   \
    }

/* The child of vfork runs in this frame and on this thread's lane, so the parent must have
 * started and joined the run first. */
FOLLOW_IF_LIBCS(vfork, next.vfork)

EXPORT pid_t fork(void)
{
    start_fully();
    return hook_fork(next.fork);
}

EXPORT pid_t _Fork(void)
{
    start_fully();
    fork_begins(); /* it runs no handlers */
    pid_t child = hook_fork(next._Fork);
    (child == 0 ? fork_ends_in_child : fork_ends_in_parent)();
    return child;
}

EXPORT int daemon(int keeps_folder, int keeps_descriptors)
{
    start_fully();
    return hook_daemon(next.daemon, keeps_folder, keeps_descriptors);
}

static int exec_path(const char *path, char *const *arguments, char *const *environment)
{
    return hook_execve(NEXT(execve), path, arguments, environment);
}

static int exec_search(const char *name, char *const *arguments, char *const *environment)
{
    return hook_execve(NEXT(execvpe), name, arguments, environment);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_path(path, arguments, environment);
}

static int exec_path_here(const char *path, char *const arguments[])
{
    return exec_path(path, arguments, environ);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return exec_search(name, arguments, environment);
}

static int exec_search_here(const char *name, char *const arguments[])
{
    return exec_search(name, arguments, environ);
}

FOLLOW_IF_LIBCS(execv, exec_path_here)
FOLLOW_IF_LIBCS(execvp, exec_search_here)

EXPORT int fexecve(int file, char *const arguments[], char *const environment[])
{
    return hook_fexecve(NEXT(fexecve), file, arguments, environment);
}

EXPORT int execveat(int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    return hook_execveat(NEXT(execveat), folder, path, arguments, environment, flags);
}

static int exec_list(__typeof__(exec_path) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, rest);
    for (const char *argument = first; argument != NULL; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST_HOOK(name, exec, has_environment)                                                \
    static int follow_##name(const char *path, const char *first, ...)                             \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, path, first, rest, has_environment);                          \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }                                                                                              \
    FOLLOW_IF_LIBCS(name, follow_##name)

EXEC_LIST_HOOK(execl, exec_path, false)
EXEC_LIST_HOOK(execle, exec_path, true)
EXEC_LIST_HOOK(execlp, exec_search, false)

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const arguments[],
                       char *const environment[])
{
    start_fully();
    return hook_posix_spawn(next.posix_spawn, pid, path, actions, attributes, arguments,
                            environment);
}

EXPORT int posix_spawnp(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const arguments[],
                        char *const environment[])
{
    start_fully();
    return hook_posix_spawn(next.posix_spawnp, pid, path, actions, attributes, arguments,
                            environment);
}

#define PIDFD_SPAWN_HOOK(name)                                                                     \
    EXPORT int name(int *pidfd, const char *path, const posix_spawn_file_actions_t *actions,       \
                    const posix_spawnattr_t *attributes, char *const arguments[],                  \
                    char *const environment[])                                                     \
    {                                                                                              \
        start_fully();                                                                             \
        return hook_pidfd_spawn(next.name, next.pidfd_getpid, pidfd, path, actions, attributes,    \
                                arguments, environment);                                           \
    }

PIDFD_SPAWN_HOOK(pidfd_spawn)
PIDFD_SPAWN_HOOK(pidfd_spawnp)

EXPORT pid_t wait4(pid_t wanted, int *status, int options, struct rusage *usage)
{
    return hook_wait4(NEXT(wait4), wanted, status, options, usage);
}

static pid_t collect_with_usage(int *status, int options, struct rusage *usage)
{
    return hook_wait4(NEXT(wait4), -1, status, options, usage);
}

static pid_t collect_one(pid_t wanted, int *status, int options)
{
    return hook_wait4(NEXT(wait4), wanted, status, options, NULL);
}

static pid_t collect_any(int *status)
{
    return hook_wait4(NEXT(wait4), -1, status, 0, NULL);
}

FOLLOW_IF_LIBCS(wait3, collect_with_usage)
FOLLOW_IF_LIBCS(waitpid, collect_one)
FOLLOW_IF_LIBCS(wait, collect_any)

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *child, int options)
{
    return hook_waitid(NEXT(waitid), type, id, child, options);
}

EXPORT int system(const char *command)
{
    start_fully();
    return hook_system(next.system, command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    start_fully();
    return hook_popen(next.popen, command, mode);
}

EXPORT int pclose(FILE *stream)
{
    return hook_pclose(NEXT(pclose), stream);
}

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    return hook_pthread_setname_np(NEXT(pthread_setname_np), NEXT(pthread_getcpuclockid), thread,
                                   name);
}

static _Noreturn void exit_now(void (*original)(int), int status)
{
    hook_before_exit();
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
