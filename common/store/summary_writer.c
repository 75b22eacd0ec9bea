#include "common/store/summary_writer.h"

#include "common/store/database.h"

enum { MIN_SNAPSHOTS = 8, PACKED_HOLDING_BYTES = 2 };

typedef ARRAY(uint64_t) hash_list;

/* What the file holds. */
typedef struct {
    /* Of tables that change: a hash of each row by id, or 0 where there is no row. */
    hash_list hashes[TABLE_KINDS];
    /* Of those that only grow: the last id. */
    struct {
        size_t renaming, module, location, frame, name, mark, stack, origin;
    } last;
} contents;

struct summary_writer {
    sqlite3 *database;
    sqlite3_stmt *statements[TABLE_KINDS];
    int code; /* of the first failure in this write, after which nothing more is written */
    contents committed, staged; /* at the last commit, and after the write that is under way */
    string_pool names;          /* the table `names` */
    packed_page_builder page;
    column_codec codec;
    uint64_t max_history_bytes;
};

summary_writer *summary_writer_create(sqlite3 *database, uint64_t max_history_bytes)
{
    summary_writer *self = memory_allocate(1, sizeof *self);
    self->database = database;
    self->max_history_bytes = max_history_bytes;
    return self;
}

void summary_writer_destroy(summary_writer *self)
{
    if (self == NULL)
        return;
    for (size_t kind = 0; kind < TABLE_KINDS; kind++) {
        sqlite3_finalize(self->statements[kind]);
        free(self->committed.hashes[kind].items);
        free(self->staged.hashes[kind].items);
    }
    string_pool_free(&self->names);
    free(self->page.memory.items);
    column_codec_free(&self->codec);
    free(self);
}

static void write_row(summary_writer *self, table_kind kind, uint64_t id, const void *row)
{
    if (self->code == SQLITE_OK)
        self->code =
            table_write_row(&schema_tables[kind], self->database, &self->statements[kind], id, row);
}

static uint64_t hash_at(const hash_list *hashes, size_t index)
{
    return index < hashes->count ? hashes->items[index] : 0;
}

/* Notes that the row is to be in the file. Returns whether it has to be written. */
static bool stage(summary_writer *self, table_kind kind, size_t id, uint64_t hash)
{
    ARRAY_EXTEND(self->staged.hashes[kind], id + 1);
    self->staged.hashes[kind].items[id] = hash;
    return hash != hash_at(&self->committed.hashes[kind], id);
}

static void update_row(summary_writer *self, table_kind kind, size_t id, const void *row)
{
    if (stage(self, kind, id, table_hash_row(&schema_tables[kind], row)))
        write_row(self, kind, id, row);
}

static void delete_unstaged_rows(summary_writer *self, table_kind kind)
{
    const hash_list *staged = &self->staged.hashes[kind],
                    *committed = &self->committed.hashes[kind];
    for (size_t id = 0; id < committed->count; id++) {
        if (hash_at(staged, id) != 0 || committed->items[id] == 0)
            continue;
        size_t first = id;
        while (id + 1 < committed->count && hash_at(staged, id + 1) == 0)
            id++;
        if (self->code == SQLITE_OK)
            self->code =
                database_run(self->database, "DELETE FROM %s WHERE id BETWEEN %lld AND %lld",
                             schema_tables[kind].name, (long long)first, (long long)id);
    }
}

static void write_run(summary_writer *self, const profile *summary)
{
    const figures *sums = &summary->figures;
    run_row run = {.facts = summary->run,
                   .peak_time_ns = sums->peak_time_ns,
                   .peak_origin = sums->peak_origin,
                   .stack_count = (uint32_t)summary->catalog.stacks.count - 1,
                   .origin_count = (uint32_t)summary->catalog.origins.count - 1,
                   .version = HEAPPROF_VERSION};
    /* Always written: store_writer.c updates this row too, so a hash of it would be stale. */
    write_row(self, TABLE_RUN, 1, &run);

    const cost *heap = &sums->totals[ORIGIN_HEAP];
    totals_row totals = {.frees = number_less(heap->calls, heap->live_blocks),
                         .peak_rss_bytes = sums->peak_rss_bytes,
                         .peak_pss_bytes = sums->peak_pss_bytes};
    memcpy(totals.costs, sums->totals, sizeof totals.costs);
    update_row(self, TABLE_TOTALS, 1, &totals);
}

static void write_list(summary_writer *self, const profile *summary, table_kind kind)
{
    const table_layout *layout = &schema_tables[kind];
    if (layout->row_bytes == 0 || layout->is_by_id || layout->is_part)
        return;
    any_list list = schema_list_at(summary, layout->list_offset);
    for (size_t i = 0; i < list.count; i++)
        update_row(self, kind, i + 1, list.items + i * layout->row_bytes);
}

