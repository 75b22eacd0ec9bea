/* Credentials and the tenant. Each comes from HEAPPROF_PUSH_NAME, or from the file that
 * HEAPPROF_PUSH_NAME_FILE names; never from an argument, which ps would show. */
#pragma once

#include "common/base/base.h"

/* Each is NULL, or one line that is fit for a header. */
typedef struct {
    char *token, *user, *password, *tenant;
} secrets;

/* `*out` is all zeroes, or an earlier reading to renew. Free it even after a failure, whose text
 * never holds a secret. */
bool secrets_read(secrets *out, error *failure);
void secrets_free(secrets *self);
