/* A perf map, in which a JIT names its code: a line "START SIZE name" for each piece. */
#pragma once

#include "common/base/base.h"

typedef struct {
    uint64_t start, size;
    const char *function;
    const char *file;   /* NULL unless the name is Python's or Node's */
    char made_name[48]; /* where `function` points if the map gives no name */
} perf_map_entry;

/* Reads one line, which it cuts into the strings of `*out`. Returns false for a line of another
 * form, and for one with no end, which may be half written. */
bool perf_map_parse(char *line, perf_map_entry *out);
