/* The HEAPPROF_ variables of common/wire/setting_list.h. One that is empty counts as not set. */
#pragma once

#include "common/base/base.h"
#include "common/wire/wire.h"

/* Fills in the run's settings from the environment. */
bool settings_read(wire_control *out, error *failure);

/* HEAPPROF_OUT, with its % forms; or NULL. */
const char *settings_output(void);

/* Lists the variables of a process in the run that would have changed a setting, had it been the
 * first. Returns whether there are any. */
bool settings_find_unused(int32_t pid, char *out, size_t size_bytes);
