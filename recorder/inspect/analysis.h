/* Reads a capture's memory, and works out all that an inspection reports. Any thread may. */
#pragma once

#include "common/model/inspection.h"
#include "recorder/inspect/capture.h"

/* The strings of `out` go to `strings`. With `leaks_only`, holders and pages are left out. */
void analysis_run(process_capture *capture, bool leaks_only, string_pool *strings, inspection *out);
