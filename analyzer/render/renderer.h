/* What every output format implements. analyzer/cli/formats.c lists them. */
#pragma once

#include "analyzer/query/report.h"

/* Returns false on a failure other than one to write, which the caller sees in ferror. */
typedef bool renderer(FILE *out, const report *whole, error *failure);
