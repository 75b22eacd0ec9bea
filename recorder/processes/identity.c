#include "recorder/processes/identity.h"

#include <envz.h>

#include "common/base/proc.h"

static char *join_arguments(const char *arguments, size_t length)
{
    text_builder builder;
    FILE *out = text_begin(&builder);
    for (const char *next = arguments; next < arguments + length; next += strlen(next) + 1) {
        fputs(next == arguments ? "" : " ", out);
        text_write_shell_word(out, next);
    }
    fputs(length == WIRE_MAX_TEXT ? " ..." : "", out);
    return text_finish(&builder);
}

void identity_begin(profile_draft *draft, const image *owner, const char *arguments, size_t length)
{
    process *row = draft_change_process(draft, owner->id);
    const process *parent = &draft->profile.catalog.processes.items[row->parent];
    if (length > 0) {
        SCOPED char *command = join_arguments(arguments, length);
        row->command = draft_text(draft, command);
    } else if (row->parent != 0) {
        row->command = parent->command;
        row->program = parent->program;
        row->rank = parent->rank;
    }
}

/* Returns the arguments as they are now, without the padding that follows a title; or NULL. */
static char *read_arguments(const image *owner, size_t *length)
{
    char *text = proc_read(proc_path(owner->pid, "cmdline").text, length);
    while (text != NULL && *length > 0 &&
           (*length >= WIRE_MAX_TEXT || text[*length - 1] == '\0' || text[*length - 1] == ' '))
        text[--*length] = '\0';
    return text;
}

void identity_read(profile_draft *draft, const image *owner, const char *program, bool is_attached)
{
    static const char *const RANKS[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "MV2_COMM_WORLD_RANK", "SLURM_PROCID"};
    process *row = draft_change_process(draft, owner->id);
    size_t length = 0;
    SCOPED char *variables = proc_read(proc_path(owner->pid, "environ").text, &length);
    row->program = draft_text(draft, program);
    for (size_t i = 0; i < COUNT_OF(RANKS) && row->rank == NULL; i++)
        row->rank = draft_text(draft, envz_get(variables, length, RANKS[i]));
    SCOPED char *arguments = is_attached ? read_arguments(owner, &length) : NULL;
    if (arguments != NULL && strlen(arguments) < length)
        identity_begin(draft, owner, arguments, length);
    else if (arguments != NULL && length > 0)
        row->command = draft_text(draft, arguments);
}

void identity_read_title(profile_draft *draft, const image *owner)
{
    size_t length;
    SCOPED char *first =
        owner->began && !owner->ended && !owner->execing ? read_arguments(owner, &length) : NULL;
    if (first == NULL || *first == '\0')
        return;
    const char *command = draft->profile.catalog.processes.items[owner->id].command;
    SCOPED char *quoted = join_arguments(first, 1);
    if (!text_starts_with(command, quoted) && !text_starts_with(command, first))
        draft_change_process(draft, owner->id)->title = draft_text(draft, first);
}
