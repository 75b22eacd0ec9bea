/* The sections on progress, counts, marks, pools, mappings, processes and threads. */

#include "analyzer/sections/sections.h"
#include "common/model/process_text.h"

size_t section_progress(sheet *out)
{
    static const list_form PROGRESS = {
        "progress", "Progress", "--show progress --top 0",
        COLUMNS({"PROGRESS", "name"}, {"units", "count"}, {"per second", "per_second"},
                {"allocs/unit", "allocations_per_unit"}, {"bytes/unit", "unit_bytes"})};
    const profile *whole = out->whole->profile;
    const cost *heap = &whole->figures.totals[ORIGIN_HEAP];
    bool is_sampled = whole->run.sample_bytes > 0;
    SCOPED group_list points = groups_sum(whole, NULL, ORIGIN_PROGRESS, 0);
    list_begin(out, &PROGRESS);
    for (size_t i = 0; i < points.count && list_row(out); i++) {
        uint64_t units = points.items[i].spent.calls;
        double unit_bytes = spell_divide(heap->bytes, units);
        row_text(out, "name", points.items[i].name);
        row_figure(out, "count", AS_COUNT, units);
        row_ratio(out, "per_second", 1e9 * spell_divide(units, report_recorded_ns(out->whole)),
                  false);
        row_ratio(out, "allocations_per_unit", spell_divide(heap->calls, units), is_sampled);
        row_ratio(out, "allocated_bytes_per_unit", unit_bytes, is_sampled);
        cell_figure(out, "unit_bytes", AS_HEAP_BYTES, spell_round(unit_bytes));
    }
    return list_end(out, points.count);
}

/* The origins of one kind, summed by name, and with `by_place` also by site and span. */
static size_t list_groups(sheet *out, const list_form *form, origin_kind kind, bool by_place,
                          uint32_t only_process)
{
    const report *whole = out->whole;
    SCOPED group_list groups =
        groups_sum(whole->profile, by_place ? whole->index : NULL, kind, only_process);
    list_begin(out, form);
    for (size_t i = 0; i < groups.count && list_row(out); i++) {
        const cost_group *one = &groups.items[i];
        if (kind != ORIGIN_MAPPING)
            row_text(out, "name", one->name);
        if (by_place) {
            row_text(out, "function",
                     one->site != 0 ? report_site(whole, one->site)->function : "");
            row_figure(out, "site", AS_SITE, one->site);
            row_span(out, "span", &whole->profile->catalog, one->span);
        }
        section_kind_fields(out, kind, &one->spent);
        if (one->site != 0)
            cell_site(out, "place", report_site(whole, one->site));
    }
    return list_end(out, groups.count);
}

/* clang-format off */
#define BLOCK_COLUMNS {"calls", "allocations"}, {"bytes", "allocated_bytes"},                      \
                      {"at peak", "peak_bytes"}, {"live", "live_bytes"}
/* clang-format on */

size_t section_counts(sheet *out)
{
    static const list_form BY_NAME = {
        "counts", "Counts", HTML_COLUMNS({"", "name"}, {"events", "events"}, {"total", "total"})};
    static const list_form BY_PLACE = {"count_sites", "Counts by site", "--show counts --top 0",
                                       COLUMNS({"COUNTS", "name"}, {"events", "events"},
                                               {"total", "total"}, {"site", "place"},
                                               {"span", "span"})};
    list_groups(out, &BY_NAME, ORIGIN_COUNT, false, 0);
    return list_groups(out, &BY_PLACE, ORIGIN_COUNT, true, 0);
}

size_t section_pools(sheet *out)
{
    static const list_form BY_NAME = {"pools", "Pools", HTML_COLUMNS({"", "name"}, BLOCK_COLUMNS)};
    static const list_form BY_PLACE = {
        "pool_sites", "Pools by site", "--show pools --top 0",
        COLUMNS({"POOLS", "name"}, BLOCK_COLUMNS, {"site", "place"}, {"span", "span"})};
    list_groups(out, &BY_NAME, ORIGIN_POOL, false, 0);
    return list_groups(out, &BY_PLACE, ORIGIN_POOL, true, 0);
}

