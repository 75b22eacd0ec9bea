/* The top and the bottom of the report: the run, warnings, totals, hints and what to try. */

#include "analyzer/sections/sections.h"
#include "common/model/process_text.h"
#include "common/symbols/runtime.h"
#include "common/symbols/symbols.h"

enum { LEAST_NAME_COLUMNS = 36 }; /* of a command or a span, which may then need a second line */

const process *section_first_program(const run_catalog *catalog)
{
    uint32_t id = catalog->processes.count > 1 ? 1 : 0;
    for (uint32_t next = 2; next < catalog->processes.count; next++) {
        const process *one = &catalog->processes.items[next],
                      *earlier = &catalog->processes.items[id];
        if (earlier->end == END_EXEC && one->parent == id && one->pid == earlier->pid)
            id = next;
    }
    return &catalog->processes.items[id];
}

static void write_title(sheet *out)
{
    const report *whole = out->whole;
    const run_catalog *catalog = &whole->profile->catalog;
    const run_facts *run = &whole->profile->run;
    const process *first = &catalog->processes.items[catalog->processes.count > 1 ? 1 : 0];
    quantity end = process_describe_end(section_first_program(catalog));
    if (whole->sources.count > 1)
        snprintf(end.text, sizeof end.text, "%u files, up to", (unsigned)whole->sources.count);
    else if (run->state != STATE_COMPLETE)
        snprintf(end.text, sizeof end.text, "%s",
                 run->state == STATE_RUNNING ? "still running" : "truncated");
    else if (section_first_program(catalog)->end == END_NONE)
        snprintf(end.text, sizeof end.text, "detached");

    char facts[200];
    size_t processes = catalog->processes.count - 1, threads = catalog->threads.count - 1;
    snprintf(facts, sizeof facts, "%s%s %s, %s process%s, %s thread%s", end.text,
             whole->sources.count > 1 ? "" : " after", format_duration(run->duration_ns).text,
             format_count(processes).text, processes == 1 ? "" : "es", format_count(threads).text,
             spell_plural(threads));
    const inspection *only = profile_snapshot(whole->profile);
    if (only != NULL && whole->sources.count <= 1)
        snprintf(facts, sizeof facts, "%s of pid %d, %s thread%s%s%s",
                 inspection_cause_names[only->cause], first->pid, format_count(threads).text,
                 spell_plural(threads),
                 only->pause_ns > 0         ? ", paused for "
                 : first->end == END_SIGNAL ? ", "
                                            : "",
                 only->pause_ns > 0         ? format_duration(only->pause_ns).text
                 : first->end == END_SIGNAL ? end.text
                                            : "");
    size_t width = out->text != NULL ? number_less(out->width - 4, strlen(facts)) : SIZE_MAX;
    width = number_max(width, LEAST_NAME_COLUMNS);
    SCOPED char *command = grid_fit(section_command(first, width), width, false);
    sheet_title(out, command, "    %s", facts);
}

/* `value` may be NULL. */
static void write_option(FILE *out, const char *option, const char *value)
{
    if (value == NULL)
        return;
    fprintf(out, " %s ", option);
    text_write_shell_word(out, value);
}

static void write_options(FILE *out, const char *option, name_list values)
{
    FOR_EACH (const char *, value, values)
        write_option(out, option, *value);
}

void section_write_filters(FILE *out, const filter_options *filter)
{
    write_options(out, "--span", filter->spans);
    write_options(out, "--exclude-span", filter->excluded_spans);
    write_options(out, "--function", filter->functions);
    write_options(out, "--exclude-function", filter->excluded_functions);
    write_options(out, "--process", filter->processes);
    write_options(out, "--exclude-process", filter->excluded_processes);
    write_options(out, "--tag", filter->tags);
    write_options(out, "--thread", filter->threads);
    write_option(out, "--from", filter->from);
    write_option(out, "--to", filter->to);
}

/* Of the keys of the JSON report. It is independent of the version of the profile file. */
enum { JSON_FORMAT_VERSION = 1 };

