/* The JSON of valgrind's DHAT, for dh_view.html. The metric chooses heap, copy or ad hoc mode. */
#include <math.h>

#include "analyzer/export/export.h"
#include "analyzer/query/lifetimes.h"
#include "analyzer/render/json_writer.h"

enum {
    MOST_CALLS = 500,     /* of a stack, as in valgrind: the viewer recurses on deeper ones */
    SHORT_LIVED_US = 100, /* the step of event times */
};

/* The first entries of the table of frames. Those of locations follow. */
enum { FRAME_ROOT, FRAME_UNKNOWN, FRAME_OTHERS, FIXED_FRAMES };

/* DHAT's "program points": stacks whose innermost calls differ. The viewer rejects two points that
 * have the same frames. */
typedef struct {
    const report *whole;
    const run_catalog *catalog;
    origin_kind kind;
    stack_cost_list points; /* by id, from 1 */
    uint32_t others;        /* the point of all that --top leaves out, or 0 */
    uint32_t *point_ids;    /* by origin */
    lifetimes *lives;       /* by point; NULL in the modes that have no blocks */
    uint64_t peak_time_ns;

    uint32_t *first_frames; /* by location: its place in the table of frames, or 0 */
    ARRAY(uint32_t) locations;
    uint32_t frame_count;
} dhat_writer;

static int compare_innermost(const void *left, const void *right, void *nodes)
{
    const stack_node *stacks = nodes;
    uint32_t a = ((const stack_cost *)left)->stack, b = ((const stack_cost *)right)->stack;
    for (size_t depth = 0; depth < MOST_CALLS && a != b; depth++) {
        if (stacks[a].location != stacks[b].location)
            return stacks[a].location < stacks[b].location ? -1 : 1;
        a = stacks[a].parent;
        b = stacks[b].parent;
    }
    return 0;
}

/* Merges equal stacks in place. Returns the index that each stack went to, plus one. */
static uint32_t *merge_stacks(const run_catalog *catalog, stack_cost_list *stacks)
{
    uint32_t *places = memory_allocate(catalog->stacks.count, sizeof *places);
    ARRAY_SORT_WITH(*stacks, compare_innermost, catalog->stacks.items);
    size_t kept = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        stack_cost next = stacks->items[i];
        if (kept > 0 &&
            compare_innermost(&stacks->items[kept - 1], &next, catalog->stacks.items) == 0)
            cost_add(&stacks->items[kept - 1].spent, &next.spent);
        else
            stacks->items[kept++] = next;
        places[next.stack] = (uint32_t)kept;
    }
    stacks->count = kept;
    return places;
}

static void find_points(dhat_writer *self)
{
    const report *whole = self->whole;
    SCOPED stack_cost_list stacks = {0};
    stacks_sum(whole->profile, self->kind, &stacks);
    SCOPED uint32_t *places = merge_stacks(self->catalog, &stacks);

    SCOPED ranking order = ARRAY_RANK(stacks, 0, true, metric_value(whole->metric, &item->spent));
    size_t limit = whole->options->top;
    self->others = limit > 0 && limit < stacks.count ? (uint32_t)limit + 1 : 0;
    ARRAY_EXTEND(self->points, (self->others != 0 ? self->others : stacks.count) + 1);
    SCOPED uint32_t *ids = memory_allocate(stacks.count + 1, sizeof *ids); /* by place */
    for (size_t rank = 0; rank < order.count; rank++) {
        size_t index = order.items[rank].index, id = number_min(rank + 1, self->points.count - 1);
        self->points.items[id].stack = stacks.items[index].stack;
        cost_add(&self->points.items[id].spent, &stacks.items[index].spent);
        ids[index + 1] = (uint32_t)id;
    }

    self->point_ids = memory_allocate(self->catalog->origins.count, sizeof(uint32_t));
    for (size_t id = 1; id < self->catalog->origins.count; id++)
        if (self->catalog->origins.items[id].kind == self->kind)
            self->point_ids[id] = ids[places[self->catalog->origins.items[id].stack]];
}

/* The viewer has no field for notes, but shows the command as it is, above all else. */
static void write_command(json_writer *json, const dhat_writer *self)
{
    const report *whole = self->whole;
    SCOPED name_list notes = export_notes(whole);
    if (self->lives != NULL && whole->profile->run.events_from_ns > 0)
        export_add_note(whole, &notes,
                        "lifetimes and maxima are estimated from %s on: older events gave way",
                        format_duration(whole->profile->run.events_from_ns).text);
    SCOPED text_builder command;
    text_write_safe(text_begin(&command), export_main_process(whole)->command);
    FOR_EACH (const char *, note, notes) {
        fputs("\n  Note:    ", command.out);
        text_write_safe(command.out, *note);
    }
    json_string(json, "cmd", text_finish(&command));
}

