/* Reads a thread's files in /proc, whatever their length, under the rules of system.h. */
#ifndef COMMON_WIRE_THREAD_FILES_H
#define COMMON_WIRE_THREAD_FILES_H

#include "common/wire/inspect_signal.h"

/* A thread counts as blocking INSPECT_SIGNAL, and as not handling it, unless its status shows
 * otherwise. */
typedef struct {
    bool dead, running, blocks_signal, handles_signal;
    char name[16];
} thread_status;

thread_status thread_read_status(int32_t pid, int32_t tid);
thread_status thread_parse_status(const char *path);

/* Each gives zeroes for a thread that is not known to be in a system call. */
call_hint thread_read_hint(int32_t pid, int32_t tid);
call_hint thread_parse_hint(const char *path);

#endif
