#include "recorder/output/blind_table.h"

/* One of a kind is enough to fail a budget. A few more help the user, and this bounds the rest. */
enum { MOST_OF_A_KIND = 16 };

typedef struct {
    blind_kind kind;
    const char *subject;
    const char *reason; /* NULL for a withdrawal */
} entry;

typedef struct blind_process {
    ARRAY(entry) entries;
    bool has_spans;
} blind_process;

void blind_table_free(blind_table *self)
{
    ARRAY_FREE_WITH(self->processes, ARRAY_FREE(item->entries));
}

static blind_process *process_at(blind_table *self, uint32_t id)
{
    ARRAY_EXTEND(self->processes, (size_t)id + 1);
    return &self->processes.items[id];
}

static bool covers(const entry *self, blind_kind kind, const char *subject)
{
    return self->kind == kind && (self->subject == NULL || self->subject == subject);
}

void blind_table_add(blind_table *self, uint32_t process_id, blind_kind kind, const char *subject,
                     const char *reason)
{
    blind_process *owner = process_at(self, process_id);
    size_t of_kind = 0;
    FOR_EACH (const entry, known, owner->entries) {
        of_kind += known->kind == kind && known->reason != NULL;
        if (covers(known, kind, subject))
            return;
    }
    /* The last place goes to one with no subject, which no single withdrawal can remove. */
    *ARRAY_PUSH(owner->entries) = (entry){kind, of_kind < MOST_OF_A_KIND ? subject : NULL, reason};
    self->changed = true;
}

void blind_table_withdraw(blind_table *self, uint32_t process_id, blind_kind kind,
                          const char *subject)
{
    blind_process *owner = process_at(self, process_id);
    entry withdrawal = {kind, subject, NULL};
    ARRAY_KEEP(owner->entries, !covers(&withdrawal, item->kind, item->subject));
    *ARRAY_PUSH(owner->entries) = withdrawal;
    self->changed = true;
}

void blind_table_inherit(blind_table *self, uint32_t child_id, uint32_t parent_id)
{
    blind_process *child = process_at(self, child_id);
    const blind_process *parent = &self->processes.items[parent_id];
    FOR_EACH (const entry, known, parent->entries)
        if (known->kind != BLIND_ABSENT_CHILD && known->kind != BLIND_SPAN_CALLS)
            *ARRAY_PUSH(child->entries) = *known;
    self->changed |= child->entries.count > 0;
}

void blind_table_note_spans(blind_table *self, uint32_t process_id)
{
    blind_process *owner = process_at(self, process_id);
    self->changed |= !owner->has_spans && owner->entries.count > 0;
    owner->has_spans = true;
}

const char *blind_table_judge_call(const blind_table *self, uint32_t process_id, bool of_copies)
{
    if (process_id >= self->processes.count)
        return NULL;
    FOR_EACH (const entry, known, self->processes.items[process_id].entries) {
        blind_spot spot = {.kind = known->kind, .has_spans = true};
        /* The call that is judged was counted, whatever became of others. */
        if (known->reason != NULL && known->kind != BLIND_SPAN_CALLS &&
            blind_spot_touches(&spot, (blind_question){.of_span = true, .of_copies = of_copies}))
            return known->reason;
    }
    return NULL;
}

void blind_table_list(blind_table *self, blind_spot_list *out)
{
    out->count = 0;
    for (uint32_t id = 0; id < self->processes.count; id++) {
        const blind_process *owner = &self->processes.items[id];
        FOR_EACH (const entry, known, owner->entries)
            if (known->reason != NULL)
                *ARRAY_PUSH(*out) = (blind_spot){id, known->kind, known->reason, owner->has_spans};
    }
    self->changed = false;
}