static void write_inspections(summary_writer *self, const profile *summary)
{
    size_t rows_before[TABLE_KINDS] = {0};
    for (uint32_t id = 1; id <= summary->inspections.count; id++) {
        const inspection *found = &summary->inspections.items[id - 1];
        leak_totals lost = inspection_leak_totals(found);
        if (found->unmeasured != NULL)
            lost.bytes = lost.blocks = FIELD_NULL;
        update_row(self, TABLE_INSPECTIONS, id,
                   &(inspection_row){*found, lost.bytes, lost.blocks, lost.suppressed_bytes,
                                     inspection_rss_bytes(found)});
        /* From the last table back, so that the count of a linked one has not moved on yet. */
        for (table_kind kind = TABLE_KINDS; kind-- > 0;) {
            const table_layout *layout = &schema_tables[kind];
            any_list list =
                layout->is_part ? schema_list_at(found, layout->list_offset) : (any_list){0};
            for (size_t i = 0; i < list.count; i++) {
                part_row row = {.inspection = id};
                memcpy(&row, list.items + i * layout->row_bytes, layout->row_bytes);
                if (layout->linked_kind != 0 && row.link != 0)
                    row.link += (uint32_t)rows_before[layout->linked_kind];
                update_row(self, kind, rows_before[kind] + i + 1, &row);
            }
            rows_before[kind] += list.count;
        }
    }
}

static void write_processes(summary_writer *self, const profile *summary, const cost_book *book)
{
    const run_catalog *catalog = &summary->catalog;
    for (size_t id = 1; id < catalog->processes.count; id++) {
        process_row row = {.image = catalog->processes.items[id]};
        if (id < book->processes.count)
            row.sums = book->processes.items[id];
        if (id < summary->figures.processes.count) {
            row.sums.peak_bytes = summary->figures.processes.items[id].peak_bytes;
            row.sums.peak_rss_bytes = summary->figures.processes.items[id].peak_rss_bytes;
        }
        update_row(self, TABLE_PROCESSES, id, &row);
    }
    for (size_t id = 1; id < catalog->threads.count; id++)
        update_row(self, TABLE_THREADS, id, &catalog->threads.items[id]);
    for (size_t id = self->staged.last.mark + 1; id < catalog->marks.count; id++)
        write_row(self, TABLE_MARKS, self->staged.last.mark = id, &catalog->marks.items[id]);
}

static void write_spans(summary_writer *self, const profile *summary)
{
    for (uint32_t id = 1; id < summary->catalog.spans.count; id++) {
        span_totals_row row = {0};
        if (id < summary->figures.spans.count)
            row.sums = summary->figures.spans.items[id];
        update_row(self, TABLE_SPAN_PATHS, id,
                   &(span_path_row){summary->catalog.spans.items[id], row.sums.unmeasured_calls});
        if (row.sums.calls == 0)
            continue;

        /* The path never changes and is costly to build, so the hash leaves it out, and it is built
         * only when the row has to be written. */
        row.mean_ns = row.sums.duration_ns.total / row.sums.calls;
        if (stage(self, TABLE_SPANS, id, table_hash_row(&schema_tables[TABLE_SPANS], &row))) {
            SCOPED char *path = catalog_span_path(&summary->catalog, id);
            row.path = path;
            write_row(self, TABLE_SPANS, id, &row);
        }
        for (size_t rank = 0; rank < row.sums.worst_call_count; rank++)
            update_row(self, TABLE_WORST_CALLS, (size_t)(id - 1) * WORST_CALLS + rank + 1,
                       &(worst_call_row){id, row.sums.worst_calls[rank]});
    }
}

static void write_costs(summary_writer *self, const cost_book *book)
{
    for (size_t i = 0; i < book->counts.rows.count; i++)
        update_row(self, TABLE_COUNTS, i + 1, &book->counts.rows.items[i]);
    for (size_t i = 0; i < book->progress.rows.count; i++)
        update_row(self, TABLE_PROGRESS, i + 1, &book->progress.rows.items[i]);
    for (size_t i = 0; i < book->pages.count; i++) {
        uint64_t id = schema_page_id(PACKED_PAGE_COSTS, i);
        if (stage(self, TABLE_PAGES, id, book->pages.items[i].hash))
            write_row(self, TABLE_PAGES, id, &book->pages.items[i].costs);
    }
}

static void write_code(summary_writer *self, const run_catalog *catalog)
{
    if (self->staged.last.renaming != catalog->renamings)
        self->staged.last.location = self->staged.last.frame = 0;
    self->staged.last.renaming = catalog->renamings;
    for (size_t id = self->staged.last.module + 1; id < catalog->modules.count; id++)
        write_row(self, TABLE_MODULES, self->staged.last.module = id, &catalog->modules.items[id]);
    for (size_t id = self->staged.last.location + 1; id < catalog->locations.count; id++) {
        const location *call = &catalog->locations.items[id];
        write_row(self, TABLE_LOCATIONS, self->staged.last.location = id, call);
        for (uint32_t depth = 0; depth < call->frame_count; depth++) {
            const frame *source = &catalog->frames.items[call->first_frame + depth];
            frame_row row = {.location = (uint32_t)id, .depth = depth, .line = source->line};
            row.function = string_pool_number(&self->names, source->function);
            row.file = string_pool_number(&self->names, source->file);
            write_row(self, TABLE_LOCATION_FRAMES, ++self->staged.last.frame, &row);
        }
    }
}

