/* Reads a profile's summaries, and checks all that the model's headers promise about them. */
#include "common/store/load.h"

#include "common/base/side_work.h"
#include "common/model/history.h"
#include "common/store/packed_page.h"

enum {
    MAX_SPAN_DEPTH = 1024,
    MAX_STACK_DEPTH = 1 << 18, /* twice what the shim records */
    MANY_PAGES = 16,           /* which are worth a thread */
};

typedef union {
    run_row run;
    const char *text;
    totals_row totals;
    span_totals_row span;
    span_path_row path;
    worst_call_row worst;
    process_row process;
    thread thread;
    mark mark;
    module module;
    location location;
    frame_row frame;
    packed_page_row page;
    inspection_row inspection;
    part_row part;
} any_row;

typedef struct loader loader;

/* Takes a row, whose id is above the last. Returns false if it cannot be right. */
typedef bool row_taker(loader *self, uint64_t id, const any_row *row);

struct loader {
    row_taker *take; /* for the table that is being read */
    table_kind kind;
    inspection_loader inspections;
    profile *out;
    run_catalog *catalog;
    figures *sums;
    run_row run;
    ARRAY(const char *) texts; /* the table `names`, by id */
    ARRAY(uint32_t) span_depths;
    uint64_t page_counts[PACKED_PAGE_KINDS];
    uint64_t unpacked_bytes; /* the memory that the rows of all pages take */
    bool is_for_replay;
    ARRAY(packed_page_row) pages; /* each owns its data */
    side_work unpacking;          /* of those, while the tables of code are read */
    bool pages_are_sound;
};

static bool take_run(loader *self, uint64_t id, const any_row *row)
{
    self->run = row->run;
    self->out->run = row->run.facts;
    self->sums->peak_time_ns = row->run.peak_time_ns;
    self->sums->peak_origin = row->run.peak_origin;
    return id == 1 && row->run.peak_origin <= row->run.origin_count;
}

/* The other totals are summed from the origins, so that the two cannot disagree. */
static bool take_totals(loader *self, uint64_t id, const any_row *row)
{
    self->sums->peak_rss_bytes = row->totals.peak_rss_bytes;
    self->sums->peak_pss_bytes = row->totals.peak_pss_bytes;
    return id == 1;
}

static bool take_process(loader *self, uint64_t id, const any_row *row)
{
    *ARRAY_PUSH(self->catalog->processes) = row->process.image;
    *ARRAY_PUSH(self->sums->processes) = row->process.sums;
    return id == self->catalog->processes.count - 1 && row->process.image.parent < id;
}

static bool take_thread(loader *self, uint64_t id, const any_row *row)
{
    *ARRAY_PUSH(self->catalog->threads) = row->thread;
    return id == self->catalog->threads.count - 1 && row->thread.process != 0 &&
           row->thread.process < self->catalog->processes.count &&
           row->thread.span < self->catalog->spans.count;
}

static bool take_mark(loader *self, uint64_t id, const any_row *row)
{
    *ARRAY_PUSH(self->catalog->marks) = row->mark;
    return id == self->catalog->marks.count - 1 &&
           row->mark.process < self->catalog->processes.count;
}

static bool take_span_path(loader *self, uint64_t id, const any_row *row)
{
    if (id != self->catalog->spans.count || row->path.path.parent >= id)
        return false;
    uint32_t depth = self->span_depths.items[row->path.path.parent] + 1;
    *ARRAY_PUSH(self->span_depths) = depth;
    *ARRAY_PUSH(self->catalog->spans) = row->path.path;
    ARRAY_PUSH(self->sums->spans)->unmeasured_calls = row->path.unmeasured_calls;
    return depth <= MAX_SPAN_DEPTH;
}

static bool take_span(loader *self, uint64_t id, const any_row *row)
{
    if (id >= self->sums->spans.count)
        return false;
    self->sums->spans.items[id] = row->span.sums;
    return true;
}

static bool take_worst_call(loader *self, uint64_t id, const any_row *row)
{
    (void)id;
    const worst_call_row *worst = &row->worst;
    if (worst->span == 0 || worst->span >= self->sums->spans.count ||
        worst->call.thread >= self->catalog->threads.count)
        return false;
    span_figures *path = &self->sums->spans.items[worst->span];
    if (path->worst_call_count == WORST_CALLS)
        return false;
    span_call *call = &path->worst_calls[path->worst_call_count++];
    *call = worst->call;
    if (call->tags != NULL)
        call->tags = memory_copy_text(call->tags);
    return true;
}