static void write_facts(sheet *out, size_t warning_count)
{
    const report *whole = out->whole;
    const run_facts *run = &whole->profile->run;
    json_writer *json = out->json;
    json_unsigned(json, "format_version", JSON_FORMAT_VERSION);
    json_string(json, "state", run_state_names[run->state]);
    json_bool(json, "attached", run->attached);
    json_bool(json, "sampled",
              run->sample_bytes > 0 ||
                  (whole->base != NULL && whole->base->profile->run.sample_bytes > 0));
    json_unsigned(json, "sample_bytes", run->sample_bytes);
    section_margin_fields(out, whole->profile->figures.totals);
    json_unsigned(json, "events_from_ns", run->events_from_ns);
    json_unsigned(json, "duration_ns", run->duration_ns);
    json_unsigned(json, "from_ns", whole->from_ns);
    json_unsigned(json, "to_ns", whole->to_ns);
    row_texts(out, "warnings", whole->profile->warnings.items, warning_count);

    json_begin_object(json, "profiler");
    json_unsigned(json, "recorder_bytes", run->recorder_bytes);
    json_unsigned(json, "ring_bytes", run->ring_bytes);
    json_unsigned(json, "waited_ns", run->waited_ns);
    json_unsigned(json, "lost_events", run->lost_events);
    json_unsigned(json, "verified_stacks", run->verified_stacks);
    json_unsigned(json, "wrong_stacks", run->wrong_stacks);
    json_end_object(json);
}

/* A runtime names the functions of a script only when it is asked to. Returns the settings that ask
 * it, if a tenth of the calls are left in a runtime, and no generated code has a name; or NULL. */
