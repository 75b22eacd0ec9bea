/* The rows of a --sql query. */
#pragma once

#include "analyzer/replay/source.h"

/* As text, a line of column names and then a line a row, with tabs between the values; on a
 * terminal, a short result is aligned instead. As JSON, an array with an object for each row. */
bool render_sql(FILE *out, profile_source *file, const char *sql, bool as_json, error *failure);