static bool take_name(loader *self, uint64_t id, const any_row *row)
{
    *ARRAY_PUSH(self->texts) = row->text;
    return id == self->texts.count - 1;
}

static bool take_module(loader *self, uint64_t id, const any_row *row)
{
    *ARRAY_PUSH(self->catalog->modules) = row->module;
    const char *build_id = row->module.build_id;
    return id == self->catalog->modules.count - 1 &&
           build_id[strspn(build_id, "0123456789abcdef")] == 0;
}

static bool take_location(loader *self, uint64_t id, const any_row *row)
{
    *ARRAY_PUSH(self->catalog->locations) = row->location;
    return id == self->catalog->locations.count - 1 &&
           row->location.module < self->catalog->modules.count;
}

static bool take_frame(loader *self, uint64_t id, const any_row *row)
{
    const frame_row *source = &row->frame;
    if (id != self->catalog->frames.count || source->location == 0 ||
        source->location >= self->catalog->locations.count ||
        source->function >= self->texts.count || source->file >= self->texts.count)
        return false;
    *ARRAY_PUSH(self->catalog->frames) =
        (frame){self->texts.items[source->function], self->texts.items[source->file], source->line};
    location *call = &self->catalog->locations.items[source->location];
    if (call->frame_count == 0)
        call->first_frame = (uint32_t)id;
    return source->depth == call->frame_count++ && id == call->first_frame + source->depth;
}

static bool skips_costs(const loader *self)
{
    return self->is_for_replay && self->run.facts.events_from_ns == 0;
}

static bool take_page(loader *self, uint64_t id, const any_row *row)
{
    const packed_page_row *page = &row->page;
    uint64_t number = self->page_counts[page->kind]++;
    bool in_range = page->kind == PACKED_PAGE_HISTORY
                        ? number < HISTORY_SNAPSHOTS && page->row_count <= self->run.origin_count
                        : page->row_count <= PACKED_PAGE_ROWS;
    if (!in_range || id != schema_page_id(page->kind, number))
        return false;
    if (skips_costs(self) && (page->kind == PACKED_PAGE_COSTS || page->kind == PACKED_PAGE_HISTORY))
        return true;
    self->unpacked_bytes += page->row_count * packed_page_row_bytes(page->kind);
    packed_page_row *kept = ARRAY_PUSH(self->pages);
    *kept = *page;
    kept->data.bytes = memory_copy(page->data.bytes, page->data.size, 1);
    return true;
}

static void unpack_pages(void *context)
{
    loader *self = context;
    self->pages_are_sound = packed_pages_decode(self->pages.items, self->pages.count,
                                                self->texts.items, self->texts.count, self->out);
}

static bool take_inspection(loader *self, uint64_t id, const any_row *row)
{
    return inspection_tables_take(&self->inspections, id, &row->inspection);
}

static bool take_part(loader *self, uint64_t id, const any_row *row)
{
    return inspection_tables_take_part(&self->inspections, self->kind - TABLE_INSPECTION_NOTES, id,
                                       &row->part);
}

/* The tables that are no lists. Each comes after those that it refers to. */
static const struct {
    table_kind kind;
    row_taker *take;
} load_order[] = {
    {TABLE_RUN, take_run},
    {TABLE_TOTALS, take_totals},
    {TABLE_PROCESSES, take_process},
    {TABLE_SPAN_PATHS, take_span_path},
    {TABLE_THREADS, take_thread},
    {TABLE_MARKS, take_mark},
    {TABLE_SPANS, take_span},
    {TABLE_WORST_CALLS, take_worst_call},
    {TABLE_NAMES, take_name},
    {TABLE_PAGES, take_page},
    {TABLE_MODULES, take_module},
    {TABLE_LOCATIONS, take_location},
    {TABLE_LOCATION_FRAMES, take_frame},
    {TABLE_INSPECTIONS, take_inspection},
    {TABLE_INSPECTION_NOTES, take_part},
    {TABLE_LEAKS, take_part},
    {TABLE_HOLDERS, take_part},
    {TABLE_HOLDER_SHARES, take_part},
    {TABLE_PAGE_USE, take_part},
    {TABLE_BLOCK_USE, take_part},
    {TABLE_HEAP_GROUPS, take_part},
    {TABLE_ADVICE, take_part},
};

/* Takes the row that `query` stands on. Returns false if it cannot be right. */
typedef bool row_reader(void *context, const table_layout *layout, sqlite3_stmt *query,
                        uint64_t id);

