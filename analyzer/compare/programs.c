#include "analyzer/compare/programs.h"

#include "analyzer/inspect/choice.h"
#include "analyzer/replay/ledger.h"
#include "common/model/call_table.h"

typedef struct {
    ARRAY(uint32_t) origins;
    call_table calls;
    uint32_t worst_invocation;
} program;

typedef struct {
    uint32_t program;    /* its number among the names; 0 if it is left out */
    uint32_t invocation; /* the process that began its invocation, and has the next two */
    uint64_t live_bytes, peak_bytes;
} member;

typedef struct {
    sample_weight held, at_peak;
    uint64_t peak_bytes; /* its invocation's, as of `at_peak` */
} origin_state;

struct program_table {
    profile *whole, view;
    string_pool names;
    ARRAY(program) programs; /* by number; a name that was only asked for has none */
    program nobody, *viewed;
    string_pool commands; /* each is a program's name and the arguments of an invocation */
    ARRAY(uint32_t) worst_of_command; /* by its number: an invocation */
    member *members;                  /* by process */
    origin_state *origins;
    ledger live; /* each origin is a group */
};

/* Leaves out the hash with which Cargo ends a test program's name, and which builds change. */
static char *name_of(const process *one)
{
    enum { HASH_DIGITS = 16 };
    SCOPED char *word = text_format("%.*s", (int)strcspn(one->command, " "), one->command);
    char *name = memory_copy_text(one->program ?: text_base_name(word)), *dash = strrchr(name, '-');
    if (dash != NULL && strlen(dash + 1) == HASH_DIGITS &&
        strspn(dash + 1, "0123456789abcdef") == HASH_DIGITS)
        *dash = '\0';
    return name;
}

program_table *programs_create(profile *whole, const bool *kept)
{
    const run_catalog *catalog = &whole->catalog;
    program_table *self = memory_allocate(1, sizeof *self);
    *self =
        (program_table){whole, .members = memory_allocate(catalog->processes.count, sizeof(member)),
                        .origins = memory_allocate(catalog->origins.count, sizeof(origin_state))};
    FOR_EACH_ID (const process, one, id, catalog->processes) {
        SCOPED char *name = kept[id] ? name_of(one) : NULL;
        member parent = self->members[one->parent], *own = &self->members[id];
        own->program = string_pool_number(&self->names, name);
        own->invocation = own->program == parent.program ? parent.invocation : id;
    }
    ARRAY_EXTEND(self->programs, self->names.texts.count + 1);
    ledger_init(&self->live, catalog);
    self->live.sample_bytes = whole->run.sample_bytes;
    for (uint32_t id = 1; id < whole->figures.origins.count; id++) {
        const origin *source = &catalog->origins.items[id];
        *ARRAY_PUSH(self->programs.items[self->members[source->process].program].origins) = id;
        if (source->kind == ORIGIN_HEAP)
            ledger_follow(&self->live, id, id);
    }
    return self;
}

static void clear_view(profile *view)
{
    figures_free(&view->figures);
    ARRAY_FREE(view->catalog.origins);
    ARRAY_FREE(view->catalog.processes);
    ARRAY_FREE(view->inspections);
    ARRAY_FREE(view->blind_spots);
}

void programs_destroy(program_table *self)
{
    if (self == NULL)
        return;
    FOR_EACH (program, one, self->programs) {
        ARRAY_FREE(one->origins);
        call_table_free(&one->calls);
    }
    call_table_free(&self->nobody.calls);
    string_pool_free(&self->commands);
    ARRAY_FREE(self->worst_of_command);
    clear_view(&self->view);
    ledger_free(&self->live);
    string_pool_free(&self->names);
    ARRAY_FREE(self->programs);
    free(self->members);
    free(self->origins);
    free(self);
}

/* Brings `at_peak` up to date, as it must be before the origin changes. Returns its invocation. */
static member *catch_up(program_table *self, uint32_t origin_id)
{
    const member *owner = &self->members[self->whole->catalog.origins.items[origin_id].process];
    member *invocation = &self->members[owner->invocation];
    origin_state *own = &self->origins[origin_id];
    if (own->peak_bytes != invocation->peak_bytes)
        *own = (origin_state){own->held, own->held, invocation->peak_bytes};
    return invocation;
}

static void rise(void *table, uint32_t origin_id, sample_weight amount, UNUSED uint64_t time_ns)
{
    program_table *self = table;
    member *invocation = catch_up(self, origin_id);
    self->origins[origin_id].held.count += amount.count;
    self->origins[origin_id].held.bytes += amount.bytes;
    invocation->live_bytes += amount.bytes;
    invocation->peak_bytes = number_max(invocation->peak_bytes, invocation->live_bytes);
}

static void fall(void *table, uint32_t origin_id, sample_weight amount, uint64_t time_ns)
{
    rise(table, origin_id, (sample_weight){-amount.count, -amount.bytes}, time_ns);
}

bool programs_visit(void *table, const event *events, size_t count)
{
    program_table *self = table;
    const run_catalog *catalog = &self->whole->catalog;
    for (const event *next = events; next < events + count; next++) {
        ledger_add(&self->live, next, rise, fall, self);
        uint32_t number = self->members[catalog->threads.items[next->thread].process].program;
        if (next->call != 0)
            call_table_add(&self->programs.items[number].calls, catalog, next,
                           self->live.sample_bytes);
    }
    return true;
}

