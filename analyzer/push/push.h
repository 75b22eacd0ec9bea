/* --push: sends a profile to Pyroscope or Parca. It reads only the summaries, and has closed the
 * file before it talks to the server, so no server can hold up the recorder or the program. */
#pragma once

#include "analyzer/query/report.h"

/* With `every_ns`, returns when the run has ended, or on SIGINT or SIGTERM, after a last push. */
bool push_run(const report_options *asked, error *failure);
