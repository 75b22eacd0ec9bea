/* Chrome's trace events, within what both Perfetto and Tracy's importer take: complete events for
 * span calls, instants for marks and notes, and counters for memory. */

#include "analyzer/export/chrome_lanes.h"
#include "analyzer/export/export.h"
#include "analyzer/render/json_writer.h"

enum {
    DEFAULT_CALLS = 100000,
    PLOTTED_PROCESSES = 32,
    FIRST_SPARE_ID = 1 << 22, /* above every pid and tid that Linux gives out */
};

/* Process 0 stands for the whole run, and a thread of 0 for its process as a whole. */
typedef struct {
    uint32_t pid, tid;
} track_id;

typedef struct {
    const report *whole;
    run_catalog *catalog;
    json_writer json;
    uint32_t *pids;         /* by process; 0 until it is shown */
    uint32_t *main_threads; /* by process */
    uint32_t run_process;   /* where the whole run's plots and notes go */
    id_map tids;            /* of a thread, or a process for want of one, and a lane */
    id_map taken;           /* of real ids: false and a pid, or true and a tid */
    uint32_t spare_id;
    const char **paths; /* by span; NULL until needed */
    name_list keys;     /* of the arguments of the call being written */
} chrome_writer;

/* Tracy multiplies by 1,000 and truncates. Where that would lose a nanosecond, and so could put
 * a begin before the end of the call before, a tenth of one is added. */
static void write_time(json_writer *json, const char *key, uint64_t time_ns)
{
    char text[32];
    bool falls_short = (double)time_ns / 1000 * 1000 < (double)time_ns;
    snprintf(text, sizeof text, "%" PRIu64 ".%03" PRIu64 "%s", time_ns / 1000, time_ns % 1000,
             falls_short ? "1" : "");
    json_literal(json, key, text);
}

static void begin_event(chrome_writer *self, const char *phase, track_id track, const char *name)
{
    json_begin_object(&self->json, NULL);
    json_string(&self->json, "ph", phase);
    json_unsigned(&self->json, "pid", track.pid);
    json_unsigned(&self->json, "tid", track.tid);
    json_string(&self->json, "name", name);
}

/* Closes the event's "args" object, and then the event. */
static void end_event(chrome_writer *self)
{
    json_end_object(&self->json);
    json_end_object(&self->json);
}

/* ---- Tracks. Each is named when it is first used. */

/* Returns the real pid or tid for a track. If an exec, a later process or another file has taken
 * that id already, returns an unused id instead. */
static uint32_t claim_id(chrome_writer *self, bool is_thread, int32_t real_id)
{
    uint64_t key = id_pair(is_thread, (uint32_t)real_id);
    if (real_id <= 0 || real_id >= FIRST_SPARE_ID || id_map_find(&self->taken, key) != 0)
        return self->spare_id++;
    return id_map_add(&self->taken, key, (uint32_t)real_id);
}

static void write_name(chrome_writer *self, const char *what, track_id track, const char *text)
{
    begin_event(self, "M", track, what);
    json_begin_object(&self->json, "args");
    json_string(&self->json, "name", text);
    end_event(self);
}

static uint32_t show_process(chrome_writer *self, uint32_t id)
{
    const process *one = &self->catalog->processes.items[id];
    if (self->pids[id] != 0)
        return self->pids[id];
    self->pids[id] = claim_id(self, false, one->pid);
    SCOPED text_builder name;
    fputs(id != 0 ? one->command : "whole run", text_begin(&name));
    if (id != 0 && self->pids[id] != (uint32_t)one->pid)
        fprintf(name.out, " (pid %" PRId32 ")", one->pid);
    write_name(self, "process_name", (track_id){self->pids[id], 0}, text_finish(&name));
    return self->pids[id];
}

static track_id show_lane(chrome_writer *self, uint32_t process_id, uint32_t thread_id,
                          uint32_t lane)
{
    const thread *one = &self->catalog->threads.items[thread_id];
    uint64_t key = thread_id != 0 ? id_pair(thread_id, lane) : id_pair(process_id, ~lane);
    track_id track = {show_process(self, process_id), id_map_find(&self->tids, key)};
    if (track.tid != 0)
        return track;
    track.tid = id_map_add(&self->tids, key, claim_id(self, true, lane == 0 ? one->tid : 0));
    SCOPED text_builder name;
    if (thread_id != 0 && (one->name == NULL || one->name[0] == '\0'))
        fprintf(text_begin(&name), "thread %" PRId32, one->tid);
    else
        fputs(thread_id != 0 ? one->name : "heapprof", text_begin(&name));
    if (lane > 0)
        fprintf(name.out, " (lane %" PRIu32 ")", lane + 1);
    write_name(self, "thread_name", track, text_finish(&name));
    return track;
}

static track_id show_main_thread(chrome_writer *self, uint32_t process_id)
{
    return show_lane(self, process_id, self->main_threads[process_id], 0);
}

/* ---- Calls */

static const char *note_key(chrome_writer *self, const char *key)
{
    return *ARRAY_PUSH(self->keys) = key;
}

