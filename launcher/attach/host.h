/* The process to attach to, and the reasons not to that show without touching it. */
#ifndef LAUNCHER_ATTACH_HOST_H
#define LAUNCHER_ATTACH_HOST_H

#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/memory.h"

#define HOST_HAS_SHADOW_STACK                                                                      \
    "it has a shadow stack, which forbids calls from outside; start it under heapprof instead"

typedef struct {
    pid_t pid;
    uid_t user; /* the effective one */
    char program[256];
} host_process;

typedef ARRAY(pid_t) tid_list;

/* Returns false, with the cause and the way out, if the process cannot be attached to. */
bool host_examine(pid_t pid, host_process *out, error *obstacle);

/* Appends the threads of a process that have not ended, the first thread last. */
void host_list_threads(pid_t pid, tid_list *out);

/* A thread through which /proc shows the process, as it does not through an ended one; or 0. */
pid_t host_live_thread(pid_t pid);

bool host_has_children(pid_t tid);

/* The number of the system call in which a thread sleeps, or -1. */
long host_waiting_call(pid_t tid);

/* The id by which a thread knows itself, which differs in another pid namespace. */
pid_t host_own_tid(pid_t tid);

/* The number after a key such as "Seccomp:" in a thread's status, or 0. */
long host_status_number(pid_t tid, const char *key);

#endif
