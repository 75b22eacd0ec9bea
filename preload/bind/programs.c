/* Exports the calls that start a program: exec, posix_spawn, system and popen. The recorder learns
 * from them which programs to expect. */
#include <alloca.h>
#include <stdarg.h>

#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/inspect/inspect.h"
#include "preload/process/inherit.h"
#include "preload/process/lifecycle.h"
#include "preload/record/collected.h"

/* An invalid pointer must stay the error that the call returns. `known` is the last page that was
 * found readable, plus one. */
static bool can_read(const void *address, uintptr_t *known)
{
    uintptr_t page = (uintptr_t)address / WIRE_PAGE_BYTES;
    if (page + 1 != *known && !system_can_read(page * WIRE_PAGE_BYTES))
        return false;
    *known = page + 1;
    return true;
}

static bool can_read_text(const char *text, uintptr_t *known)
{
    while (can_read(text, known))
        if (*text++ == '\0')
            return true;
    return false;
}

static bool can_read_list(char *const *list)
{
    for (uintptr_t list_page = 0, text_page = 0; can_read(list, &list_page); list++) {
        if (*list == NULL)
            return true;
        if (!can_read_text(*list, &text_page))
            break;
    }
    return false;
}

static size_t inherited_bytes(char *const *environment)
{
    return inherit_is_offered() && can_read_list(environment) ? inherit_size_bytes(environment) : 0;
}

/* Replaces a new program's environment by a copy on the caller's stack, if it needs one. */
#define INHERIT(environment)                                                                       \
    do {                                                                                           \
        size_t size_bytes = inherited_bytes(environment);                                          \
        if (size_bytes > 0)                                                                        \
            (environment) = inherit_copy(environment, alloca(size_bytes), size_bytes);             \
    } while (false)

static void announce_program(pid_t pid, const char *path, char *const *environment,
                             uint64_t start_ticks)
{
    if (!can_read_text(path, &(uintptr_t){0}))
        path = "";
    wire_fate fate = lifecycle_fate_of(can_read_list(environment) ? environment : NULL);
    producer_post(&(message){MESSAGE_EXEC, .arguments = {(uint64_t)pid, fate, start_ticks},
                             .text = path, .length = chars_length(path, WIRE_MAX_TEXT)});
}

/* A shell calls exec for each folder of PATH in turn. A call whose file is missing will fail, and
 * needs no inspection. */
