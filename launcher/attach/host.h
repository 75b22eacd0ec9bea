/* The process to attach to, and the reasons not to that show without touching it. */
#pragma once

#include "common/base/proc.h"

#define HOST_HAS_SHADOW_STACK                                                                      \
    "it has a shadow stack, which forbids calls from outside; start it under heapprof instead"

typedef struct {
    pid_t pid;
    uid_t user; /* the effective one */
    char program[256];
} host_process;

/* Returns false, with the cause and the way out, if the process cannot be attached to. */
bool host_examine(pid_t pid, host_process *out, error *obstacle);

/* Two parts of that: whether its memory may be read, and whether its threads can make calls. */
bool host_find(pid_t pid, host_process *out, error *obstacle);
bool host_check_state(pid_t pid, error *obstacle);