/* A key that is taken gets a number, since readers keep only one of equal keys. It is escaped
 * first, or two with invalid UTF-8 could become equal in JSON. The caller frees it. */
static char *make_key(const chrome_writer *self, const char *tag)
{
    enum { NUMBER_BYTES = sizeof " (4294967295)" };
    char *key = text_copy_safe(tag);
    size_t length = strcspn(key, "=");
    key = memory_resize(key, length + NUMBER_BYTES, 1);
    key[length] = '\0';
    unsigned number = 1 + ARRAY_SUM(self->keys, text_starts_with(*item, key) &&
                                                    text_starts_with(*item + length, " ("));
    while (ARRAY_FIND(self->keys, strcmp(*item, key) == 0))
        snprintf(key + length, NUMBER_BYTES, " (%u)", ++number);
    return key;
}

static void write_tags(chrome_writer *self, const listed_call *call)
{
    size_t first = self->keys.count;
    for (uint32_t i = 0; i < call->tag_count; i++) {
        const char *value = strchr(call->tags[i], '=');
        json_string(&self->json, note_key(self, make_key(self, call->tags[i])),
                    value != NULL ? value + 1 : "");
    }
    while (self->keys.count > first)
        free((char *)self->keys.items[--self->keys.count]);
}

static void write_ending(chrome_writer *self, const listed_call *call)
{
    if (call->flags & EVENT_UNFINISHED)
        json_bool(&self->json, note_key(self, "unfinished"), true);
    if (call->flags & EVENT_INTERRUPTED)
        json_bool(&self->json, note_key(self, "partly_recorded"), true);
    if (call->end_thread != 0 && call->end_thread != call->thread)
        json_signed(&self->json, note_key(self, "ended_on_tid"),
                    self->catalog->threads.items[call->end_thread].tid);
}

static const char *span_path_of(chrome_writer *self, uint32_t span)
{
    if (self->paths[span] == NULL)
        self->paths[span] =
            string_pool_take(&self->catalog->strings, catalog_span_path(self->catalog, span));
    return self->paths[span];
}

static void write_call(chrome_writer *self, const listed_call *call, uint32_t lane)
{
    json_writer *json = &self->json;
    const char *name = self->catalog->spans.items[call->span].name;
    uint32_t process_id = self->catalog->threads.items[call->thread].process;
    begin_event(self, "X", show_lane(self, process_id, call->thread, lane),
                name != NULL ? name : "");
    write_time(json, "ts", call->start_ns);
    write_time(json, "dur", call->cost.duration_ns);
    json_begin_object(json, "args");
    self->keys.count = 0;
    json_string(json, note_key(self, "path"), span_path_of(self, call->span));
    json_unsigned(json, note_key(self, "allocations"), call->cost.allocations);
    json_unsigned(json, note_key(self, "allocated_bytes"), call->cost.allocated_bytes);
    json_unsigned(json, note_key(self, "peak_bytes"), call->cost.peak_bytes);
    json_unsigned(json, note_key(self, "retained_bytes"), call->cost.retained_bytes);
    if (call->cost.copies > 0) {
        json_unsigned(json, note_key(self, "copies"), call->cost.copies);
        json_unsigned(json, note_key(self, "copied_bytes"), call->cost.copied_bytes);
    }
    if (call->work_bytes > 0)
        json_unsigned(json, note_key(self, "work_bytes"), call->work_bytes);
    write_ending(self, call);
    write_tags(self, call);
    end_event(self);
}

/* ---- Instants and plots */

/* The caller adds arguments and calls end_event. Tracy needs a thread id even for an instant whose
 * scope is the process. */
static void begin_instant(chrome_writer *self, uint32_t process_id, uint64_t time_ns,
                          const char *name)
{
    begin_event(self, "i", show_main_thread(self, process_id), name);
    json_string(&self->json, "s", "p");
    write_time(&self->json, "ts", time_ns);
    json_begin_object(&self->json, "args");
}

static void write_marks(chrome_writer *self)
{
    const report *whole = self->whole;
    FOR_EACH_ID (const mark, one, id, self->catalog->marks) {
        /* Marks outlast their events, so `from_ns` rules them out only when the user set it. */
        if ((whole->options->filter.from != NULL && one->time_ns < whole->from_ns) ||
            (whole->replayed && one->time_ns > whole->to_ns) ||
            !export_keeps_process(whole, one->process))
            continue;
        begin_instant(self, one->process, one->time_ns, one->name);
        end_event(self);
    }
}

static void write_note(chrome_writer *self, const char *note)
{
    /* Tracy shows only the name, and takes one that holds "frame" for the mark of a frame. */
    SCOPED char *text = text_format("heapprof: %s", strcasestr(note, "frame") ? "warning" : note);
    begin_instant(self, self->run_process, self->whole->from_ns, text);
    json_string(&self->json, "note", note);
    end_event(self);
}

