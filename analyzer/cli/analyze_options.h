/* The command line of heapprof-analyze, and where its output goes.
 * analyzer/query/option_list.h has its options. */
#pragma once

#include "analyzer/cli/formats.h"

/* Strings point into `arguments`. Free `*out` even after a failure. */
bool analyze_options_parse(int count, char **arguments, report_options *out, error *failure);
void analyze_options_free(report_options *self);

void analyze_write_help(FILE *out);

/* Where a report goes. An ordinary file is replaced only by a report that is whole. */
typedef struct {
    FILE *stream;
    const char *name; /* for messages */
    bool is_staged;   /* false when the stream goes straight to its place */
} output;

/* Refuses a path that is one of the inputs or that holds a profile, and binary for a terminal. */
bool output_check(const report_options *options, error *failure);

/* `path` is NULL for standard output. */
bool output_open(output *self, const char *path, error *failure);

/* With `complete`, puts the report in place, or fails if any write did. Without, discards the
 * report and returns false, leaving `*failure` as it is. */
bool output_close(output *self, bool complete, error *failure);