static const char *missing_settings(const report *whole)
{
    static const char *const RUNTIMES[][2] = {
        {"python3", "Python 3.12 or later with PYTHONPERFSUPPORT=1 PYTHONMALLOC=malloc"},
        {"node", "node with --perf-basic-prof --interpreted-frames-native-stack"},
        {"jvm", "java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                "-XX:+DumpPerfMapAtExit"}};
    const run_catalog *catalog = &whole->profile->catalog;
    uint64_t calls[COUNT_OF(RUNTIMES)] = {0};
    const char *settings = NULL;
    FOR_EACH (const site, one, whole->sites) {
        const char *name = text_base_name(one->module);
        name += text_starts_with(name, "lib") ? strlen("lib") : 0;
        uint32_t call = site_index_location(whole->index, one->id);
        uint32_t holder = call != 0 ? catalog->locations.items[call].module : 0;
        if (one->named && call != 0 && runtime_is_generated(catalog->modules.items[holder].path))
            return NULL;
        for (size_t i = 0; i < COUNT_OF(RUNTIMES); i++)
            if (strcspn(name, ".") == strlen(RUNTIMES[i][0]) &&
                text_starts_with(name, RUNTIMES[i][0]) &&
                (calls[i] += one->costs[ORIGIN_HEAP].calls) >
                    whole->profile->figures.totals[ORIGIN_HEAP].calls / 10)
                settings = RUNTIMES[i][1];
    }
    return settings;
}

size_t section_heading(sheet *out)
{
    const report *whole = out->whole;
    size_t count = whole->profile->warnings.count, shown = number_min(count, out->most_rows);
    if (out->json != NULL)
        write_facts(out, sheet_is_json(out) ? count : shown);
    write_title(out);
    if (whole->filtered) {
        SCOPED text_builder filters;
        section_write_filters(text_begin(&filters), &whole->options->filter);
        sheet_note(out, "Only: ", "%s", text_finish(&filters) + 1);
    }
    if (whole->profile->run.attached)
        sheet_line(out, "Attached while it ran: the figures cover only this period, and leave out "
                        "older blocks.");
    if (whole->profile->run.sample_bytes > 0)
        sheet_line(out, "Sampled once in %s: figures marked ~ are estimates, as are their shares.",
                   format_bytes(whole->profile->run.sample_bytes).text);

    const char *settings = missing_settings(whole);
    if (settings != NULL && !whole->filtered)
        sheet_note(out, "Note: ", "to see your own functions, run %s", settings);

    if (out->colour && count > 0)
        fputs("\033[33m", out->text);
    for (size_t i = 0; i < shown; i++)
        sheet_note(out, "Warning: ", "%s", whole->profile->warnings.items[i]);
    if (shown < count)
        sheet_note(out, "Warning: ", "%zu more (--top 0 lists them)", count - shown);
    if (out->colour && count > 0)
        fputs("\033[0m", out->text);
    if (whole->base != NULL)
        sheet_note(out, "Compared with ", "%s", whole->options->diff_base);
    return shown;
}

/* The RSS ends the peak's line of text, and has a tile of its own on the page. */
static void write_peak(sheet *out)
{
    enum { FIGURE_END = 22 }; /* the column at which sheet_total ends a figure */
    const report *whole = out->whole;
    const figures *sums = &whole->profile->figures;
    uint64_t peak_bytes = sums->totals[ORIGIN_HEAP].peak_bytes;
    quantity peak_rss = format_bytes(sums->peak_rss_bytes);
    char rss[64] = "", when[48] = "";
    if (figures_share_much(sums) && !whole->filtered)
        snprintf(rss, sizeof rss, "   (peak PSS %.12s, RSS %.12s)",
                 format_bytes(sums->peak_pss_bytes).text, peak_rss.text);
    else if (sums->peak_rss_bytes > 0 && !whole->filtered)
        snprintf(rss, sizeof rss, "   (peak RSS %s)", peak_rss.text);
    if (peak_bytes > 0)
        snprintf(when, sizeof when, " at %s", format_duration(sums->peak_time_ns).text);

    const run_catalog *catalog = &whole->profile->catalog;
    uint32_t span = catalog->origins.items[sums->peak_origin].span;
    size_t used = FIGURE_END + strlen(when) + strlen(", in span \"\"") + strlen(rss);
    SCOPED char *path = sheet_span_path(out, catalog, span);
    SCOPED char *fitted =
        grid_fit(path, number_max(number_less(out->width, used), LEAST_NAME_COLUMNS), true);
    sheet_total(out, "Peak heap", "peak_bytes", spell_bytes(whole, peak_bytes), "%s%s%s%s%s",
                whole->programs != NULL    ? ", the sum of the programs' peaks"
                : whole->sources.count > 1 ? ", the sum of the files' peaks"
                                           : when,
                span != 0 ? ", in span \"" : "", fitted, span != 0 ? "\"" : "",
                out->text != NULL ? rss : "");
    if (out->html != NULL && sums->peak_rss_bytes > 0)
        sheet_total(out, "Peak RSS", "peak_rss_bytes", peak_rss, "%s%s",
                    figures_share_much(sums) ? "the peak PSS is " : "of whole processes",
                    figures_share_much(sums) ? format_bytes(sums->peak_pss_bytes).text : "");
}

static void write_margins(sheet *out)
{
    uint64_t interval_bytes = out->whole->profile->run.sample_bytes;
    const cost *heap = &out->whole->profile->figures.totals[ORIGIN_HEAP];
    uint64_t peak_margin_bytes = sampling_margin_bytes(heap->peak_bytes, interval_bytes);
    sheet_line(out, "Sampled error, 19 times in 20: peak ±%s, allocated ±%s, live ±%s",
               format_bytes(peak_margin_bytes).text,
               format_bytes(sampling_margin_bytes(heap->bytes, interval_bytes)).text,
               format_bytes(sampling_margin_bytes(heap->live_bytes, interval_bytes)).text);
    if (peak_margin_bytes > heap->peak_bytes / 5)
        sheet_note(out, "Note: ",
                   "the peak rests on few samples, and may be far too high: sample more often.");
}

/* The totals of snapshots, which have no calls. */
static void write_heap(sheet *out)
{
    FOR_EACH_CHOSEN (found, out->whole->profile, NULL) {
        heap_group total = inspection_heap_total(found);
        if (!found->is_walked) {
            sheet_total(out, "In use", "used_bytes", (quantity){NOT_MEASURED}, "%s%s",
                        found->allocator != NULL ? "; its allocator is " : "",
                        found->allocator ?: "");
            continue;
        }
        sheet_total(out, "In use", "used_bytes", format_bytes(total.used_bytes),
                    " in %s block%s of %s", format_count(total.used_blocks).text,
                    spell_plural(total.used_blocks), found->allocator);
        sheet_total(out, "Free", "free_bytes", format_bytes(total.free_bytes), " in %u arena%s",
                    total.arena, spell_plural(total.arena));
    }
}

size_t section_totals(sheet *out)
{
    const report *whole = out->whole;
    const figures *sums = &whole->profile->figures;
    const cost *heap = &sums->totals[ORIGIN_HEAP], *copy = &sums->totals[ORIGIN_COPY];
    if (whole->base != NULL && out->html == NULL)
        return 0; /* section_diff has both runs' */
    section_total_fields(out, "totals", whole);
    if (profile_snapshot(whole->profile) != NULL) {
        write_heap(out);
        section_leak_total(out);
        return 0;
    }
    write_peak(out);
    char more[64] = "";
    if (heap->temporary > 0)
        snprintf(more, sizeof more, ", %s temporary",
                 spell_share(heap->temporary, heap->calls).text);
    sheet_total(out, "Allocated", "allocated_bytes", spell_bytes(whole, heap->bytes),
                " in %s call%s%s", spell_calls(whole, heap->calls).text, spell_plural(heap->calls),
                more);

    more[0] = '\0';
    if (report_is_cut_short(whole))
        snprintf(more, sizeof more, " at %s", format_duration(whole->to_ns).text);
    else if (whole->profile->run.state == STATE_RUNNING && !whole->filtered &&
             figures_latest_rss_bytes(sums) > 0)
        snprintf(more, sizeof more, "   (RSS now %s)",
                 format_bytes(figures_latest_rss_bytes(sums)).text);
    sheet_total(out,
                report_is_cut_short(whole) ? "Live" : report_metric_title(whole, METRIC_LIVE).text,
                "live_bytes", spell_bytes(whole, heap->live_bytes), " in %s block%s%s",
                spell_calls(whole, heap->live_blocks).text, spell_plural(heap->live_blocks), more);
    section_leak_total(out);
    if (copy->calls > 0)
        sheet_total(out, "Copied", "copied_bytes", spell_bytes(whole, copy->bytes), " in %s call%s",
                    spell_calls(whole, copy->calls).text, spell_plural(copy->calls));
    if (whole->profile->run.sample_bytes > 0)
        write_margins(out);
    return 0;
}

/* Says why the peak RSS is far above the peak heap, as far as the totals can tell. */
static void suggest_inspecting(sheet *out)
{
    enum {
        MUCH_LIVE_BYTES = 1 << 20,
        NOTABLE_GAP_BYTES = 16 << 20, /* a smaller gap may be just code and libraries */
        BLOCK_OVERHEAD_BYTES = 16,    /* on average: glibc adds 8 bytes and rounds up to 16 */
    };
    const report *whole = out->whole;
    const run_facts *run = &whole->profile->run;
    const figures *sums = &whole->profile->figures;
    const cost *heap = &sums->totals[ORIGIN_HEAP];
    uint64_t resident_bytes =
        figures_share_much(sums) ? sums->peak_pss_bytes : sums->peak_rss_bytes;
    uint64_t gap_bytes =
        number_less(resident_bytes, number_plus(heap->peak_bytes, run->ring_bytes));
    uint64_t mapped_bytes = sums->totals[ORIGIN_MAPPING].peak_bytes;
    uint64_t overhead_bytes = heap->peak_blocks * BLOCK_OVERHEAD_BYTES;
    char cause[128] = "";
    if (mapped_bytes > gap_bytes / 4)
        snprintf(cause, sizeof cause,
                 "The program's own mappings reached %s: see --metric mapped-peak. ",
                 format_bytes(mapped_bytes).text);
    else if (overhead_bytes > gap_bytes / 2)
        snprintf(cause, sizeof cause,
                 "Its blocks are so small that the allocator adds about %s to them. ",
                 format_bytes(overhead_bytes).text);
    if (!whole->filtered && gap_bytes >= number_max(NOTABLE_GAP_BYTES, heap->peak_bytes))
        sheet_note(out, "Note: ",
                   "The heap explains only %s of the peak %s. %sRecord with --inspect to see what "
                   "the rest is.",
                   spell_share(heap->peak_bytes, resident_bytes).text,
                   figures_share_much(sums) ? "PSS" : "RSS", cause);
    else if (heap->live_bytes >= MUCH_LIVE_BYTES && run->sample_bytes == 0 && !whole->replayed)
        sheet_note(
            out, "Note: ",
            "record with --inspect to see which live blocks leaked, and who holds the rest.");
}

static void explain_missing_names(sheet *out)
{
    enum { LEADING_SITES = 3 };
    const report *whole = out->whole;
    if (ARRAY_FIND(whole->profile->warnings, strcmp(*item, SYMBOLS_DESCRIPTOR_WARNING) == 0))
        return;
    uint64_t total = metric_among(whole->metric, whole->profile->figures.totals);
    SCOPED ranking best = report_rank_sites(whole, whole->metric, LEADING_SITES);
    for (size_t i = 0; i < best.count && best.items[i].score >= total / 10; i++) {
        const site *one = &whole->sites.items[best.items[i].index];
        if (one->file[0] != '\0' || one->module[0] == '\0')
            continue;
        sheet_note(out, "Note: ", "%s has no %s: %s.", text_base_name(one->module),
                   one->named ? "line numbers" : "symbols",
                   symbols_explain_no_line(&whole->profile->catalog,
                                           site_index_location(whole->index, one->id)));
        break;
    }
}

void section_next(sheet *out, const char *further_options)
{
    const report_options *options = out->whole->options;
    text_builder command;
    fputs("heapprof-analyze", text_begin(&command));
    for (size_t i = 0; i < options->paths.count; i++) {
        putc(' ', command.out);
        text_write_shell_word(command.out, options->paths.items[i]);
    }
    section_write_filters(command.out, &options->filter);
    write_option(command.out, "--inspection", options->inspection);
    write_options(command.out, "--suppress", options->suppression_paths);
    write_option(command.out, "--at", options->at);
    write_options(command.out, "--wrapper", options->wrappers);
    write_options(command.out, "--library", options->libraries);
    write_options(command.out, "--debug-file", options->debug_files);
    if (options->has_metric)
        write_option(command.out, "--metric", metric_describe(options->metric)->name);
    fprintf(command.out, "%s%s%s", options->no_fold ? " --no-fold" : "",
            further_options[0] != '\0' ? " " : "", further_options);
    SCOPED char *text = text_finish(&command);

    /* A command that is cut or broken could not be pasted. */
    SCOPED char *safe = text_copy_safe(text);
    if (grid_text_width(text) + strlen("Next: ") <= number_max(out->width, SCREEN_COLUMNS) ||
        further_options[0] == '\0')
        fprintf(out->text, "Next: %s\n", safe);
    else
        sheet_note(out, "Next: ", "the same command with %s", further_options);
}

size_t section_footer(sheet *out)
{
    const report *whole = out->whole;
    const run_facts *run = &whole->profile->run;
    if (whole->profile->inspections.count == 0 && !run->attached) /* its older heap is unknown */
        suggest_inspecting(out);
    if (missing_settings(whole) == NULL)
        explain_missing_names(out);
    if (out->text == NULL)
        return 0;
    const inspection *taken = profile_snapshot(whole->profile);
    if (taken != NULL) {
        const holder_node *bare =
            ARRAY_FIND(taken->holders, item->parent == 0 && item->kind == HOLDER_GLOBAL &&
                                           item->variable.module == 0 &&
                                           item->held_bytes > taken->live_bytes / 2);
        if (bare != NULL)
            sheet_note(out, "Note: ", "to name the %s, install its debug symbols and try again.",
                       bare->root);
        static const char *const NAMES[] = {"holders", "types", "resident"};
        char unseen[64] = "", *end = unseen;
        for (size_t i = 0; i < COUNT_OF(NAMES); i++)
            if (!ARRAY_FIND(whole->options->sections, strcmp(*item, NAMES[i]) == 0))
                end = stpcpy(stpcpy(end, " --show "), NAMES[i]);
        if (end > unseen)
            section_next(out, unseen + 1);
        return 0;
    }
    if (run->recorder_bytes > 0 || run->ring_bytes > 0)
        sheet_line(out, "Profiler: %s in its recorder, %s shared; the program %s%s for it",
                   format_bytes(run->recorder_bytes).text, format_bytes(run->ring_bytes).text,
                   run->waited_ns > 0 ? "waited " : "never waited",
                   run->waited_ns > 0 ? format_duration(run->waited_ns).text : "");
    bool to_leaks =
        !whole->options->has_metric && whole->profile->figures.totals[ORIGIN_HEAP].leaked_bytes > 0;
    SCOPED ranking best = report_rank_sites(whole, to_leaks ? METRIC_LEAKED : whole->metric, 1);
    if (best.count > 0) {
        char option[48];
        snprintf(option, sizeof option, "%s--site %u", to_leaks ? "--metric leaked " : "",
                 whole->sites.items[best.items[0].index].id);
        section_next(out, option);
    }
    return 0;
}
