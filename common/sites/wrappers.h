/* Knows by its name a function that only hands out memory for its caller. */
#pragma once

#include "common/base/base.h"

typedef enum {
    WRAPPER_NO,
    WRAPPER_IN_LIBRARY, /* "foo_malloc" is one in libfoo, and could be anything in a program */
    WRAPPER_YES,
} wrapper_likeness;

wrapper_likeness wrapper_likeness_of(const char *short_name);

/* Whether `pattern` is the short name or its last components: "grow" matches "pool::grow". */
bool name_matches(const char *short_name, const char *pattern);
