/* --watch: follows a running profile on the terminal, or in plain lines if there is none. */
#pragma once

#include "analyzer/query/report.h"

/* Returns when the run has ended, or the user has left. */
bool watch_run(const report_options *options, error *failure);