static void write_heading(json_writer *json, const dhat_writer *self)
{
    static const char *const MODES[ORIGIN_KINDS][2] = {[ORIGIN_HEAP] = {"heap", "Allocated"},
                                                       [ORIGIN_COPY] = {"copy", "Copied"},
                                                       [ORIGIN_MAPPING] = {"mappings", "Mapped"},
                                                       [ORIGIN_POOL] = {"pools", "Allocated"},
                                                       [ORIGIN_COUNT] = {"ad-hoc", "Occurred"}};
    const report *whole = self->whole;
    json_unsigned(json, "dhatFileVersion", 2);
    json_string(json, "mode", MODES[self->kind][0]);
    json_string(json, "verb", MODES[self->kind][1]);
    json_bool(json, "bklt", self->lives != NULL);
    json_bool(json, "bkacc", false);
    if (self->kind == ORIGIN_COUNT) {
        json_string(json, "bu", "unit");
        json_string(json, "bsu", "units");
        json_string(json, "bksu", "events");
    }
    json_string(json, "tu", "µs");
    json_string(json, "Mtu", "s");
    write_command(json, self);
    json_signed(json, "pid", export_main_process(whole)->pid);
    /* The viewer divides by the end time for its rates, so times count from the period's start. */
    json_unsigned(json, "te", number_less(whole->to_ns, whole->from_ns) / 1000);
    if (self->lives != NULL) {
        json_unsigned(json, "tg", number_less(self->peak_time_ns, whole->from_ns) / 1000);
        json_unsigned(json, "tuth", SHORT_LIVED_US);
    }
}

static void write_lifetimes(json_writer *json, const cost *spent, lifetimes seen)
{
    /* Blocks whose events gave way are taken to have lived as long as the others. */
    if (seen.blocks > 0 && seen.blocks < spent->calls)
        seen.total_us = (uint64_t)fmin(
            (double)seen.total_us / (double)seen.blocks * (double)spent->calls, 0x1p63);
    if (seen.max_bytes < spent->peak_bytes) {
        seen.max_bytes = spent->peak_bytes;
        seen.max_blocks = spent->peak_blocks;
    }
    if (spent->calls > 0 && seen.max_bytes < spent->bytes / spent->calls) {
        seen.max_bytes = spent->bytes / spent->calls;
        seen.max_blocks = 1;
    }
    json_unsigned(json, "tl", seen.total_us);
    json_unsigned(json, "mb", seen.max_bytes);
    json_unsigned(json, "mbk", seen.max_blocks);
    json_unsigned(json, "gb", spent->peak_bytes);
    json_unsigned(json, "gbk", spent->peak_blocks);
    json_unsigned(json, "eb", spent->live_bytes);
    json_unsigned(json, "ebk", spent->live_blocks);
}

static void write_stack(json_writer *json, dhat_writer *self, uint32_t stack)
{
    const run_catalog *catalog = self->catalog;
    for (size_t calls = 0; stack != 0 && calls < MOST_CALLS; calls++) {
        uint32_t id = catalog->stacks.items[stack].location;
        uint32_t frame_count = catalog->locations.items[id].frame_count;
        if (self->first_frames[id] == 0) {
            self->first_frames[id] = self->frame_count;
            self->frame_count += frame_count;
            *ARRAY_PUSH(self->locations) = id;
        }
        for (uint32_t depth = 0; depth < frame_count; depth++)
            json_unsigned(json, NULL, self->first_frames[id] + depth);
        stack = catalog->stacks.items[stack].parent;
    }
}

static void write_point(json_writer *json, dhat_writer *self, uint32_t id)
{
    const stack_cost *point = &self->points.items[id];
    json_begin_object(json, NULL);
    json_unsigned(json, "tb", point->spent.bytes);
    json_unsigned(json, "tbk", point->spent.calls);
    if (self->lives != NULL)
        write_lifetimes(json, &point->spent, self->lives[id]);
    json_begin_array(json, "fs");
    if (id == self->others || point->stack == 0)
        json_unsigned(json, NULL, id == self->others ? FRAME_OTHERS : FRAME_UNKNOWN);
    else
        write_stack(json, self, point->stack);
    json_end_array(json);
    json_end_object(json);
}

static void write_frames(json_writer *json, const dhat_writer *self)
{
    json_begin_array(json, "ftbl");
    json_string(json, NULL, "[root]");
    json_string(json, NULL, UNKNOWN_STACK_NAME);
    json_string(json, NULL, OTHER_STACKS_NAME);
    FOR_EACH (const uint32_t, id, self->locations)
        for (uint32_t depth = 0; depth < self->catalog->locations.items[*id].frame_count; depth++) {
            SCOPED char *label = export_valgrind_frame(self->whole, *id, depth);
            json_string(json, NULL, label);
        }
    json_end_array(json);
}

static void write_profile(FILE *out, dhat_writer *self)
{
    json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    write_heading(&json, self);
    json_begin_array(&json, "pps");
    for (uint32_t id = 1; id < self->points.count && !ferror(out); id++)
        write_point(&json, self, id);
    json_end_array(&json);
    write_frames(&json, self);
    json_end_object(&json);
    fputc('\n', out);
}

bool render_dhat(FILE *out, const report *whole, error *failure)
{
    const run_catalog *catalog = &whole->profile->catalog;
    SCOPED uint32_t *first_frames = memory_allocate(catalog->locations.count, sizeof(uint32_t));
    dhat_writer self = {whole, catalog, metric_describe(whole->metric)->kind,
                        .first_frames = first_frames, .frame_count = FIXED_FRAMES};
    find_points(&self);
    bool done = true;
    if (self.kind != ORIGIN_COPY && self.kind != ORIGIN_COUNT) {
        self.lives = memory_allocate(self.points.count, sizeof *self.lives);
        done = lifetimes_find(whole, self.point_ids, self.points.count, self.lives,
                              &self.peak_time_ns, failure);
    }
    /* The summaries have the time of the heap's peak, even if the events around it were dropped. */
    if (self.kind == ORIGIN_HEAP)
        self.peak_time_ns = whole->profile->figures.peak_time_ns;
    if (done)
        write_profile(out, &self);
    ARRAY_FREE(self.points);
    ARRAY_FREE(self.locations);
    free(self.point_ids);
    free(self.lives);
    return done;
}
