/* Splits a run by program, so that each can be judged as a run of its own. One replay serves all.
 *
 * A program is the name of a file. Its figures are sums over its processes, but for its peak. That
 * is the peak of its worst invocation, which is one process with those of the same program below
 * it. So the peak does not depend on how many invocations a test runner starts at once. */
#pragma once

#include "common/model/profile.h"
#include "common/store/chunk.h"

typedef struct program_table program_table;

/* Takes the processes for which `kept` is true. `whole` must outlive the table. */
program_table *programs_create(profile *whole, const bool *kept);
void programs_destroy(program_table *self);

/* An event_visitor whose context is the table. */
bool programs_visit(void *table, const event *events, size_t count);

/* Call after the replay. Makes the profile's peak the sum of the programs' own. */
void programs_finish(program_table *self);

/* The names of the programs in turn, and then NULL. A NULL table has none. */
const char *programs_name(const program_table *self, size_t index);

/* The run of one program, which lasts until the next call. It has the profile's stacks, spans and
 * processes, and origins of its own. For a name that never ran, it is empty and `is_absent`. */
profile *programs_view(program_table *self, const char *name);

/* Of the viewed program's command lines that both runs have, finds the one whose peak rose most,
 * and by more than both bounds. If there is one, both views take its name and its peak. */
bool programs_view_risen(program_table *before, program_table *after, double percent,
                         uint64_t amount);
