/* Turns the names in filters into the origins, spans, processes and threads that they keep. */
#pragma once

#include "common/sites/sites.h"

typedef ARRAY(const char *) name_list;

/* An event must pass each list that is not empty, by matching any one of its names. */
typedef struct {
    name_list spans, excluded_spans; /* see common/model/span_match.h; with the spans inside */
    name_list functions, excluded_functions; /* anywhere on the stack; "*" is a wildcard */
    name_list tags;                          /* "key=value"; those with one key are a list */
    name_list processes, excluded_processes; /* an id, a pid, or a part of the command */
    name_list threads;                       /* an id, a tid, or a name */
    const char *from, *to;                   /* a time or a mark; NULL for none */
    bool excluded_may_be_absent;             /* as a compiler is from one of two runs of a suite */
} filter_options;

/* Each array is by id, and true for what is kept. */
typedef struct {
    bool *origins, *spans, *processes;
    bool *threads; /* NULL keeps all */
} selection;

/* A moment of a run: the event of a mark, or else a time. */
typedef struct {
    uint64_t time_ns;
    uint32_t mark;
    bool is_early; /* a time of day before the run, which stands for its start */
} instant;

bool filter_options_any(const filter_options *options);

/* A name that matches nothing is an error that offers near names. Free `*out` in either case. */
bool selection_make(const run_catalog *catalog, site_index *index, const filter_options *options,
                    selection *out, error *failure);
void selection_free(selection *self);

/* Whether a function is on any stack. If not, the error offers near names. */
bool function_pattern_check(const run_catalog *catalog, site_index *index, const char *pattern,
                            error *failure);

/* Reads "1.5s", "200ms", "2" (seconds), "end", a time of day, or a mark's name. Of marks with one
 * name, it takes the first whose id is above `after_mark`, or with "NAME#3" the third. */
bool instant_parse(const profile *whole, const char *text, uint32_t after_mark, instant *out,
                   error *failure);
