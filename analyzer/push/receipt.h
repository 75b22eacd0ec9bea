/* What a server has accepted of a run. It is kept in a file beside the profile, so that a pusher
 * that is started again sends nothing twice. */
#pragma once

#include "common/model/profile.h"

typedef struct {
    uint64_t calls, bytes;
} receipt_item;

/* All zeroes is a receipt for nothing. */
typedef struct {
    struct {
        uint64_t run_started_unix_ns; /* tells the run from another at the same path */
        uint64_t until_unix_ns;
        uint64_t is_final; /* the run had ended */
    } head;
    ARRAY(receipt_item) origins; /* by id: all that each had allocated */
} receipt;

/* The receipt for all that a profile holds. */
receipt receipt_for(const profile *run, uint64_t until_unix_ns);

/* The file's path, which differs for each http_account. The caller frees it. */
char *receipt_path(const char *profile_path, const char *account);

/* A missing file is a receipt for nothing. */
bool receipt_load(receipt *out, const char *path, error *failure);

/* Replaces the file whole, or not at all. */
bool receipt_save(const receipt *self, const char *path, error *failure);

void receipt_free(receipt *self);