size_t section_mappings(sheet *out)
{
    static const list_form BY_PLACE = {
        "mapping_sites", "Mappings", "--show mappings --top 0",
        COLUMNS({"MAPPINGS", "site"}, BLOCK_COLUMNS, {"site", "place"}, {"span", "span"})};
    return list_groups(out, &BY_PLACE, ORIGIN_MAPPING, true, 0);
}

size_t section_marks(sheet *out)
{
    static const list_form MARKS = {"marks", "Marks", "--show marks --top 0", CUT_BUT_IN_JSON,
                                    COLUMNS({"MARKS", "name"}, {"at", "time_ns"})};
    const run_catalog *catalog = &out->whole->profile->catalog;
    size_t count = 0;
    list_begin(out, &MARKS);
    FOR_EACH_ID (const mark, one, id, catalog->marks) {
        bool is_listed = sheet_is_json(out) || report_covers(out->whole, one->time_ns);
        count += is_listed;
        if (!is_listed || !list_row(out))
            continue;
        row_text(out, "name", one->name);
        row_figure(out, "time_ns", AS_TIME, one->time_ns);
        row_figure(out, "process", AS_NUMBER, one->process);
    }
    return list_end(out, count);
}

const char *section_command(const process *one, size_t width)
{
    const char *command = one->command ?: "(no process)";
    const char *slash = memrchr(command, '/', strcspn(command, " '"));
    return slash != NULL && grid_text_width(command) > width ? slash + 1 : command;
}

/* A file's path, less the folders that it shares with the first file and the last. */
static const char *short_path(const report *whole, const char *path)
{
    const char *first = whole->sources.items[0].path, *rest = path;
    const char *last = whole->sources.items[whole->sources.count - 1].path;
    for (size_t i = 0; path[i] != '\0' && path[i] == first[i] && path[i] == last[i]; i++)
        rest = path[i] == '/' ? path + i + 1 : rest;
    return rest;
}

/* What tells a process from others with the same command. Earlier releases kept none of it. */
static void add_identity(sheet *out, uint32_t id)
{
    const report *whole = out->whole;
    const process *one = &whole->profile->catalog.processes.items[id];
    size_t files = SEARCH_UP_TO(whole->sources, place.process_shift, id - 1);
    const profile_source *file = whole->sources.count > 1 ? &whole->sources.items[files - 1] : NULL;
    uint64_t unix_ns =
        (file != NULL ? &file->loaded : whole->profile)->run.started_unix_ns + one->start_ns;
    char clock[32];
    bool needs_day = whole->profile->run.duration_ns / 1000000000 > 12 * 3600;
    strftime(clock, sizeof clock, needs_day ? "%F %T" : "%T",
             localtime(&(time_t){(time_t)(unix_ns / 1000000000)}));
    row_figure(out, "start_unix_ns", AS_NUMBER, unix_ns);
    row_text(out, "program", one->program);
    row_text(out, "title", one->title);
    row_text(out, "file", file != NULL ? file->path : NULL);
    if (one->rank != NULL)
        row_signed(out, "rank", strtol(one->rank, NULL, 10));
    else
        row_null(out, "rank", "");
    cell_text(out, "started", "%s.%03u", clock, (unsigned)(unix_ns / 1000000 % 1000));
    cell_text(out, "command", "%s%s%s%s%s%s", file != NULL ? short_path(whole, file->path) : "",
              file != NULL ? ": " : "", one->rank != NULL ? "rank " : "", one->rank ?: "",
              one->rank != NULL ? ": " : "",
              one->title ?: section_command(one, out->text != NULL ? out->width / 3 : SIZE_MAX));
}