/* Tracy names a plot by its key alone, and shows it as memory when that ends in "_bytes". */
static void write_level(chrome_writer *self, const timeline_point *point, const char *name,
                        const char *key, uint64_t bytes)
{
    track_id track = show_main_thread(self, point->process ?: self->run_process);
    SCOPED char *own_key = text_format("pid_%" PRIu32 "_%s", track.pid, key);
    begin_event(self, "C", track, name);
    write_time(&self->json, "ts", point->time_ns);
    json_begin_object(&self->json, "args");
    json_unsigned(&self->json, point->process != 0 ? own_key : key, bytes);
    end_event(self);
}

static void write_plots(chrome_writer *self, name_list *notes)
{
    const figures *sums = &self->whole->profile->figures;
    ranking largest = {.limit = PLOTTED_PROCESSES};
    for (uint32_t id = 1; self->run_process == 0 && id < sums->processes.count; id++)
        if (sums->processes.items[id].peak_bytes > 0)
            ranking_offer(&largest, id, sums->processes.items[id].peak_bytes);
    if (largest.offered > PLOTTED_PROCESSES)
        export_add_note(self->whole, notes, "only the %d largest of %s processes have plots",
                        PLOTTED_PROCESSES, format_count(largest.offered).text);
    SCOPED bool *plotted = memory_allocate(self->catalog->processes.count, sizeof(bool));
    plotted[0] = true;
    ranking_mark(&largest, plotted);

    FOR_EACH (const timeline_point, point, sums->timeline) {
        if (point->time_ns < self->whole->from_ns && (point->live_bytes | point->rss_bytes) == 0)
            continue;
        if (plotted[point->process])
            write_level(self, point, "heap", "live_bytes", point->live_bytes);
        if (plotted[point->process] && sums->peak_rss_bytes > 0)
            write_level(self, point, "RSS", "rss_bytes", point->rss_bytes);
    }
}

/* ---- The trace */

static void write_calls(chrome_writer *self, const call_list *calls, name_list *notes)
{
    const report *whole = self->whole;
    SCOPED placed_list placed = chrome_place_calls(calls);
    for (size_t i = 0; i < placed.count && !ferror(self->json.out); i++)
        write_call(self, placed.items[i].call, placed.items[i].lane);
    if (calls->count < calls->total)
        export_add_note(whole, notes,
                        "only the %s of %s span calls that are highest in %s are shown: narrow "
                        "with --span, --from and --to, or raise --top",
                        format_count(calls->count).text, format_count(calls->total).text,
                        whole->options->has_metric ? metric_describe(whole->metric)->name : "time");
    if (placed.count < calls->count)
        export_add_note(whole, notes, "%s span calls are left out: a thread has at most %s lanes",
                        format_count(calls->count - placed.count).text,
                        format_count(MOST_LANES).text);
    if (whole->profile->run.events_from_ns > 0 && self->catalog->spans.count > 1)
        export_add_note(whole, notes,
                        "span calls that began before %s are missing: older events gave way",
                        format_duration(whole->profile->run.events_from_ns).text);
}

static void find_tracks(chrome_writer *self)
{
    const run_catalog *catalog = self->catalog;
    for (size_t id = catalog->threads.count; id-- > 1;)
        self->main_threads[catalog->threads.items[id].process] = (uint32_t)id;
    size_t kept = 0;
    for (uint32_t id = 1; id < catalog->processes.count; id++)
        if (export_keeps_process(self->whole, id))
            self->run_process = kept++ == 0 ? id : 0;
}

bool render_chrome(FILE *out, const report *whole, error *failure)
{
    size_t limit = whole->options->has_top ? whole->options->top : DEFAULT_CALLS;
    limit_kind score = whole->options->has_metric ? explanation_limit(whole->metric) : LIMIT_KINDS;
    if (whole->options->has_metric && (score == LIMIT_KINDS || score == LIMIT_LEAKED))
        return error_set(failure, "the chrome format shows span calls, which have no --metric %s",
                         metric_describe(whole->metric)->name);
    SCOPED_BY(span_calls_free) call_list calls = {0};
    if (!span_calls_find(whole, limit, score, &calls, failure))
        return false;

    run_catalog *catalog = &whole->profile->catalog;
    SCOPED uint32_t *pids = memory_allocate(catalog->processes.count, sizeof *pids);
    SCOPED uint32_t *main_threads = memory_allocate(catalog->processes.count, sizeof *main_threads);
    SCOPED const char **paths = memory_allocate(catalog->spans.count, sizeof(char *));
    chrome_writer self = {whole,         catalog,      {.out = out, .line_depth = 2},
                          pids,          main_threads, .spare_id = FIRST_SPARE_ID,
                          .paths = paths};
    SCOPED name_list notes = export_notes(whole);
    find_tracks(&self);
    json_begin_object(&self.json, NULL);
    json_begin_array(&self.json, "traceEvents");
    write_calls(&self, &calls, &notes);
    write_marks(&self);
    write_plots(&self, &notes);
    for (size_t i = 0; i < notes.count; i++)
        write_note(&self, notes.items[i]);
    json_end_array(&self.json);
    json_string(&self.json, "displayTimeUnit", "ns");
    json_end_object(&self.json);

    ARRAY_FREE(self.keys);
    id_map_free(&self.tids);
    id_map_free(&self.taken);
    return true;
}
