/* Finds the spans that a function held while it was suspended, as a Rust task can across `.await`.
 *
 * A guard's span is begun and ended by one function. For as long as that runs, it is on the stack
 * of every event of the span. So an event without it was made while the function had returned to
 * its executor, and belongs to another task. That does not hold of a span whose context was passed
 * on, or whose guard was returned to a caller, so a path that ever had such a call is exempt. */
#pragma once

#include "recorder/tracking/code.h"

/* All zeroes is an empty table. */
typedef struct {
    ARRAY(struct guarded_path) paths; /* by id */
} guard_table;

/* A guard of a span path has ended at `stack`. It was begun by the function whose code is from
 * `start` to `end` in the process, which are both 0 if its context was passed on. */
void guards_note_end(guard_table *self, const run_catalog *catalog, code_map *code, uint32_t path,
                     uint32_t stack, uint64_t start, uint64_t end);

/* Warns of each path that was charged with an event of another task. */
void guards_warn(guard_table *self, profile_draft *draft);

void guards_free(guard_table *self);
