#include "recorder/snapshot.h"

#include "recorder/ingest/commit.h"
#include "recorder/inspect/analysis.h"

static void add_threads(profile_draft *draft, const memory_source *source, process_capture *capture,
                        uint32_t process_id)
{
    FOR_EACH (wire_thread, next, capture->threads) {
        SCOPED char *name = proc_field(proc_path(source->tid, "task/%d/comm", next->tid).text, "");
        if (name != NULL)
            snprintf(next->name, sizeof next->name, "%s", name);
        *ARRAY_PUSH(draft->profile.catalog.threads) =
            (thread){process_id, next->tid, .name = draft_text(draft, next->name)};
    }
}

bool snapshot_record(recorder *self, memory_source *source, error *failure)
{
    image *owner = images_add(&self->images, source->pid, 0);
    images_begin(&self->images, owner, false, source->arguments,
                 number_min(source->argument_bytes, WIRE_MAX_TEXT));
    source_find_modules(source, &self->draft, &owner->code);
    if (!source_step(source))
        return error_set(failure, "the process that traces it was killed");

    process_capture capture;
    inspection found = {.cause = INSPECTION_OF_SNAPSHOT, .process = owner->id};
    found.name = inspection_cause_names[found.cause];
    channel opened = {&source->job->window, .answer = source_answer, .source = source};
    capture_take(&capture, opened, owner, &self->accounts, true, CAUSE_KNOCK);
    add_threads(&self->draft, source, &capture, owner->id);
    source_complete_modules(source, &capture);
    analysis_run(&capture, false, &self->draft.profile.catalog.strings, &found);
    bool is_whole = source_step(source) && !capture.process.broken;
    capture.process.window = NULL; /* it is a part of the job */
    capture_free(&capture);

    found.pause_ns = source->job->pause_ns;
    if (source->job->copy_pid == 0)
        *ARRAY_PUSH(found.notes) =
            "the process could not safely be copied, so it stood still throughout";
    draft_add_inspection(&self->draft, &found);
    images_end(&self->images, owner, END_NONE, 0);
    commit_profile(&self->decoder.targets, true, NULL, 0);
    writer_wait_until_idle(self->draft.writer);
    const char *reason = is_whole ? writer_failure(self->draft.writer)
                                  : "it ended while it was read, or its copy did";
    return reason == NULL || error_set(failure, "%s", reason);
}
