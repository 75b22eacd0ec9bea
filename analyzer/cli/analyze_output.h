/* Where a report goes. An ordinary file is replaced only by a report that is whole. */
#ifndef ANALYZER_CLI_ANALYZE_OUTPUT_H
#define ANALYZER_CLI_ANALYZE_OUTPUT_H

#include "analyzer/cli/analyze_options.h"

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

#endif
