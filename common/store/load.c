/* Reads a profile's summaries, and checks all that the model's headers promise about them. */
#include "common/store/database.h"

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
    frame_row frame;
    packed_page_row page;
    inspection_row inspection;
    part_row part;
} any_row;

typedef struct loader loader;

/* Takes a row, whose links are sound and whose id is above the last. A list's row is in its list
 * by then. Returns false if it cannot be right. */
typedef bool row_taker(loader *self, uint64_t id, const any_row *row);

struct loader {
    profile *out;
    run_catalog *catalog;
    figures *sums;
    const table_layout *layout; /* of the table that is being read */
    uint64_t last_id;           /* of its rows */
    /* Of a part: the inspections whose rows are past, and their rows in the linked table. */
    size_t past_inspections, linked_before;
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

static bool take_thread(loader *self, UNUSED uint64_t id, const any_row *row)
{
    return row->thread.process != 0 && row->thread.span < self->catalog->spans.count;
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

static bool take_worst_call(loader *self, UNUSED uint64_t id, const any_row *row)
{
    const worst_call_row *worst = &row->worst;
    span_figures *path = &self->sums->spans.items[worst->span];
    if (worst->span == 0 || path->worst_call_count == WORST_CALLS)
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

static bool take_frame(loader *self, uint64_t id, const any_row *row)
{
    const frame_row *source = &row->frame;
    if (id != self->catalog->frames.count || source->location == 0 ||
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
    *ARRAY_PUSH(self->out->inspections) = row->inspection.found;
    return id == self->out->inspections.count && row->inspection.found.process != 0;
}

/* The tables that lists may refer to. Each comes after those that it refers to. */
static const struct {
    table_kind kind;
    row_taker *take;
} load_order[] = {
    {TABLE_RUN, take_run},
    {TABLE_TOTALS, take_totals},
    {TABLE_PROCESSES, take_process},
    {TABLE_SPAN_PATHS, take_span_path},
    {TABLE_THREADS, take_thread},
    {TABLE_MARKS, NULL},
    {TABLE_SPANS, take_span},
    {TABLE_WORST_CALLS, take_worst_call},
    {TABLE_NAMES, take_name},
    {TABLE_PAGES, take_page},
    {TABLE_MODULES, NULL},
    {TABLE_LOCATIONS, NULL},
    {TABLE_LOCATION_FRAMES, take_frame},
    {TABLE_INSPECTIONS, take_inspection},
};

/* Appends a row to the table's ARRAY in `owner`, and returns how many items that then has. */
static size_t append(const table_layout *layout, void *owner, const any_row *row)
{
    assert(layout->row_bytes <= sizeof *row);
    any_list list = schema_list_at(owner, layout->list_offset);
    list.items =
        array_extend(list.items, &list.count, &list.capacity, list.count + 1, layout->row_bytes);
    memcpy((char *)owner + layout->list_offset, &list, sizeof list);
    memcpy(list.items + (list.count - 1) * layout->row_bytes, row, layout->row_bytes);
    return list.count;
}

/* How many items an inspection has that the links of this part can refer to. */
static size_t count_linked(const table_layout *layout, const inspection *found)
{
    size_t offset = schema_tables[layout->linked_kind].list_offset;
    return layout->linked_kind != 0 ? schema_list_at(found, offset).count : 0;
}

static bool append_part(loader *self, uint64_t id, any_row *row)
{
    const table_layout *layout = self->layout;
    part_row *part = &row->part;
    if (id != self->last_id + 1 || part->inspection <= self->past_inspections ||
        part->inspection > self->out->inspections.count)
        return false;
    inspection *found = &self->out->inspections.items[self->past_inspections];
    for (; self->past_inspections + 1 < part->inspection; self->past_inspections++)
        self->linked_before += count_linked(layout, found++);
    /* Only a link to a parent may be missing. */
    if (layout->linked_kind != 0 &&
        (part->link != 0 || layout != &schema_tables[layout->linked_kind])) {
        if (part->link <= self->linked_before ||
            part->link - self->linked_before > count_linked(layout, found))
            return false;
        part->link -= (uint32_t)self->linked_before;
    }
    append(layout, found, row);
    return true;
}

/* Reads the row that `query` stands on, and adds it to its list if it has one. */
static bool read_row(loader *self, sqlite3_stmt *query, uint64_t id, any_row *row)
{
    const table_layout *layout = self->layout;
    memset(row, 0, sizeof *row);
    if (!table_read_row(layout, query, &self->out->catalog.strings, row))
        return false;
    for (const field *each = layout->fields; each < layout->fields + layout->field_count; each++)
        if (each->link_offset != 0 &&
            *(const uint32_t *)(const void *)((const char *)row + each->offset) >=
                schema_list_at(self->out, each->link_offset).count)
            return false;
    if (layout->is_part)
        return append_part(self, id, row);
    /* Only the lists of the first release may have gaps in their ids. */
    return layout->row_bytes == 0 || append(layout, self->out, row) == id + layout->is_by_id ||
           !(layout->is_by_id || layout->is_added);
}

static bool table_is_damaged(const store *source, const table_layout *layout, error *failure)
{
    SCOPED char *part = text_format("table %s", layout->name);
    return database_damaged(source, part, failure);
}

/* `take` may be NULL. */
static bool read_table(loader *self, store *source, const table_layout *layout, row_taker *take,
                       error *failure)
{
    if (layout->is_added && !table_exists(layout, source->database, "main"))
        return true;
    sqlite3_stmt *query;
    int code = table_select(layout, source->database, &query);
    if (code != SQLITE_OK)
        return database_fail(source, code, failure);
    self->layout = layout;
    /* Ids must rise: in a damaged file, SQLite's pages can form a loop that gives rows for ever. */
    for (self->last_id = 0; (code = sqlite3_step(query)) == SQLITE_ROW;) {
        uint64_t id = (uint64_t)sqlite3_column_int64(query, 0);
        any_row row;
        if ((int64_t)id <= (int64_t)self->last_id || !read_row(self, query, id, &row) ||
            (take != NULL && !take(self, id, &row)))
            break;
        self->last_id = id;
    }
    sqlite3_finalize(query);
    if (code == SQLITE_ROW)
        return table_is_damaged(source, layout, failure);
    return code == SQLITE_DONE || database_fail(source, code, failure);
}

bool load_list(store *source, const table_layout *layout, profile *out, error *failure)
{
    return read_table(&(loader){.out = out}, source, layout, NULL, failure);
}

static bool code_is_sound(const run_catalog *catalog)
{
    for (size_t id = 1; id < catalog->locations.count; id++)
        if (catalog->locations.items[id].frame_count == 0)
            return false;
    SCOPED uint32_t *depths = memory_allocate(catalog->stacks.count, sizeof *depths);
    FOR_EACH_ID (const stack_node, node, id, catalog->stacks)
        if (node->parent >= id || node->location == 0 ||
            node->location >= catalog->locations.count ||
            (depths[id] = depths[node->parent] + 1) > MAX_STACK_DEPTH)
            return false;
    return true;
}

static bool origins_are_sound(const run_catalog *catalog)
{
    FOR_EACH_ID (const origin, source, id, catalog->origins)
        if (source->process == 0 || source->process >= catalog->processes.count ||
            source->stack >= catalog->stacks.count || source->span >= catalog->spans.count ||
            source->kind >= ORIGIN_KINDS || (source->kind >= ORIGIN_POOL && source->name == NULL))
            return false;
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
    FOR_EACH_ID (const module, one, id, catalog->modules)
        if (one->build_id[strspn(one->build_id, "0123456789abcdef")] != '\0')
            return table_is_damaged(source, &schema_tables[TABLE_MODULES], failure);
    FOR_EACH_ID (const timeline_point, point, place, self->sums->timeline)
        if (point->time_ns < point[-1].time_ns)
            return table_is_damaged(source, &schema_tables[TABLE_TIMELINE], failure);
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
    for (size_t i = 0; i < COUNT_OF(load_order); i++) {
        table_kind kind = load_order[i].kind;
        if (kind == TABLE_INSPECTIONS) {
            side_work_finish(&self->unpacking);
            if (!self->pages_are_sound)
                return table_is_damaged(source, &schema_tables[TABLE_PAGES], failure);
        }
        if (!read_table(self, source, &schema_tables[kind], load_order[i].take, failure) ||
            (kind == TABLE_PAGES && !start_unpacking(self, source, failure)))
            return false;
    }
    return true;
}

static bool load(store *self, bool is_for_replay, profile *out, error *failure)
{
    assert(self->writer == NULL && out->catalog.processes.count == 1);
    out->format_version = self->format_version;
    loader state = {out, &out->catalog, &out->figures, .is_for_replay = is_for_replay};
    ARRAY_EXTEND(state.texts, 1);
    ARRAY_EXTEND(state.span_depths, 1);
    ARRAY_EXTEND(out->figures.origins, 1);
    ARRAY_EXTEND(out->figures.spans, 1);
    ARRAY_EXTEND(out->figures.processes, 1);

    bool fine = read_in_order(&state, self, failure);
    side_work_finish(&state.unpacking);
    for (table_kind kind = 0; fine && kind < TABLE_KINDS; kind++)
        if (schema_tables[kind].row_bytes > 0 && !schema_tables[kind].is_by_id)
            fine = load_list(self, &schema_tables[kind], out, failure);
    fine = fine && finish(&state, self, failure);
    free(state.texts.items);
    free(state.span_depths.items);
    ARRAY_FREE_WITH(state.pages, free(item->data.bytes));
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