static void add_process(sheet *out, uint32_t id)
{
    enum { SITES_OF_A_PROCESS = 10 };
    static const list_form SITES = {
        NULL, "Sites of the process",
        COLUMNS({"", "site"}, BLOCK_COLUMNS, {"site", "place"}, {"span", "span"})};
    const profile *whole = out->whole->profile;
    const process *one = &whole->catalog.processes.items[id];
    const process_figures *spent = &whole->figures.processes.items[id];
    row_figure(out, "id", AS_ID, id);
    row_known(out, "parent", AS_NUMBER, one->parent != 0, one->parent, "");
    row_signed(out, "pid", one->pid);
    row_text(out, "end", end_kind_names[one->end]);
    if (one->end == END_EXIT || one->end == END_SIGNAL)
        row_signed(out, "status", one->status);
    else
        row_null(out, "status", "");
    row_figure(out, "start_ns", AS_TIME, one->start_ns);
    row_figure(out, "end_ns", AS_TIME, one->end == END_NONE ? whole->run.duration_ns : one->end_ns);
    row_figure(out, "allocations", AS_HEAP_COUNT, spent->allocations);
    row_figure(out, "allocated_bytes", AS_HEAP_BYTES, spent->allocated_bytes);
    row_figure(out, "peak_bytes", AS_HEAP_BYTES, spent->peak_bytes);
    row_figure(out, "live_bytes", AS_HEAP_BYTES, spent->live_bytes);
    row_figure(out, "peak_rss_bytes", AS_BYTES, spent->peak_rss_bytes);
    row_text(out, "command", one->command ?: "");
    if (spent->peak_rss_bytes == 0)
        cell_spelt(out, "peak_rss_bytes", 0, "%s", "");
    cell_spelt(out, "ending", one->status, "%s", process_describe_end(one).text);
    if (out->text != NULL)
        cell_text(out, "command", "%s", section_command(one, out->width / 3));
    if (one->program != NULL)
        add_identity(out, id);
    sheet inside = *out;
    inside.most_rows = sheet_top(out->whole, SITES_OF_A_PROCESS);
    if (out->html != NULL)
        list_groups(&inside, &SITES, ORIGIN_HEAP, true, id);
}

/* JSON has them all, in order of id. Readers get the largest first. */
size_t section_processes(sheet *out)
{
    static const list_form PROCESSES = {
        "processes",
        "Processes",
        "--show processes --top 0",
        CUT_BUT_IN_JSON,
        COLUMNS({"PROCESSES", "id"}, {"pid", "pid"}, {"own peak", "peak_bytes"},
                {"calls", "allocations"}, {"peak RSS", "peak_rss_bytes"}, {"end", "ending"},
                {"command", "command"}),
        HTML_COLUMNS({"parent", "parent"}, {"from", "start_ns"}, {"until", "end_ns"},
                     {"allocated", "allocated_bytes"}, {"live", "live_bytes"})};
    const figures *sums = &out->whole->profile->figures;
    const bool *kept = out->whole->kept.processes;
    SCOPED ranking best = ARRAY_RANK(sums->processes, 0, place > 0 && (kept == NULL || kept[place]),
                                     sheet_is_json(out) ? 0 : item->peak_bytes);

    size_t count = best.count > 1 || out->detailed ? best.count : 0;
    list_form form = PROCESSES;
    const process *all = out->whole->profile->catalog.processes.items;
    if (out->detailed && count > 0 && all[best.items[0].index].program != NULL) {
        form.columns[7] = form.columns[6];
        form.columns[6] = (list_column){"started", "started"};
    }
    list_begin(out, &form);
    for (size_t i = 0; i < count && list_row(out); i++)
        add_process(out, (uint32_t)best.items[i].index);
    return list_end(out, count);
}

size_t section_threads(sheet *out)
{
    static const list_form THREADS = {
        "threads", "Threads", "--show threads --top 0", CUT_BUT_IN_JSON,
        COLUMNS({"THREADS", "id"}, {"tid", "tid"}, {"process", "process"}, {"name", "name"})};
    const run_catalog *catalog = &out->whole->profile->catalog;
    size_t count = 0;
    list_begin(out, &THREADS);
    for (uint32_t id = 1; out->detailed && id < catalog->threads.count; id++) {
        const thread *one = &catalog->threads.items[id];
        bool is_kept = report_keeps_thread(out->whole, id);
        count += is_kept;
        if (!is_kept || !list_row(out))
            continue;
        row_figure(out, "id", AS_ID, id);
        row_figure(out, "process", AS_NUMBER, one->process);
        row_signed(out, "tid", one->tid);
        row_text(out, "name", one->name ?: "");
    }
    return list_end(out, count);
}
