#include "common/model/profile.h"

const char *const run_state_names[] = {"running", "complete", "truncated", NULL};

void profile_init(profile *self)
{
    *self = (profile){0};
    catalog_init(&self->catalog);
}

void profile_free(profile *self)
{
    ARRAY_FREE(self->warnings);
    ARRAY_FREE(self->blind_spots);
    ARRAY_FREE(self->failures);
    ARRAY_FREE_WITH(self->inspections, inspection_free(item));
    figures_free(&self->figures);
    catalog_free(&self->catalog);
}

void profile_warn(profile *self, const char *format, ...)
{
    enum { MOST_BYTES = 1023 };
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    text[strnlen(text, MOST_BYTES)] = '\0';
    const char *warning = string_pool_add(&self->catalog.strings, text);
    if (!ARRAY_FIND(self->warnings, *item == warning))
        *ARRAY_PUSH(self->warnings) = warning;
}

/* Format 1 has its blind spots only as warnings. */
static void find_blind_spots(profile *loaded)
{
    static const struct {
        const char *words;
        blind_kind kind;
    } known[] = {
        {" comes before the profiler's; ", BLIND_OWN_MALLOC},
        {", which is not followed; blocks ", BLIND_ALLOCATOR_CALLS},
        {": it was loaded with RTLD_DEEPBIND", BLIND_DEEP_BIND},
        {": dlmopen gave it a libc of its own", BLIND_NAMESPACE},
        {" join the run, and is not in the profile: ", BLIND_ABSENT_CHILD},
        {" would nest more than 256 deep", BLIND_SPAN_CALLS},
        {" is not counted: too many are open at once", BLIND_SPAN_CALLS},
    };
    FOR_EACH (const char *, warning, loaded->warnings)
        for (size_t i = 0; i < COUNT_OF(known); i++)
            if (strstr(*warning, known[i].words) != NULL)
                *ARRAY_PUSH(loaded->blind_spots) =
                    (blind_spot){.kind = known[i].kind, .reason = *warning, .has_spans = true};
}

/* Format 2 has only names, and a program could call its own inspection "exit". So that name is
 * believed only if the process did exit. The exit of an attached process often went unseen. */
static void infer_cause(const profile *loaded, inspection *found)
{
    end_kind end = loaded->catalog.processes.items[found->process].end;
    bool has_exited = end == END_EXIT || (end == END_UNKNOWN && loaded->run.attached);
    found->cause_is_inferred = true;
    if (strcmp(found->name, "exit") == 0 && (has_exited || found->unmeasured != NULL))
        found->cause = INSPECTION_AT_EXIT;
    else if (strcmp(found->name, "request") == 0)
        found->cause = INSPECTION_BY_REQUEST;
}

void profile_migrate(profile *loaded)
{
    if (loaded->format_version < 2)
        find_blind_spots(loaded);
    if (loaded->format_version >= 3)
        return;
    for (size_t i = 0; i < loaded->inspections.count; i++)
        infer_cause(loaded, &loaded->inspections.items[i]);
    /* These formats have no evidence of a process's end but how it ended. */
    for (size_t id = 1; id < loaded->catalog.processes.count; id++)
        loaded->catalog.processes.items[id].is_followed_to_end =
            loaded->catalog.processes.items[id].end != END_NONE;
}
