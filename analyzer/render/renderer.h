/* What every output format implements. analyzer/cli/formats.c lists them. */
#pragma once

#include "analyzer/query/report.h"

/* Returns false on a failure other than one to write, which the caller sees in ferror. */
typedef bool renderer(FILE *out, const report *whole, error *failure);

/* The rows of a --sql query. As text, a line of column names and then a line a row, with tabs
 * between the values; on a terminal, a short result is aligned instead. As JSON, an array with an
 * object for each row. */
bool render_sql(FILE *out, profile_source *file, const char *sql, bool as_json, error *failure);
