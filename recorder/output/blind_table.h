/* The blind spots of each process while it is recorded. Use it through draft.h. */
#pragma once

#include "common/model/blind_spot.h"

/* All zeroes is an empty table. Strings are the catalog's, and are compared by address. */
typedef struct {
    ARRAY(struct blind_process) processes; /* by id */
    bool changed;                          /* since blind_table_list */
} blind_table;

void blind_table_free(blind_table *self);

/* `subject` is the module or program that it is about. Does nothing if the process has this blind
 * spot already, or if it was withdrawn. */
void blind_table_add(blind_table *self, uint32_t process_id, blind_kind kind, const char *subject,
                     const char *reason);

/* Says that those calls are seen after all, before or after the blind spot is added. A `subject`
 * of NULL stands for all of that kind. */
void blind_table_withdraw(blind_table *self, uint32_t process_id, blind_kind kind,
                          const char *subject);

/* Gives a forked child what was added and withdrawn for its parent's code. */
void blind_table_inherit(blind_table *self, uint32_t child_id, uint32_t parent_id);

/* Notes that the process has begun a span. */
void blind_table_note_spans(blind_table *self, uint32_t process_id);

/* The reason that a call which ends now in that process is not measured, or NULL. */
const char *blind_table_judge_call(const blind_table *self, uint32_t process_id, bool of_copies);

/* Replaces the items of `out` with the blind spots that stand. */
void blind_table_list(blind_table *self, blind_spot_list *out);