static bool table_is_damaged(const store *source, const table_layout *layout, error *failure)
{
    SCOPED char *part = text_format("table %s", layout->name);
    return database_damaged(source, part, failure);
}

static bool read_table(store *source, const table_layout *layout, row_reader *read_row,
                       void *context, error *failure)
{
    if (layout->is_added && !table_exists(layout, source->database, "main"))
        return true;
    sqlite3_stmt *query;
    int code = table_select(layout, source->database, &query);
    if (code != SQLITE_OK)
        return database_fail(source, code, failure);
    /* Ids must rise: in a damaged file, SQLite's pages can form a loop that gives rows for ever. */
    for (int64_t last_id = 0; (code = sqlite3_step(query)) == SQLITE_ROW;) {
        int64_t id = sqlite3_column_int64(query, 0);
        if (id <= last_id || !read_row(context, layout, query, (uint64_t)id))
            break;
        last_id = id;
    }
    sqlite3_finalize(query);
    if (code == SQLITE_ROW)
        return table_is_damaged(source, layout, failure);
    return code == SQLITE_DONE || database_fail(source, code, failure);
}

static bool read_with_taker(void *context, const table_layout *layout, sqlite3_stmt *query,
                            uint64_t id)
{
    loader *self = context;
    any_row row;
    memset(&row, 0, sizeof row);
    return table_read_row(layout, query, &self->catalog->strings, &row) &&
           self->take(self, id, &row);
}

static bool links_are_sound(const table_layout *layout, const char *row, const profile *loaded)
{
    for (const field *each = layout->fields; each < layout->fields + layout->field_count; each++) {
        if (each->link_offset == 0)
            continue;
        uint32_t id;
        memcpy(&id, row + each->offset, sizeof id);
        if (id >= schema_list_at(loaded, each->link_offset).count)
            return false;
    }
    return true;
}

static bool read_into_list(void *context, const table_layout *layout, sqlite3_stmt *query,
                           uint64_t id)
{
    profile *out = context;
    any_list list = schema_list_at(out, layout->list_offset);
    list.items =
        array_extend(list.items, &list.count, &list.capacity, list.count + 1, layout->row_bytes);
    memcpy((char *)out + layout->list_offset, &list, sizeof list);
    char *row = list.items + (list.count - 1) * layout->row_bytes;
    /* An added list has never been written with a gap in its ids. */
    return (!layout->is_added || id == list.count) &&
           table_read_row(layout, query, &out->catalog.strings, row) &&
           links_are_sound(layout, row, out);
}

bool load_list(store *source, const table_layout *layout, profile *out, error *failure)
{
    assert(layout->row_bytes > 0 && schema_list_at(out, layout->list_offset).count == 0);
    return read_table(source, layout, read_into_list, out, failure) &&
           (layout->is_sound == NULL || layout->is_sound(out) ||
            table_is_damaged(source, layout, failure));
}

static bool code_is_sound(const run_catalog *catalog)
{
    for (size_t id = 1; id < catalog->locations.count; id++)
        if (catalog->locations.items[id].frame_count == 0)
            return false;
    SCOPED uint32_t *depths = memory_allocate(catalog->stacks.count, sizeof *depths);
    bool sound = true;
    for (size_t id = 1; sound && id < catalog->stacks.count; id++) {
        stack_node node = catalog->stacks.items[id];
        sound = node.parent < id && node.location != 0 &&
                node.location < catalog->locations.count &&
                (depths[id] = depths[node.parent] + 1) <= MAX_STACK_DEPTH;
    }
    return sound;
}

static bool origins_are_sound(const run_catalog *catalog)
{
    for (size_t id = 1; id < catalog->origins.count; id++) {
        const origin *source = &catalog->origins.items[id];
        if (source->process == 0 || source->process >= catalog->processes.count ||
            source->stack >= catalog->stacks.count || source->span >= catalog->spans.count ||
            source->kind >= ORIGIN_KINDS || (source->kind >= ORIGIN_POOL && source->name == NULL))
            return false;
    }
    return true;
}

static bool history_is_sound(const figures *sums, const run_catalog *catalog)
{
    for (size_t i = 0; i < sums->history.count; i++) {
        const snapshot *taken = &sums->history.items[i];
        if (i > 0 && taken->time_ns <= taken[-1].time_ns)
            return false;
        uint32_t previous = 0;
        FOR_EACH (const holding, held, taken->holdings) {
            if (held->origin <= previous || held->origin >= catalog->origins.count)
                return false;
            previous = held->origin;
        }
    }
    return true;
}

