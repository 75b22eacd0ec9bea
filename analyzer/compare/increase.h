/* Limits on how much a figure may rise from one profile to the next: "peak<=5%, allocations<=0",
 * or for the sums of a span, "parse: allocated<=1MiB". */
#pragma once

#include "analyzer/compare/budgets.h"
#include "analyzer/compare/programs.h"

typedef struct {
    const char *text; /* this one limit */
    const char *span; /* or NULL for the whole run */
    limit_kind kind;
    bool relative;
    double percent;
    uint64_t amount;

    /* Set by increase_check. */
    const char *program; /* or NULL */
    bool never_ran;      /* its span, in either profile */
    uint64_t before, after;
    bool knows_before, knows_after; /* if not, that figure means nothing */
    verdict_status status;
    const char *unmeasured; /* why it cannot hold whatever the figures, or NULL */
    explanation why;        /* the lines that rose most, if it is broken or hides a leak */
} increase_limit;

typedef struct {
    increase_limit *items;
    size_t count, capacity;
    string_pool texts; /* of the limits */
} increase_list;

/* Appends the limits of `text`. */
bool increase_parse(const char *text, increase_list *out, error *failure);

typedef struct {
    const profile *whole;
    bool replayed; /* see analyzer/compare/budgets.h */
    site_index *index;
    const site_list *sites;  /* the last sum of `index` */
    program_table *programs; /* or NULL */
} compared_run;

/* Gives each limit its verdict. Like a budget, it never holds unmeasured; but a span that is new
 * rises from zero, and one that neither profile has is an error.
 *
 * If the runs are split into programs, each limit gives way to a copy for each program. A limit on
 * a span is only for the programs that have it, and a percentage only for those of the base. */
bool increase_check(increase_list *list, compared_run before, compared_run after, error *failure);

void increase_free(increase_list *list);
