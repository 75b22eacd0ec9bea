#include "recorder/output/draft.h"

enum { MAX_WARNINGS = 40 };

void draft_init(profile_draft *self, writer *output)
{
    *self = (profile_draft){.sent = UPDATE_FIRST_MARKS, .writer = output};
    profile_init(&self->profile);
    interner_init(&self->ids, &self->profile.catalog);
}

void draft_free(profile_draft *self)
{
    assert(self->writer == NULL); /* its queued jobs point into the catalog's strings */
    blind_table_free(&self->blind);
    id_map_free(&self->failure_numbers);
    interner_free(&self->ids);
    profile_free(&self->profile);
}

void draft_close_writer(profile_draft *self)
{
    if (self->writer != NULL)
        writer_destroy(self->writer);
    self->writer = NULL;
}

void draft_warn(profile_draft *self, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    bool has_room = self->profile.warnings.count < MAX_WARNINGS;
    profile_warn(&self->profile, "%s", has_room ? text : "further warnings are left out");
    self->changed = true;
}

void draft_add_blind_spot(profile_draft *self, uint32_t process_id, blind_kind kind,
                          const char *subject, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    blind_table_add(&self->blind, process_id, kind, draft_text(self, subject),
                    draft_text(self, text));
    self->changed = true;
}

void draft_withdraw_blind_spot(profile_draft *self, uint32_t process_id, blind_kind kind,
                               const char *subject)
{
    blind_table_withdraw(&self->blind, process_id, kind, draft_text(self, subject));
    self->changed = true;
}

void draft_add_failure(profile_draft *self, uint32_t origin_id, uint64_t size_bytes)
{
    size_t index = id_map_number(&self->failure_numbers, origin_id) - 1;
    ARRAY_EXTEND(self->profile.failures, index + 1);
    failed_allocation *row = &self->profile.failures.items[index];
    *row =
        (failed_allocation){origin_id, row->calls + 1, number_max(row->largest_bytes, size_bytes)};
    update_marks_change(&self->sent.failures, index);
    self->changed = true;
}

void draft_send(profile_draft *self)
{
    assert(self->writer != NULL);
    if (self->blind.changed) {
        blind_table_list(&self->blind, &self->profile.blind_spots);
        self->sent.blind_spots = 0;
    }
    writer_submit(self->writer,
                  (writer_job){JOB_UPDATE, .news = update_take(&self->profile, &self->sent)});
}

void draft_send_costs(profile_draft *self, cost_page page)
{
    run_catalog *catalog = &self->profile.catalog;
    assert(page.first + page.count <= self->sent.origins);
    writer_submit(self->writer, (writer_job){JOB_COSTS, .page = page});
    bool is_needed = !page.is_final || self->keeps_origins;
    /* At the end of the run, guards_warn looks at the origins that are in spans. */
    for (size_t i = 0; i < page.count && !is_needed; i++)
        is_needed = catalog->origins.items[page.first + i].span != 0;
    if (!is_needed)
        ARRAY_RELEASE(catalog->origins, page.first, page.count);
}

void draft_add_inspection(profile_draft *self, inspection *found)
{
    if (self->writer != NULL) {
        inspection *copy = memory_allocate(1, sizeof *copy);
        inspection_copy(copy, found, &self->profile.catalog.strings);
        draft_send(self);
        writer_submit(self->writer, (writer_job){JOB_INSPECTION, .found = copy});
        self->changed = true;
    }
    inspection_free(found);
}
