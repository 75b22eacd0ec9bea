/* Limits on how much a figure may rise from one profile to the next: "peak<=5%, allocations<=0",
 * or for the sums of a span, "parse: allocated<=1MiB". */
#ifndef QUERY_INCREASE_H
#define QUERY_INCREASE_H

#include "base/error.h"
#include "model/profile.h"

typedef struct {
    char *text;         /* this one limit, as typed */
    char *span;         /* or NULL for the whole run */
    const char *figure; /* "peak" */
    bool is_bytes, relative;
    double percent;
    uint64_t amount;

    /* Set by increase_check. */
    uint64_t before, after;
    bool held;
    const char *unmeasured; /* why it cannot hold whatever the figures, or NULL */
} increase_limit;

typedef ARRAY(increase_limit) increase_list;

/* Appends the limits of `text`. */
bool increase_parse(const char *text, increase_list *out, error *failure);

/* Gives each limit its verdict. A span that neither profile has is an error. */
bool increase_check(increase_list *list, const profile *before, const profile *after,
                    error *failure);

void increase_free(increase_list *list);

#endif
