/* Chooses the profile's path, and takes it without harm to what is there. */
#pragma once

#include "common/base/base.h"

/* What the user may need to be told about the path. */
typedef enum {
    CLAIM_AS_ASKED,     /* nothing: it is the one that they gave */
    CLAIM_DEFAULT_NAME, /* they gave none */
    CLAIM_DIVERTED,     /* the wanted path was taken, so the pid was added to it */
} claim_outcome;

typedef struct {
    int descriptor;           /* of an empty file with mode 0600; holds store_lock */
    char path[PATH_MAX];      /* as the user would write it */
    char full_path[PATH_MAX]; /* absolute */
    claim_outcome outcome;
    char notice[1024]; /* the outcome as a line for the user; "" for CLAIM_AS_ASKED */
} claimed_file;

/* `pattern` is HEAPPROF_OUT, or NULL for the default name. */
bool claim_output(const char *pattern, const char *program, int32_t pid, claimed_file *out,
                  error *failure);
