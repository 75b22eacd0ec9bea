#include "launcher/attach/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/symbols/elf_traits.h"

typedef struct {
    char text[64];
} status_value;

static status_value read_status(pid_t tid, const char *key)
{
    char status[8192], wanted[64];
    status_value value = {""};
    snprintf(wanted, sizeof wanted, "\n%s\t", key);
    const char *found =
        proc_read(tid, "status", status, sizeof status) ? strstr(status, wanted) : NULL;
    if (found != NULL) {
        found += strlen(wanted);
        snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(found, "\n"), found);
    }
    return value;
}

long host_status_number(pid_t tid, const char *key)
{
    return strtol(read_status(tid, key).text, NULL, 10);
}

pid_t host_own_tid(pid_t tid)
{
    status_value ids = read_status(tid, "NSpid:");
    const char *innermost = strrchr(ids.text, '\t');
    return innermost != NULL ? (pid_t)strtol(innermost, NULL, 10) : tid;
}

bool host_has_children(pid_t tid)
{
    char name[48], first[4];
    snprintf(name, sizeof name, "task/%d/children", tid);
    return proc_read(tid, name, first, sizeof first);
}

long host_waiting_call(pid_t tid)
{
    char name[48], text[256], *end;
    snprintf(name, sizeof name, "task/%d/syscall", tid);
    if (!proc_read(tid, name, text, sizeof text))
        return -1;
    long number = strtol(text, &end, 10);
    return end != text ? number : -1;
}

static bool has_ended(pid_t tid)
{
    /* Also true of the empty text of a thread that is gone. */
    return strchr("ZX", read_status(tid, "State:").text[0]) != NULL;
}

void host_list_threads(pid_t pid, tid_list *out)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (folder == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && tid != pid)
            *ARRAY_PUSH(*out) = tid;
    }
    closedir(folder);
    /* Only the first thread stays listed for long after its end. */
    if (!has_ended(pid))
        *ARRAY_PUSH(*out) = pid;
}

pid_t host_live_thread(pid_t pid)
{
    if (!has_ended(pid))
        return pid;
    tid_list threads = {0};
    host_list_threads(pid, &threads);
    pid_t tid = threads.count > 0 ? threads.items[0] : 0;
    ARRAY_FREE(threads);
    return tid;
}

static bool check_state(pid_t pid, pid_t tid, error *obstacle)
{
    char name[32] = "";
    pid_t tracer = (pid_t)host_status_number(tid, "TracerPid:");
    if (tracer != 0) {
        proc_read(tracer, "comm", name, sizeof name);
        return error_set(obstacle, "it is being traced by %.*s (%d); detach that tracer first",
                         (int)strcspn(name, "\n"), name, tracer);
    }
    if (read_status(tid, "State:").text[0] == 'T')
        return error_set(obstacle, "it is stopped; let it go on first, with kill -CONT %d", pid);
    if (strstr(read_status(tid, "x86_Thread_features:").text, "shstk") != NULL)
        return error_set(obstacle, HOST_HAS_SHADOW_STACK);
    return true;
}

static long yama_scope(void)
{
    char text[16] = "";
    FILE *setting = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (setting == NULL)
        return 0;
    long scope = fgets(text, sizeof text, setting) != NULL ? strtol(text, NULL, 10) : 0;
    fclose(setting);
    return scope;
}

/* The kernel opens a process's memory to exactly those who may trace it. */
static bool check_permission(const host_process *self, pid_t tid, error *obstacle)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    int memory = open(path, O_RDWR | O_CLOEXEC);
    if (memory >= 0)
        return close(memory) == 0;
    if (errno != EACCES && errno != EPERM)
        return error_set(obstacle, "it has no memory of its own: it is a kernel thread, or ending");
    long scope = yama_scope();
    if (scope >= 3)
        return error_set(obstacle, "Yama forbids all tracing (kernel.yama.ptrace_scope is 3); "
                                   "start it under heapprof instead");
    if (geteuid() == 0)
        return error_set(obstacle, "permission denied: tracing it takes CAP_SYS_PTRACE; in a "
                                   "container, add that capability or attach from the host");
    if (self->user != geteuid())
        return error_set(obstacle,
                         "permission denied: it belongs to user %u; attach as that user "
                         "or as root",
                         self->user);
    if (scope > 0)
        return error_set(obstacle,
                         "permission denied by Yama (kernel.yama.ptrace_scope is %ld); "
                         "attach as root, or set that to 0",
                         scope);
    return error_set(obstacle, "permission denied: it has changed its user, has capabilities or is "
                               "not dumpable; attach as root");
}

static bool check_program(pid_t tid, error *obstacle)
{
    char path[64];
    elf_traits traits;
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool is_elf = file >= 0 && elf_inspect(file, &traits);
    if (file >= 0)
        close(file);
    char name[PATH_MAX] = "";
    if (!is_elf || readlink(path, name, sizeof name - 1) < 0)
        return true;
    if (traits.foreign)
        return error_set(obstacle, "it is built for another processor than heapprof is");
    if (traits.is_static && !text_starts_with(text_base_name(name), "ld-"))
        return error_set(obstacle, "it is linked statically, so no library can be loaded into it; "
                                   "link it dynamically");
    return !traits.address_sanitizer ||
           error_set(obstacle, "it is built with a sanitizer, which replaces the allocator; build "
                               "it without -fsanitize");
}

bool host_examine(pid_t pid, host_process *out, error *obstacle)
{
    *out = (host_process){.pid = (pid_t)host_status_number(pid, "Tgid:")};
    if (out->pid == 0)
        return error_set(obstacle, "there is no such process");
    if (out->pid == getpid())
        return error_set(obstacle, "that is heapprof itself");
    pid_t tid = host_live_thread(out->pid);
    if (tid == 0)
        return error_set(obstacle, "it has ended");
    status_value users = read_status(tid, "Uid:");
    out->user = (uid_t)strtoul(users.text + strcspn(users.text, "\t"), NULL, 10);
    char path[64];
    char program[PATH_MAX] = "program";
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    ssize_t length = readlink(path, program, sizeof program - 1);
    if (length > 0)
        program[length] = '\0';
    const char *name = text_base_name(program), *deleted = strstr(name, " (deleted)");
    snprintf(out->program, sizeof out->program, "%.*s",
             deleted != NULL ? (int)(deleted - name) : NAME_MAX, name);
    return check_permission(out, tid, obstacle) && check_state(out->pid, tid, obstacle) &&
           check_program(tid, obstacle);
}
