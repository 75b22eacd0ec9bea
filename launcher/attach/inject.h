/* Makes a running process join a run. docs/architecture.md tells the steps, and why each is safe.
 */
#pragma once

#include "common/base/base.h"
#include "common/wire/spawn.h"

/* Returns once the process's events count, or with why they will not. */
bool inject_shim(pid_t pid, const char *library_path, const run_address *run, bool inspects,
                 error *failure);
