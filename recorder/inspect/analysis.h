/* Reads a capture's memory, and works out all that an inspection reports. Any thread may. */
#pragma once

#include "recorder/inspect/capture.h"

/* How much an analysis works out. Each level includes those before it. */
typedef enum {
    FIND_LEAKS,
    FIND_HOLDERS, /* by their symbols; also what is resident, and the fields that close lost cycles
                   */
    FIND_FIELDS,  /* and types and waste */
} analysis_level;

/* The strings of `out` go to `strings`. */
void analysis_run(process_capture *capture, analysis_level level, string_pool *strings,
                  inspection *out);