static bool is_missing(const char *path)
{
    if (!can_read_text(path, &(uintptr_t){0}) || path[0] != '/')
        return false;
    long file = SYSCALL(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
    if (file >= 0)
        SYSCALL(close, file);
    return file == -ENOENT;
}

/* In a child of vfork this writes to the lane of the parent's thread, which is suspended. */
static void before_exec(const char *path, char *const *environment)
{
    if (!following(FOLLOW_RUN))
        return;
    if (shim.control->inspect && !is_missing(path))
        inspect_at_end(CAUSE_EXEC, false);
    announce_program((pid_t)SYSCALL(getpid), path, environment, control_ticks(shim.control));
    /* Once the recorder knows of the exec, it no longer traces the process for an inspection. */
    if (shim.inspects)
        producer_request(&(message){.kind = REQUEST_SYNC});
}

static int after_failed_exec(int result)
{
    if (following(FOLLOW_RUN))
        producer_post(&(message){MESSAGE_EXEC_FAILED, .arguments = {(uint64_t)SYSCALL(getpid)}});
    return result;
}

static int exec_with(__typeof__(execve) *original, const char *path, char *const arguments[],
                     char *const environment[])
{
    INHERIT(environment);
    before_exec(path, environment);
    return after_failed_exec(original(path, arguments, environment));
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_with(NEXT(execve), path, arguments, environment);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return exec_with(NEXT(execvpe), name, arguments, environment);
}

static int follow_execv(const char *path, char *const arguments[])
{
    return exec_with(next.execve, path, arguments, environ);
}

static int follow_execvp(const char *name, char *const arguments[])
{
    return exec_with(next.execvpe, name, arguments, environ);
}

FOLLOW_IF_LIBCS(execv, follow_execv)
FOLLOW_IF_LIBCS(execvp, follow_execvp)

EXPORT int fexecve(int file, char *const arguments[], char *const environment[])
{
    start_and_follow(FOLLOW_RESOLVED);
    INHERIT(environment);
    before_exec("", environment);
    return after_failed_exec(next.fexecve(file, arguments, environment));
}

EXPORT int execveat(int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    start_and_follow(FOLLOW_RESOLVED);
    INHERIT(environment);
    before_exec(path, environment);
    return after_failed_exec(next.execveat(folder, path, arguments, environment, flags));
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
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
    return exec_with(exec, path, arguments, has_environment ? va_arg(rest, char **) : environ);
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

EXEC_LIST_HOOK(execl, next.execve, false)
EXEC_LIST_HOOK(execle, next.execve, true)
EXEC_LIST_HOOK(execlp, next.execvpe, false)

/* posix_spawn and pidfd_spawn differ only in what they store in `*child`: a pid or a descriptor. */
static int spawn_with(__typeof__(posix_spawn) *original, bool gives_pidfd, int *child,
                      const char *path, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const arguments[],
                      char *const environment[])
{
    pid_t unwanted;
    if (child == NULL && !gives_pidfd)
        child = &unwanted;
    uint64_t start_ticks = following(FOLLOW_RUN) ? control_ticks(shim.control) : 0;
    uint64_t faults_before = collected_faults();
    INHERIT(environment);
    this_thread.has_children = true;
    int failure = original(child, path, actions, attributes, arguments, environment);
    bool knows_pid = !gives_pidfd || (child != NULL && next.pidfd_getpid != NULL);
    if (failure == 0 && following(FOLLOW_RUN) && knows_pid) {
        int saved_errno = errno;
        announce_program(gives_pidfd ? next.pidfd_getpid(*child) : *child, path, environment,
                         start_ticks);
        errno = saved_errno;
    }
    if (failure != 0) /* libc has collected the child that could not exec */
        collected_announce(0, 0, collected_faults() - faults_before);
    return failure;
}

#define EXPORT_SPAWN(name, gives_pidfd)                                                            \
    EXPORT int name(int *child, const char *path, const posix_spawn_file_actions_t *actions,       \
                    const posix_spawnattr_t *attributes, char *const arguments[],                  \
                    char *const environment[])                                                     \
    {                                                                                              \
        start_fully();                                                                             \
        return spawn_with(next.name, gives_pidfd, child, path, actions, attributes, arguments,     \
                          environment);                                                            \
    }

EXPORT_SPAWN(posix_spawn, false)
EXPORT_SPAWN(posix_spawnp, false)
EXPORT_SPAWN(pidfd_spawn, true)
EXPORT_SPAWN(pidfd_spawnp, true)

/* system and popen start their shell inside libc, where no hook sees it. `tid` is the thread that
 * has it as a child now, or 0. */
static void announce_shell(pid_t tid)
{
    if (!following(FOLLOW_RUN) || !shim.control->children)
        return;
    if (lifecycle_fate_of(environ) == FATE_JOINS)
        producer_post(&(message){MESSAGE_SHELL, .arguments = {(uint64_t)tid}});
    else
        producer_notice(NOTICE_SHELL_UNPROFILED, "");
}

EXPORT int system(const char *command)
{
    start_fully();
    uint64_t faults_before = collected_faults();
    announce_shell(0);
    int status = next.system(command);
    collected_announce(0, status, collected_faults() - faults_before);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    start_fully();
    this_thread.has_children = true;
    FILE *stream = next.popen(command, mode);
    if (stream != NULL)
        announce_shell((pid_t)SYSCALL(gettid));
    return stream;
}

EXPORT int pclose(FILE *stream)
{
    start_and_follow(FOLLOW_RESOLVED);
    uint64_t faults_before = collected_faults();
    int status = next.pclose(stream);
    collected_announce(0, status, collected_faults() - faults_before);
    return status;
}
