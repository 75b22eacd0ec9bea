#include "recorder/stop/orphans.h"

#include "common/base/proc.h"
#include "common/wire/thread_files.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU

static bool listens_for_children(int init)
{
    thread_call call = thread_read_call(init, init);
    return (call.number == SYS_wait4 && (pid_t)call.arguments[0] == -1) ||
           proc_has_signal(init, "SigCgt:", SIGCHLD) || proc_has_signal(init, "SigBlk:", SIGCHLD) ||
           proc_has_signal(init, "SigIgn:", SIGCHLD);
}

static bool has_dead_copy(int init)
{
    SCOPED id_list tids = {0}, children = {0};
    proc_list_threads(init, &tids);
    for (size_t i = 0; i < tids.count; i++)
        proc_list_children(init, tids.items[i], &children);
    FOR_EACH (const int, child, children) {
        SCOPED char *name = proc_field(proc_path(*child, "comm").text, "");
        if (name != NULL && strcmp(name, COPY_NAME) == 0 && !proc_is_alive(*child))
            return true;
    }
    return false;
}

bool orphans_are_collected(const image *owner)
{
    struct stat own;
    if (!owner->foreign_pids && stat("/proc/self/ns/pid", &own) == 0 &&
        own.st_ino == FIRST_PID_NAMESPACE_INODE)
        return true;
    int init = owner->foreign_pids ? owner->pid : 1;
    while (init > 1 && proc_own_tid(init) != 1)
        init = (int)proc_stat(init, STAT_PARENT);
    /* The recorder's own pid 1 adopts no orphan of another namespace. */
    return init > (owner->foreign_pids ? 1 : 0) && listens_for_children(init) &&
           !has_dead_copy(init);
}
