/* Has the recorder inspect a process that has no shim, while a tracer holds it still.
 *
 * The process goes on as soon as it has made a copy of itself, to be read in its place. The copy is
 * a child with no exit signal, which the program's waits do not see. It stays stopped, and all that
 * it could run is a call of exit. A second stop has the program collect it. Where a copy could do
 * harm, the process itself is held until the end. */
#pragma once

#include <sys/types.h>

#include "common/base/base.h"

/* Inspects the core file, or the process if `core_path` is NULL. The recorder is beside `library`.
 * Sets a path of PATH_MAX. */
bool snapshot_take(pid_t pid, const char *core_path, const char *library, char *profile_path,
                   error *failure);
