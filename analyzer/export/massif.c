/* The output of valgrind's Massif, for ms_print and massif-visualizer. It is made of the summaries
 * alone, so it covers the whole run even when old events gave way. */

#include "analyzer/export/export.h"

enum {
    PLAIN_SNAPSHOTS = 80,
    DETAILED_SNAPSHOTS = 16, /* beside the peak and the end */
    MOST_DEPTH = 96,         /* ms_print warns of deep recursion at 100 */
    SMALLEST_SHARE = 1000,   /* callers below one part in so many are summed */
};

/* Bytes held by a stack, and the frame of it that the walk from the leaf has reached. */
typedef struct {
    uint64_t bytes;
    uint32_t stack, location, depth; /* a stack of 0 has no frame left */
} share;

typedef ARRAY(share) share_list;

/* Snapshots that have the same time are written in this order. */
typedef enum { MOMENT_PLAIN, MOMENT_DETAILED, MOMENT_PEAK, MOMENT_END } moment_kind;

typedef struct {
    uint64_t time_ns;
    moment_kind kind;
    uint64_t bytes;       /* of a plain one */
    const snapshot *held; /* of a detailed one */
} moment;

typedef ARRAY(moment) moment_list;

typedef struct {
    FILE *out;
    const report *whole;
    const run_catalog *catalog;
    uint64_t smallest_bytes;
    bool *lasting; /* by process: whether it ran until its file's last one ended */
    uint64_t end_ns;
} massif_writer;

/* Massif's readers take any "#" for the start of a comment, and the names of Rust's closures have
 * that sign. So it is written as the full-width "＃". */
static void write_line(FILE *out, const char *lead, const char *text)
{
    SCOPED char *safe = text_copy_safe(text);
    fputs(lead, out);
    for (const char *letter = safe; *letter != '\0'; letter++)
        if (*letter == '#')
            fputs("＃", out);
        else
            putc_unlocked(*letter, out);
    fputc('\n', out);
}

/* ---- Trees */

static void write_node(FILE *out, size_t level, size_t child_count, uint64_t bytes,
                       const char *label)
{
    fprintf(out, "%*sn%zu: %" PRIu64, (int)level, "", child_count, bytes);
    write_line(out, " ", label);
}

DEFINE_ORDER(compare_frames, share, item->location)

static void step_outward(const run_catalog *catalog, share *part)
{
    if (++part->depth < catalog->locations.items[part->location].frame_count)
        return;
    part->stack = catalog->stacks.items[part->stack].parent;
    part->location = catalog->stacks.items[part->stack].location;
    part->depth = 0;
}

static size_t group_end(const share *parts, size_t count, size_t first)
{
    return SCAN(first, count, at, parts[at].location == parts[first].location);
}

/* Writes a node that holds all of `parts`, and their callers below it. */
/* NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH bounds it. */
static void write_tree(const massif_writer *self, share *parts, size_t count, size_t level,
                       const char *label)
{
    const report_options *options = self->whole->options;
    qsort(parts, count, sizeof *parts, compare_frames);
    SCOPED ranking callers = {.limit = options->top};
    uint64_t total = 0;
    size_t places = 0;
    for (size_t first = 0, end; first < count; first = end, places++) {
        uint64_t bytes = 0;
        end = group_end(parts, count, first);
        for (size_t i = first; i < end; i++)
            bytes += parts[i].bytes;
        if (bytes >= self->smallest_bytes)
            ranking_offer(&callers, first, bytes);
        total += bytes;
    }
    ranking_finish(&callers);
    if (level == MOST_DEPTH || (level > 0 && parts[count - 1].stack == 0))
        places = callers.count = 0;

    size_t small = places - callers.count;
    write_node(self->out, level, callers.count + (small > 0), total, label);
    /* Each caller's last part is found first, since writing a caller moves its parts on. */
    SCOPED size_t *ends = memory_allocate(callers.count, sizeof *ends);
    for (size_t i = 0; i < callers.count; i++)
        ends[i] = group_end(parts, count, callers.items[i].index);
    for (size_t i = 0; i < callers.count; i++) {
        share *first = &parts[callers.items[i].index];
        total -= callers.items[i].score;
        if (first->stack == 0) {
            write_node(self->out, level + 1, 0, callers.items[i].score, "0x0: " UNKNOWN_STACK_NAME);
            continue;
        }
        SCOPED char *caller = export_valgrind_frame(self->whole, first->location, first->depth);
        for (share *part = first; part < parts + ends[i]; part++)
            step_outward(self->catalog, part);
        write_tree(self, first, ends[i] - callers.items[i].index, level + 1, caller);
    }
    /* massif-visualizer knows this line by its words. */
    if (small > 0)
        fprintf(self->out, "%*sn0: %" PRIu64 " in %zu place%s below massif's threshold (%s)\n",
                (int)level + 1, "", total, small, small == 1 ? "," : "s, all",
                options->has_top ? "--top" : "0.10%");
}