static uint32_t *worst_of(program_table *self, const char *command)
{
    uint32_t number = string_pool_number(&self->commands, command);
    ARRAY_EXTEND(self->worst_of_command, number + 1);
    return &self->worst_of_command.items[number];
}

void programs_finish(program_table *self)
{
    figures *sums = &self->whole->figures;
    for (uint32_t id = 1; id < self->whole->catalog.processes.count; id++) {
        uint32_t *worst = &self->programs.items[self->members[id].program].worst_invocation;
        *worst = self->members[id].peak_bytes > self->members[*worst].peak_bytes ? id : *worst;
        if (self->members[id].program == 0 || self->members[id].peak_bytes == 0)
            continue;
        const char *line = self->whole->catalog.processes.items[id].command;
        SCOPED char *command = text_format(
            "%s%s", programs_name(self, self->members[id].program - 1), strchrnul(line, ' '));
        worst = worst_of(self, command);
        *worst = self->members[id].peak_bytes > self->members[*worst].peak_bytes ? id : *worst;
    }
    for (uint32_t id = 1; id < sums->origins.count; id++) {
        const member *invocation = catch_up(self, id);
        bool counts = invocation ==
                      &self->members[self->programs.items[invocation->program].worst_invocation];
        if (self->whole->catalog.origins.items[id].kind != ORIGIN_HEAP)
            continue;
        cost *spent = &sums->origins.items[id];
        cost_subtract(&sums->totals[ORIGIN_HEAP], spent);
        spent->peak_bytes = counts ? self->origins[id].at_peak.bytes : 0;
        spent->peak_blocks = counts ? self->origins[id].at_peak.count : 0;
        cost_add(&sums->totals[ORIGIN_HEAP], spent);
    }
    sums->peak_origin = 0;
    self->whole->is_split = true;
}

const char *programs_name(const program_table *self, size_t index)
{
    return self != NULL && index + 1 < self->programs.count ? self->names.texts.items[index] : NULL;
}

profile *programs_view(program_table *self, const char *name)
{
    const profile *whole = self->whole;
    uint32_t number = string_pool_number(&self->names, name);
    profile *view = &self->view;
    clear_view(view);
    *view = (profile){.run = whole->run,
                      .catalog = {.stacks = whole->catalog.stacks, .spans = whole->catalog.spans},
                      .figures.has_leaks = whole->figures.has_leaks,
                      .is_inspection_named = whole->is_inspection_named,
                      .program = self->names.texts.items[number - 1],
                      .is_absent = number >= self->programs.count};
    program *own = self->viewed = view->is_absent ? &self->nobody : &self->programs.items[number];
    for (size_t i = 0; i <= own->origins.count; i++) {
        uint32_t id = i > 0 ? own->origins.items[i - 1] : 0;
        *ARRAY_PUSH(view->catalog.origins) = whole->catalog.origins.items[id];
        cost_add(&view->figures.totals[whole->catalog.origins.items[id].kind],
                 &whole->figures.origins.items[id]);
        *ARRAY_PUSH(view->figures.origins) = whole->figures.origins.items[id];
    }
    for (size_t id = 0; id < whole->figures.processes.count; id++) {
        *ARRAY_PUSH(view->figures.processes) = whole->figures.processes.items[id];
        *ARRAY_PUSH(view->catalog.processes) = whole->catalog.processes.items[id];
        view->catalog.processes.items[id].is_end_left_out |= self->members[id].program != number;
    }
    /* An empty list would stand for a run that does not inspect. */
    ARRAY_EXTEND(view->inspections, whole->inspections.count > 0);
    FOR_EACH (const inspection, found, whole->inspections)
        if (self->members[found->process].program == number)
            *ARRAY_PUSH(view->inspections) = *found;
    /* A child that was never recorded may have been any program. */
    FOR_EACH (const blind_spot, spot, whole->blind_spots)
        if (spot->process == 0 || spot->kind == BLIND_ABSENT_CHILD ||
            self->members[spot->process].program == number)
            *ARRAY_PUSH(view->blind_spots) = *spot;
    call_table_read(&own->calls, whole->catalog.spans.count, whole->run.duration_ns,
                    &view->figures);
    choice_charge_spans(view);
    return view;
}

static void view_peak_of(program_table *self, const char *command)
{
    const member *worst = &self->members[*worst_of(self, command)];
    self->view.program = command;
    self->view.figures.totals[ORIGIN_HEAP].peak_bytes = worst->peak_bytes;
    for (size_t i = 0; i < self->viewed->origins.count; i++) {
        uint32_t id = self->viewed->origins.items[i];
        self->view.figures.origins.items[i + 1].peak_bytes =
            catch_up(self, id) == worst ? self->origins[id].at_peak.bytes : 0;
    }
}

bool programs_view_risen(program_table *before, program_table *after, double percent,
                         uint64_t amount)
{
    const char *risen = NULL;
    FOR_EACH (char *, command, after->commands.texts) {
        const member *is = &after->members[*worst_of(after, *command)];
        if (&after->programs.items[is->program] != after->viewed)
            continue;
        uint64_t was = before->members[*worst_of(before, *command)].peak_bytes;
        uint64_t rise = number_less(is->peak_bytes, was);
        if (was > 0 && rise > amount && (double)rise * 100 > percent * (double)was) {
            risen = *command;
            amount = rise;
        }
    }
    if (risen == NULL)
        return false;
    view_peak_of(before, risen);
    view_peak_of(after, risen);
    return true;
}
