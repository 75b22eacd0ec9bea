/* The command line of heapprof-analyze. analyzer/query/option_list.h has its options. */
#ifndef ANALYZER_CLI_ANALYZE_OPTIONS_H
#define ANALYZER_CLI_ANALYZE_OPTIONS_H

#include "analyzer/cli/formats.h"

/* Strings point into `arguments`. Free `*out` even after a failure. */
bool analyze_options_parse(int count, char **arguments, report_options *out, error *failure);
void analyze_options_free(report_options *self);

void analyze_write_help(FILE *out);

#endif