/* Whether chunks are missing at either end. A replay finds any gap between them. */
static bool lacks_events(const store *source, const run_row *run)
{
    uint64_t first = 0, last = 0;
    database_get(source->database, "SELECT min(id) FROM main.chunks", &first);
    database_get(source->database, "SELECT max(id) FROM main.chunks", &last);
    return last < run->facts.last_chunk ||
           (run->facts.events_from_ns == 0 && run->origin_count > 0 && first != 1);
}

static bool finish(loader *self, store *source, error *failure)
{
    const run_catalog *catalog = self->catalog;
    if (self->run.version == NULL)
        return error_set(failure, "%s: the recorder %s saved anything", source->name,
                         source->recorder_gone ? "stopped before it" : "has not yet");
    if (catalog->stacks.count - 1 != self->run.stack_count || !code_is_sound(catalog))
        return database_damaged(source, "its stacks", failure);
    if (catalog->origins.count - 1 != self->run.origin_count ||
        (self->sums->origins.count != catalog->origins.count && !skips_costs(self)) ||
        !origins_are_sound(catalog))
        return database_damaged(source, "its costs", failure);
    if (!history_is_sound(self->sums, catalog))
        return database_damaged(source, "its history", failure);

    for (size_t id = 1; id < self->sums->origins.count; id++)
        cost_add(&self->sums->totals[catalog->origins.items[id].kind],
                 &self->sums->origins.items[id]);
    source->lacks_events = lacks_events(source, &self->run);
    profile_migrate(self->out);
    if (self->out->run.state == STATE_RUNNING && source->recorder_gone) {
        self->out->run.state = STATE_TRUNCATED;
        profile_warn(self->out, "%s", database_recorder_gone_warning);
    }
    return true;
}

/* A repetitive run packs as well as any forgery, so the file's size is no measure of what its pages
 * may unpack to. The machine's memory is. */
static bool start_unpacking(loader *self, const store *source, error *failure)
{
    uint64_t memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    if (self->unpacked_bytes > memory_bytes)
        return error_set(
            failure,
            "%s: its stacks and costs unpack to %s, and this machine has %s of memory; "
            "read it on a larger one",
            source->name, format_bytes(self->unpacked_bytes).text, format_bytes(memory_bytes).text);
    side_work_start(&self->unpacking, self->pages.count >= MANY_PAGES, unpack_pages, self);
    return true;
}

static bool read_in_order(loader *self, store *source, error *failure)
{
    bool fine = true;
    for (size_t i = 0; fine && i < COUNT_OF(load_order); i++) {
        self->kind = load_order[i].kind;
        self->take = load_order[i].take;
        if (self->kind == TABLE_INSPECTIONS) {
            side_work_finish(&self->unpacking);
            if (!self->pages_are_sound)
                return table_is_damaged(source, &schema_tables[TABLE_PAGES], failure);
        }
        fine = read_table(source, &schema_tables[self->kind], read_with_taker, self, failure);
        if (fine && self->kind == TABLE_PAGES)
            fine = start_unpacking(self, source, failure);
    }
    side_work_finish(&self->unpacking);
    return fine;
}

static bool load(store *self, bool is_for_replay, profile *out, error *failure)
{
    assert(self->writer == NULL && out->catalog.processes.count == 1);
    out->format_version = self->format_version;
    loader state = {.out = out,
                    .catalog = &out->catalog,
                    .sums = &out->figures,
                    .is_for_replay = is_for_replay};
    state.inspections.out = out;
    ARRAY_EXTEND(state.texts, 1);
    ARRAY_EXTEND(state.span_depths, 1);
    ARRAY_EXTEND(out->figures.origins, 1);
    ARRAY_EXTEND(out->figures.spans, 1);
    ARRAY_EXTEND(out->figures.processes, 1);

    bool fine = read_in_order(&state, self, failure);
    for (table_kind kind = 0; fine && kind < TABLE_KINDS; kind++)
        if (schema_tables[kind].row_bytes > 0)
            fine = load_list(self, &schema_tables[kind], out, failure);
    fine = fine && finish(&state, self, failure);
    ARRAY_FREE(state.inspections.holders_before);
    free(state.texts.items);
    free(state.span_depths.items);
    for (size_t i = 0; i < state.pages.count; i++)
        free(state.pages.items[i].data.bytes);
    ARRAY_FREE(state.pages);
    return fine;
}

bool store_load(store *self, profile *out, error *failure)
{
    return load(self, false, out, failure);
}

bool store_load_for_replay(store *self, profile *out, error *failure)
{
    return load(self, true, out, failure);
}
