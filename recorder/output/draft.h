/* The profile while it is being recorded: the main thread's catalog, warnings and run facts.
 * The writer thread keeps a copy, which draft_send brings up to date. */
#pragma once

#include "recorder/output/blind_table.h"
#include "recorder/output/interner.h"
#include "recorder/output/writer.h"

typedef struct {
    profile profile; /* its figures stay empty: the sink's tally has them */
    interner ids;
    blind_table blind;      /* draft_send lists it in the profile */
    id_map failure_numbers; /* by origin: its place in the profile's failures, from 1 */
    update_marks sent;
    writer *writer; /* NULL drops all that would be written */
    bool is_urgent; /* it has an inspection of a process that may soon be killed */
    bool changed;   /* since the last commit */
    /* A child may hold blocks of a process that has ended, and an inspection reads their origins.
     */
    bool keeps_origins;
} profile_draft;

/* Takes over `output`, which may be NULL. The draft must not move afterwards. */
void draft_init(profile_draft *self, writer *output);
void draft_free(profile_draft *self);

/* Lets the writer finish its jobs, and ends it. Nothing is written after this. */
void draft_close_writer(profile_draft *self);

/* Adds a warning to the profile, unless it has very many. */
void draft_warn(profile_draft *self, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Records that calls of a process may be missed, which the profile also has as a warning. `subject`
 * is the path of the module or program that it is about, or "". */
void draft_add_blind_spot(profile_draft *self, uint32_t process_id, blind_kind kind,
                          const char *subject, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* Says that those calls are seen after all, before or after the blind spot is added, and also in
 * children that are forked later. A `subject` of NULL stands for all of that kind. */
void draft_withdraw_blind_spot(profile_draft *self, uint32_t process_id, blind_kind kind,
                               const char *subject);

void draft_add_failure(profile_draft *self, uint32_t origin_id, uint64_t size_bytes);

/* Takes over an inspection. Its strings need last only for this call. */
void draft_add_inspection(profile_draft *self, inspection *found);

/* Gives the writer a page of costs. If it is final, its origins may be zeroed in this catalog. */
void draft_send_costs(profile_draft *self, cost_page page);

/* Gives the writer what is new in the catalog. There must be a writer. */
void draft_send(profile_draft *self);

/* Gives the row of a process for changing, and has the next draft_send send it again. */
static inline process *draft_change_process(profile_draft *self, uint32_t id)
{
    update_marks_change(&self->sent.processes, id);
    return &self->profile.catalog.processes.items[id];
}

/* The catalog's own copy of a string. Equal strings have equal addresses. */
static inline const char *draft_text(profile_draft *self, const char *text)
{
    return string_pool_add(&self->profile.catalog.strings, text);
}
