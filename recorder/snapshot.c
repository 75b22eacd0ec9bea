#include "recorder/snapshot.h"

#include "recorder/inspect/analysis.h"
#include "recorder/processes/identity.h"

static void add_threads(profile_draft *draft, const memory_source *source, process_capture *capture,
                        uint32_t process_id)
{
    FOR_EACH (wire_thread, next, capture->threads) {
        SCOPED char *name = proc_field(proc_path(source->tid, "task/%d/comm", next->tid).text, "");
        snprintf(next->name, sizeof next->name, "%s", name != NULL ? name : source->name);
        *ARRAY_PUSH(draft->profile.catalog.threads) =
            (thread){process_id, next->tid, .name = draft_text(draft, next->name)};
    }
}

bool snapshot_record(recorder *self, memory_source *source, error *failure)
{
    bool is_core = source->core.elf != NULL;
    image *owner = images_add(&self->images, source->job->pid, 0);
    self->draft.profile.catalog.processes.items[owner->id].pid = source->pid;
    images_begin(&self->images, owner, false, source->arguments,
                 number_min(source->argument_bytes, WIRE_MAX_TEXT));
    identity_read(&self->draft, owner, source->name, true);
    source_find_modules(source, &self->draft, &owner->code);
    const char *incomplete = is_core ? source_describe_core(source, &self->draft) : NULL;
    if (!source_step(source))
        return error_set(failure, "the process that traces it was killed");

    process_capture capture;
    inspection found = {.cause = is_core ? INSPECTION_OF_CORE : INSPECTION_OF_SNAPSHOT,
                        .process = owner->id};
    found.name = inspection_cause_names[found.cause];
    channel opened = {&source->job->window, .answer = source_answer, .source = source,
                      .is_core = is_core, .incomplete = incomplete};
    capture_take(&capture, opened, owner, &self->accounts, true,
                 is_core ? CAUSE_EXIT : CAUSE_KNOCK);
    capture.own_pid = source->pid;
    add_threads(&self->draft, source, &capture, owner->id);
    source_complete_modules(source, &capture);
    analysis_run(&capture, FIND_FIELDS, &self->draft.profile.catalog.strings, &found);
    bool is_whole = source_step(source) && !capture.process.broken;
    capture.process.window = NULL; /* it is a part of the job */
    capture_free(&capture);

    found.pause_ns = source->job->pause_ns;
    if (source->job->copy_pid == 0 && !is_core)
        *ARRAY_PUSH(found.notes) =
            "the process could not safely be copied, so it stood still throughout";
    draft_add_inspection(&self->draft, &found);
    images_end(&self->images, owner, source->fatal_signal != 0 ? END_SIGNAL : END_NONE,
               source->fatal_signal);
    commit_profile(&self->decoder.targets, true, NULL, 0);
    writer_wait_until_idle(self->draft.writer);
    const char *reason = is_whole  ? writer_failure(self->draft.writer)
                         : is_core ? "it could not be read to its end"
                                   : "it ended while it was read, or its copy did";
    return reason == NULL || error_set(failure, "%s", reason);
}