/* Writes the page that has just been built. `taken` is empty unless it is a snapshot. */
static void write_page(summary_writer *self, uint64_t id, const snapshot *taken)
{
    packed_page_row row = packed_page_encode(&self->page, &self->codec);
    row.time_ns = taken->time_ns;
    row.allocations = taken->allocations;
    write_row(self, TABLE_PAGES, id, &row);
    free(row.data.bytes);
}

/* Writes the pages of the stacks or the origins, which have ids below `end`. They never change, so
 * a page with no id above `settled` is not built again. */
static void write_pages(summary_writer *self, const profile *summary, packed_page_kind kind,
                        size_t end, size_t settled)
{
    for (size_t first = 1; first < end; first += PACKED_PAGE_ROWS) {
        size_t count = number_min(end - first, PACKED_PAGE_ROWS);
        uint64_t id = schema_page_id(kind, first / PACKED_PAGE_ROWS);
        if (first + count - 1 <= settled) {
            stage(self, TABLE_PAGES, id, hash_at(&self->committed.hashes[TABLE_PAGES], id));
            continue;
        }
        if (kind == PACKED_PAGE_STACKS)
            packed_page_of_stacks(&self->page, summary->catalog.stacks.items + first,
                                  (uint32_t)first, count);
        else
            packed_page_of_origins(&self->page, summary->catalog.origins.items + first, count,
                                   &self->names);
        if (stage(self, TABLE_PAGES, id, packed_page_hash(&self->page) | 1))
            write_page(self, id, &(snapshot){0});
    }
}

static void write_history(summary_writer *self, const figures *sums)
{
    uint64_t bytes = ARRAY_SUM(sums->history, item->holdings.count) * PACKED_HOLDING_BYTES;
    size_t stride = 1;
    while (bytes / stride > self->max_history_bytes &&
           sums->history.count / (2 * stride) >= MIN_SNAPSHOTS)
        stride *= 2;
    for (size_t i = stride - 1; i < sums->history.count; i += stride) {
        const snapshot *taken = &sums->history.items[i];
        uint64_t hash = number_scramble(taken->fingerprint + taken->time_ns) | 1;
        uint64_t id = schema_page_id(PACKED_PAGE_HISTORY, i / stride);
        if (stage(self, TABLE_PAGES, id, hash) || taken->fingerprint == 0) {
            packed_page_of_holdings(&self->page, taken->holdings.items, taken->holdings.count);
            write_page(self, id, taken);
        }
    }
}

int summary_writer_write(summary_writer *self, const profile *summary, const cost_book *costs,
                         const site_list *sites)
{
    assert(!sqlite3_get_autocommit(self->database));
    self->code = SQLITE_OK;
    self->staged.last = self->committed.last;
    for (size_t kind = 0; kind < TABLE_KINDS; kind++)
        self->staged.hashes[kind].count = 0;

    write_run(self, summary);
    for (table_kind kind = 0; kind < TABLE_KINDS; kind++)
        write_list(self, summary, kind);
    for (size_t i = 0; sites != NULL && i < sites->count; i++)
        update_row(self, TABLE_SITES, i + 1, &sites->items[i]);
    write_processes(self, summary, costs);
    write_inspections(self, summary);
    write_spans(self, summary);
    write_code(self, &summary->catalog);
    size_t stack_end = summary->catalog.stacks.count, origin_end = summary->catalog.origins.count;
    write_pages(self, summary, PACKED_PAGE_STACKS, stack_end, self->committed.last.stack);
    write_pages(self, summary, PACKED_PAGE_ORIGINS, origin_end, self->committed.last.origin);
    write_costs(self, costs);
    self->staged.last.stack = stack_end - 1;
    self->staged.last.origin = origin_end - 1;
    write_history(self, &summary->figures);
    for (size_t id = self->staged.last.name + 1; id <= self->names.texts.count; id++)
        write_row(self, TABLE_NAMES, self->staged.last.name = id, &self->names.texts.items[id - 1]);
    for (table_kind kind = 0; kind < TABLE_KINDS; kind++)
        delete_unstaged_rows(self, kind);
    return self->code;
}

void summary_writer_settle(summary_writer *self)
{
    contents spare = self->committed;
    self->committed = self->staged;
    self->staged = spare;
}

size_t summary_writer_last_origin(const summary_writer *self)
{
    return self->committed.last.origin;
}
