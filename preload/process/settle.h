/* The part of the start that must wait until libc is ready. */
#ifndef PRELOAD_PROCESS_SETTLE_H
#define PRELOAD_PROCESS_SETTLE_H

#include "preload/core/shim.h"

/* Puts the run's address in the environment and registers the fork handler, once. Does nothing
 * before libc has set `environ`. */
void settle_in(void);

#endif
