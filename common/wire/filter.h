/* Whether a seccomp filter lets the shim make its system calls. A forbidden call may kill the
 * program. The rules of system.h hold here too. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>

/* What calls are made for. The functions below take a sum of these. */
enum {
    CALLS_TO_SPEAK = 1, /* a line on stderr */
    CALLS_TO_RECORD = 2,
    CALLS_TO_EXIT = 4,  /* in a program that was started with the shim */
    CALLS_TO_START = 8, /* the recorder */
    CALLS_TO_ATTACH = 16,
    CALLS_TO_INSPECT = 32,
    CALLS_OF_NEW_RUN = CALLS_TO_SPEAK | CALLS_TO_RECORD | CALLS_TO_EXIT | CALLS_TO_START,
};

/* Whether a filter allows a system call whatever its arguments, or if it `may_fail`, at worst
 * answers with an error. What cannot be followed is a no. */
bool filter_allows(const struct sock_fprog *filter, long number, bool may_fail);

/* Returns the name of a call that the filter does not allow in that sense, or NULL. */
const char *filter_find_forbidden(const struct sock_fprog *filter, unsigned purposes,
                                  bool may_fail);

/* A thread cannot read its own filters. So if it has any, a child process tries each call. Returns
 * the name of the call that killed the child, or NULL. */
const char *filter_find_fatal(unsigned purposes);
