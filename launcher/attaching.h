/* heapprof -p PID: records a running process until it ends, or until told to detach. */
#pragma once

#include "launcher/options.h"

/* Returns true once the file is finished. A process that cannot be attached to leaves no file. */
bool attach_and_record(const launcher_options *options, char profile_path[PATH_MAX],
                       error *failure);
