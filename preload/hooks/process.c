#include "preload/hooks/process.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>

#include "common/wire/chars.h"
#include "preload/inspect/inspect.h"
#include "preload/process/inherit.h"
#include "preload/process/lifecycle.h"
#include "preload/record/collected.h"
#include "preload/record/join.h"

static uint64_t ticks_in_run(void)
{
    return following(FOLLOW_RUN) ? control_ticks(shim.control) : 0;
}

static void announce_forked(pid_t pid)
{
    if (following(FOLLOW_RUN))
        producer_post(&(message){MESSAGE_FORKED, .arguments = {(uint64_t)pid}});
}

pid_t hook_fork(__typeof__(fork) *original)
{
    pool_keep_interrupted();
    pid_t child = original();
    if (child == 0)
        join_if_forked();
    else
        pool_release_interrupted();
    if (child > 0)
        announce_forked(child);
    return child;
}

void hook_before_exit(void)
{
    if (!following(FOLLOW_RUN) || shim.process->pid == 0)
        return;
    pid_t pid = (pid_t)SYSCALL(getpid);
    if (pid != shim.process->pid) /* a child of vfork, which has written to its parent's lane */
        announce_forked(pid);
}

int hook_daemon(__typeof__(daemon) *original, int keeps_folder, int keeps_descriptors)
{
    lifecycle_announce_exit();
    return original(keeps_folder, keeps_descriptors);
}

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

/* A shell tries each folder of PATH in turn, and only the try that may succeed is worth a look. */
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
        inspect_at_exec();
    announce_program((pid_t)SYSCALL(getpid), path, environment, control_ticks(shim.control));
    /* Once the recorder knows, it sends no signal for an inspection, which would end the program.
     */
    producer *owner = shim.inspects ? producer_enter() : NULL;
    if (owner != NULL) {
        lane_request(&owner->lane, &(message){.kind = REQUEST_SYNC});
        producer_leave(owner);
    }
}

static int after_failed_exec(int result)
{
    if (following(FOLLOW_RUN))
        producer_post(&(message){MESSAGE_EXEC_FAILED, .arguments = {(uint64_t)SYSCALL(getpid)}});
    return result;
}

int hook_execve(__typeof__(execve) *original, const char *path, char *const arguments[],
                char *const environment[])
{
    INHERIT(environment);
    before_exec(path, environment);
    return after_failed_exec(original(path, arguments, environment));
}

int hook_fexecve(__typeof__(fexecve) *original, int file, char *const arguments[],
                 char *const environment[])
{
    INHERIT(environment);
    before_exec("", environment);
    return after_failed_exec(original(file, arguments, environment));
}

int hook_execveat(__typeof__(execveat) *original, int folder, const char *path,
                  char *const arguments[], char *const environment[], int flags)
{
    INHERIT(environment);
    before_exec(path, environment);
    return after_failed_exec(original(folder, path, arguments, environment, flags));
}

int hook_posix_spawn(__typeof__(posix_spawn) *original, pid_t *pid, const char *path,
                     const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                     char *const arguments[], char *const environment[])
{
    pid_t unwanted, *child = pid != NULL ? pid : &unwanted;
    uint64_t start_ticks = ticks_in_run(), faults_before = collected_faults();
    INHERIT(environment);
    int failure = original(child, path, actions, attributes, arguments, environment);
    if (failure == 0 && following(FOLLOW_RUN))
        announce_program(*child, path, environment, start_ticks);
    if (failure != 0) /* libc has collected the child that could not exec */
        collected_announce(0, 0, collected_faults() - faults_before);
    return failure;
}

int hook_pidfd_spawn(pidfd_spawn_function *original, pid_t (*pid_of)(int), int *pidfd,
                     const char *path, const posix_spawn_file_actions_t *actions,
                     const posix_spawnattr_t *attributes, char *const arguments[],
                     char *const environment[])
{
    uint64_t start_ticks = ticks_in_run(), faults_before = collected_faults();
    INHERIT(environment);
    int failure = original(pidfd, path, actions, attributes, arguments, environment);
    if (failure == 0 && following(FOLLOW_RUN) && pidfd != NULL && pid_of != NULL) {
        int saved_errno = errno;
        announce_program(pid_of(*pidfd), path, environment, start_ticks);
        errno = saved_errno;
    }
    if (failure != 0)
        collected_announce(0, 0, collected_faults() - faults_before);
    return failure;
}

pid_t hook_wait4(__typeof__(wait4) *original, pid_t wanted, int *status, int options,
                 struct rusage *usage)
{
    int own_status, *found = status != NULL ? status : &own_status;
    struct rusage own_usage, *used = usage != NULL ? usage : &own_usage;
    pid_t pid = original(wanted, found, options, used);
    if (pid > 0 && (WIFEXITED(*found) || WIFSIGNALED(*found)))
        collected_announce(pid, *found, collected_faults_of(used));
    return pid;
}

int hook_waitid(__typeof__(waitid) *original, idtype_t type, id_t id, siginfo_t *child, int options)
{
    uint64_t faults_before = collected_faults();
    int result = original(type, id, child, options);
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

int hook_system(__typeof__(system) *original, const char *command)
{
    uint64_t faults_before = collected_faults();
    announce_shell(0);
    int status = original(command);
    collected_announce(0, status, collected_faults() - faults_before);
    return status;
}

FILE *hook_popen(__typeof__(popen) *original, const char *command, const char *mode)
{
    FILE *stream = original(command, mode);
    if (stream != NULL)
        announce_shell((pid_t)SYSCALL(gettid));
    return stream;
}

int hook_pclose(__typeof__(pclose) *original, FILE *stream)
{
    uint64_t faults_before = collected_faults();
    int status = original(stream);
    collected_announce(0, status, collected_faults() - faults_before);
    return status;
}

int hook_pthread_setname_np(__typeof__(pthread_setname_np) *original,
                            __typeof__(pthread_getcpuclockid) *clock_of, pthread_t thread,
                            const char *name)
{
    bool in_run = following(FOLLOW_RUN);
    int failure = original(thread, name);
    /* The kernel makes the id of a thread's clock from its tid. */
    clockid_t clock;
    if (in_run && failure == 0 && clock_of(thread, &clock) == 0)
        producer_post(&(message){MESSAGE_THREAD_NAME, .arguments = {~(uint32_t)clock >> 3},
                                 .text = name, .length = chars_length(name, WIRE_MAX_NAME)});
    return failure;
}
