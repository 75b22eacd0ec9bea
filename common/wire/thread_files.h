/* Reads a thread's files in /proc, whatever their length, under the rules of system.h. */
#pragma once

#include "common/wire/system.h"

/* Calls `visit` with each line of a file, less its end if it is very long. */
void thread_read_lines(const char *path, void (*visit)(void *out, const char *text), void *out);

/* Reads digits, with lower-case letters in base 16, and moves past them. */
uint64_t thread_read_number(const char **text, unsigned base);

typedef struct {
    bool dead, running;
    bool is_unfiltered; /* known to have no seccomp filter */
    char name[16];
} thread_status;

thread_status thread_read_status(int32_t pid, int32_t tid);
thread_status thread_parse_status(const char *path);

/* The system call in which a thread sleeps. If none is known, `number` is -1 and the rest is 0. */
typedef struct {
    long number;
    uint64_t arguments[6], stack_pointer;
} thread_call;

thread_call thread_read_call(int32_t pid, int32_t tid);
thread_call thread_parse_call(const char *path);
