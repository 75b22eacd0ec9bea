#include "launcher/attach/host.h"

#include "common/symbols/elf_traits.h"

bool host_check_state(pid_t pid, error *obstacle)
{
    pid_t tid = proc_live_thread(pid), tracer = (pid_t)proc_status_number(tid, "TracerPid:");
    if (tracer > 0) {
        SCOPED char *name = proc_field(proc_path(tracer, "comm").text, "");
        return error_set(obstacle, "it is being traced by %s (%d); detach that tracer first",
                         name != NULL ? name : "a process", tracer);
    }
    if (proc_stat(tid, STAT_STATE) == 'T')
        return error_set(obstacle, "it is stopped; let it go on first, with kill -CONT %d", pid);
    /* Kernels that lack this key have no shadow stacks. */
    SCOPED char *features = proc_field(proc_path(tid, "status").text, "x86_Thread_features:");
    bool has_shadow_stack = features != NULL && strstr(features, "shstk") != NULL;
    return !has_shadow_stack || error_set(obstacle, HOST_HAS_SHADOW_STACK);
}

/* The shim takes up to 20 MiB of address space, which must be a small part of what is left. */
static bool check_room(pid_t pid, error *obstacle)
{
    enum { LEAST_ROOM_MIB = 256 };
    uint64_t limit_bytes = proc_address_limit_bytes(pid);
    uint64_t used_bytes = proc_status_bytes(proc_live_thread(pid), "VmSize:");
    return limit_bytes == 0 || number_less(limit_bytes, used_bytes) >> 20 >= LEAST_ROOM_MIB ||
           error_set(obstacle,
                     "it has under %d MiB of its ulimit -v left, and recording could make an "
                     "allocation fail; use --snapshot, or raise its limit with prlimit",
                     LEAST_ROOM_MIB);
}

/* The kernel opens a process's memory to exactly those who may trace it. */
static bool check_permission(const host_process *self, pid_t tid, error *obstacle)
{
    int memory = open(proc_path(tid, "mem").text, O_RDWR | O_CLOEXEC);
    if (memory >= 0)
        return close(memory) == 0;
    if (errno != EACCES && errno != EPERM)
        return error_set(obstacle, "it has no memory of its own: it is a kernel thread, or ending");
    long scope = proc_number("/proc/sys/kernel/yama/ptrace_scope", "");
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

static bool check_program(pid_t tid, const char *name, error *obstacle)
{
    elf_traits traits;
    SCOPED_DESCRIPTOR file = open(proc_path(tid, "exe").text, O_RDONLY | O_CLOEXEC);
    if (file < 0 || !elf_inspect(file, &traits))
        return true;
    if (traits.foreign)
        return error_set(obstacle, "it is built for another processor than heapprof is");
    if (traits.is_static && !text_starts_with(name, "ld-"))
        return error_set(obstacle, "it is linked statically, so no library can be loaded into it; "
                                   "link it dynamically");
    if (traits.uses_musl)
        return error_set(obstacle, "it is linked against musl, and heapprof needs glibc");
    return !traits.address_sanitizer ||
           error_set(obstacle, "it is built with a sanitizer, which replaces the allocator; build "
                               "it without -fsanitize");
}

bool host_find(pid_t pid, host_process *out, error *obstacle)
{
    *out = (host_process){.pid = (pid_t)proc_status_number(pid, "Tgid:")};
    if (out->pid == PROC_UNKNOWN)
        return error_set(obstacle, "there is no such process");
    if (out->pid == getpid())
        return error_set(obstacle, "that is heapprof itself");
    pid_t tid = proc_live_thread(out->pid);
    int64_t user = proc_status_column(tid, "Uid:", 1);
    if (user == PROC_UNKNOWN)
        return error_set(obstacle, "it has ended");
    out->user = (uid_t)user;
    char program[PATH_MAX] = "program";
    ssize_t length = readlink(proc_path(tid, "exe").text, program, sizeof program - 1);
    if (length > 0)
        program[length] = '\0';
    const char *name = text_base_name(program), *deleted = strstr(name, " (deleted)");
    snprintf(out->program, sizeof out->program, "%.*s",
             deleted != NULL ? (int)(deleted - name) : NAME_MAX, name);
    return check_permission(out, tid, obstacle);
}

bool host_examine(pid_t pid, host_process *out, error *obstacle)
{
    return host_find(pid, out, obstacle) && host_check_state(out->pid, obstacle) &&
           check_room(out->pid, obstacle) &&
           check_program(proc_live_thread(out->pid), out->program, obstacle);
}
