/* A process that was attached to has no LD_PRELOAD for the programs that it starts. While the run
 * lasts, they are given a copy of their environment with what makes them join. */
#pragma once

#include "common/wire/spawn.h"

/* Call on joining a run by attaching. */
void inherit_offer(const run_address *run);

/* Whether there is anything to add to environments now. */
bool inherit_is_offered(void);

/* The room that the copy takes, or 0 if this environment is to stay as it is. */
size_t inherit_size_bytes(char *const *environment);
char *const *inherit_copy(char *const *environment, void *room, size_t size_bytes);
