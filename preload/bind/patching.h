/* Has the allocators patched that a preloaded shim's exports do not reach: those of the modules
 * that came with the program, and then that of each module as it is loaded. */
#pragma once

#include <stdbool.h>

/* Call once, when the process has joined a run. Returns whether the malloc that comes first in the
 * search order is followed. */
bool patching_start(void);

/* Call when a module is about to run its constructors. `address` is any in the module. */
void patching_see_module(const void *address);
