/* The reason that a call failed, as one line for the user: the thing, the cause, the way out. */
#pragma once

#include <stdbool.h>

typedef struct {
    char text[1024];
} error;

/* Always returns false, so that a failing function can end with `return error_set(...)`. */
bool error_set(error *self, const char *format, ...) __attribute__((format(printf, 2, 3)));