/* ---- Snapshots */

static void add_share(const massif_writer *self, share_list *parts, size_t origin_id,
                      uint64_t bytes)
{
    const origin *source = &self->catalog->origins.items[origin_id];
    if (source->kind == ORIGIN_HEAP && bytes > 0)
        *ARRAY_PUSH(*parts) =
            (share){bytes, source->stack, self->catalog->stacks.items[source->stack].location, 0};
}

static share_list find_shares(const massif_writer *self, const moment *when)
{
    const figures *sums = &self->whole->profile->figures;
    share_list parts = {0};
    for (size_t i = 0; when->kind == MOMENT_DETAILED && i < when->held->holdings.count; i++)
        add_share(self, &parts, when->held->holdings.items[i].origin,
                  when->held->holdings.items[i].live_bytes);
    for (size_t id = 1; when->kind >= MOMENT_PEAK && id < sums->origins.count; id++) {
        if (when->kind == MOMENT_PEAK)
            add_share(self, &parts, id, sums->origins.items[id].peak_bytes);
        else if (self->lasting[self->catalog->origins.items[id].process])
            add_share(self, &parts, id, sums->origins.items[id].live_bytes);
    }
    return parts;
}

static void write_snapshot(massif_writer *self, size_t number, const moment *when)
{
    static const char ROOT[] = "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.";
    SCOPED share_list parts = find_shares(self, when);
    uint64_t bytes = when->bytes + ARRAY_SUM(parts, item->bytes);
    fprintf(self->out,
            "#-----------\nsnapshot=%zu\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRIu64
            "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
            number, when->time_ns / 1000000, bytes,
            when->kind == MOMENT_PLAIN  ? "empty"
            : when->kind == MOMENT_PEAK ? "peak"
                                        : "detailed");
    self->smallest_bytes =
        self->whole->options->has_top ? 0 : bytes / SMALLEST_SHARE + (bytes % SMALLEST_SHARE != 0);
    if (parts.count > 0)
        write_tree(self, parts.items, parts.count, 0, ROOT);
    else if (when->kind != MOMENT_PLAIN)
        write_node(self->out, 0, 0, 0, ROOT);
}

static uint64_t process_end_ns(const process *one, const profile_source *file)
{
    return one->end == END_NONE ? source_to_ns(file) : number_min(one->end_ns, source_to_ns(file));
}

/* What all the processes of a tree left behind was never live at once, and can be far above the
 * peak. So the last snapshot is of those that ran longest. */
static void find_end(massif_writer *self)
{
    FOR_EACH (const profile_source, file, self->whole->sources) {
        uint32_t first = file->place.process_shift + 1;
        size_t end = file->place.process_shift + file->loaded.catalog.processes.count;
        const process *processes = self->catalog->processes.items;
        uint64_t last_ns = 0;
        for (uint32_t id = first; id < end; id++)
            if (export_keeps_process(self->whole, id))
                last_ns = number_max(last_ns, process_end_ns(&processes[id], file));
        for (uint32_t id = first; id < end; id++)
            self->lasting[id] = process_end_ns(&processes[id], file) == last_ns;
        self->end_ns = number_max(self->end_ns, last_ns);
    }
}

