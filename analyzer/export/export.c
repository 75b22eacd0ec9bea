#include "analyzer/export/export.h"

bool export_keeps_process(const report *whole, uint32_t process_id)
{
    return whole->kept.processes == NULL || whole->kept.processes[process_id];
}

const process *export_main_process(const report *whole)
{
    static const process NONE = {.command = "(no process)"};
    const run_catalog *catalog = &whole->profile->catalog;
    size_t id = SCAN(1, catalog->processes.count, at, !export_keeps_process(whole, at));
    return id < catalog->processes.count ? &catalog->processes.items[id] : &NONE;
}

void export_add_note(const report *whole, name_list *notes, const char *format, ...)
{
    *ARRAY_PUSH(*notes) =
        string_pool_take(&whole->profile->catalog.strings, TEXT_OF_ARGUMENTS(format));
}

name_list export_notes(const report *whole)
{
    const profile *run = whole->profile;
    name_list notes = {0};
    if (run->run.sample_bytes > 0)
        export_add_note(whole, &notes,
                        "sampled once in %s: figures of the heap and of copies are estimates",
                        format_bytes(run->run.sample_bytes).text);
    if (run->run.state == STATE_RUNNING)
        export_add_note(whole, &notes, "the program was still running");
    if (whole->sources.count > 1)
        export_add_note(whole, &notes, "the sum of %zu files, whose peaks are added",
                        whole->sources.count);
    if (whole->filtered)
        export_add_note(whole, &notes, "filtered: the figures are of a part of the run");
    if (whole->options->at != NULL)
        export_add_note(whole, &notes, "the run up to %s", format_duration(whole->to_ns).text);
    ARRAY_APPEND(notes, run->warnings);
    return notes;
}

char *export_valgrind_frame(const report *whole, uint32_t location_id, uint32_t depth)
{
    const run_catalog *catalog = &whole->profile->catalog;
    const location *call = &catalog->locations.items[location_id];
    stack_frame source = stack_frame_at(catalog, whole->index, location_id, depth);
    text_builder label;
    fprintf(text_begin(&label), "0x%" PRIX64 ": %s", call->offset, source.function);
    if (source.file[0] != '\0')
        fprintf(label.out, " (%s:%" PRIu32 ")", text_base_name(source.file), source.line);
    else if (call->module != 0)
        fprintf(label.out, " (in %s)", catalog->modules.items[call->module].path);
    return text_finish(&label);
}