/* Takes the highest point of the timeline in each of PLAIN_SNAPSHOTS equal periods. */
static void add_plain_moments(const massif_writer *self, uint64_t from_ns, moment_list *out)
{
    const figures *sums = &self->whole->profile->figures;
    uint64_t width_ns = (self->end_ns - from_ns) / PLAIN_SNAPSHOTS + 1, period = UINT64_MAX;
    FOR_EACH (const timeline_point, point, sums->timeline) {
        if (point->process != 0 || point->time_ns < from_ns || point->time_ns >= self->end_ns)
            continue;
        /* A step has its start time, so the step that holds the peak would show it too early. */
        if (point->time_ns <= sums->peak_time_ns &&
            point->live_bytes == sums->totals[ORIGIN_HEAP].peak_bytes)
            continue;
        if ((point->time_ns - from_ns) / width_ns != period)
            ARRAY_PUSH(*out)->time_ns = point->time_ns;
        period = (point->time_ns - from_ns) / width_ns;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the first point starts a period. */
        if (point->live_bytes > out->items[out->count - 1].bytes)
            out->items[out->count - 1] =
                (moment){.time_ns = point->time_ns, .bytes = point->live_bytes};
    }
}

DEFINE_ORDER(compare_moments, moment, item->time_ns, item->kind)

static moment_list choose_moments(massif_writer *self)
{
    const figures *sums = &self->whole->profile->figures;
    uint64_t from_ns = self->whole->from_ns;
    self->end_ns = number_max(self->end_ns, number_max(from_ns, sums->peak_time_ns));
    moment_list moments = {0};
    add_plain_moments(self, from_ns, &moments);
    size_t stride = (sums->history.count + DETAILED_SNAPSHOTS - 1) / DETAILED_SNAPSHOTS;
    for (size_t i = stride; i > 0 && i <= sums->history.count; i += stride) {
        const snapshot *held = &sums->history.items[i - 1];
        if (held->time_ns >= from_ns && held->time_ns < self->end_ns)
            *ARRAY_PUSH(moments) = (moment){held->time_ns, MOMENT_DETAILED, .held = held};
    }
    *ARRAY_PUSH(moments) =
        (moment){.time_ns = number_max(from_ns, sums->peak_time_ns), .kind = MOMENT_PEAK};
    *ARRAY_PUSH(moments) = (moment){.time_ns = self->end_ns, .kind = MOMENT_END};
    ARRAY_SORT(moments, compare_moments);
    return moments;
}

/* massif-visualizer reads only one line of description. */
static void write_heading(FILE *out, const report *whole)
{
    SCOPED name_list notes = export_notes(whole);
    SCOPED text_builder description;
    fputs("heapprof " HEAPPROF_VERSION, text_begin(&description));
    for (size_t i = 0; i < notes.count; i++)
        fprintf(description.out, "; %s", notes.items[i]);
    write_line(out, "desc: ", text_finish(&description));
    write_line(out, "cmd: ", export_main_process(whole)->command);
    fputs("time_unit: ms\n", out);
}

bool render_massif(FILE *out, const report *whole, error *failure)
{
    if (whole->metric != METRIC_PEAK && whole->metric != METRIC_LIVE)
        return error_set(failure,
                         "the massif format shows the heap over time, and cannot show --metric %s",
                         metric_describe(whole->metric)->name);
    const run_catalog *catalog = &whole->profile->catalog;
    SCOPED bool *lasting = memory_allocate(catalog->processes.count, sizeof *lasting);
    massif_writer self = {out, whole, catalog, .lasting = lasting};
    write_heading(out, whole);
    find_end(&self);
    SCOPED moment_list moments = choose_moments(&self);
    for (size_t i = 0; i < moments.count && !ferror(out); i++)
        write_snapshot(&self, i, &moments.items[i]);
    return true;
}
