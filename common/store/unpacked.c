#include "common/store/unpacked.h"

typedef struct {
    stack_node node;
    frame innermost;
} stack_row;

typedef struct {
    origin source;
    cost spent;
} cost_row;

/* The values of `events.kind`: every event_kind, and then these, which name an allocation, a free
 * or an amount by the kind of its origin. */
enum {
    ROW_MAP = EVENT_KINDS,
    ROW_UNMAP,
    ROW_MAP_REMAINDER,
    ROW_POOL_ALLOC,
    ROW_POOL_FREE,
    ROW_COUNT,
    ROW_PROGRESS,
    ROW_UNKNOWN, /* a kind of event from a later release */
};

static const char *const row_kinds[] = {
    [EVENT_ALLOC] = "alloc",
    [EVENT_FREE] = "free",
    [EVENT_AMOUNT] = "copy",
    [EVENT_SPAN_BEGIN] = "span_begin",
    [EVENT_SPAN_END] = "span_end",
    [EVENT_SPAN_TAG] = "span_tag",
    [EVENT_SPAN_SIZE] = "span_size",
    [EVENT_MARK] = "mark",
    [EVENT_RSS] = "rss",
    [EVENT_PROCESS_END] = "process_end",
    [ROW_MAP] = "map",
    [ROW_UNMAP] = "unmap",
    [ROW_MAP_REMAINDER] = "map_remainder",
    [ROW_POOL_ALLOC] = "pool_alloc",
    [ROW_POOL_FREE] = "pool_free",
    [ROW_COUNT] = "count",
    [ROW_PROGRESS] = "progress",
    [ROW_UNKNOWN] = "unknown",
    NULL,
};

static const char *const origin_kinds[] = {"heap",  "copy",     "mapping", "pool",
                                           "count", "progress", NULL};

#define ROW stack_row
static const field stack_fields[] = {
    FIELD(ID, "parent", node.parent),
    FIELD(ID, "location", node.location),
    FIELD(TEXT_OR_NULL, "function", innermost.function),
    FIELD(TEXT_OR_NULL, "file", innermost.file),
    FIELD(U32, "line", innermost.line),
};
#undef ROW

enum { ORIGIN_COLUMNS = 5 }; /* of `costs`, before the figures */
#define COST_COLUMN_AT(place, column, member)                                                      \
    [ORIGIN_COLUMNS + (place)-1] = FIGURE(column, spent.member),
#define COST_COLUMN(member, source, unit, name, json_place, pprof_type, pprof_place, column,       \
                    place, page_place)                                                             \
    COST_IF_STORED(source, COST_COLUMN_AT(place, column, member))

#define ROW cost_row
static const field cost_fields[] = {
    FIELD(ID, "process", source.process),     FIELD(ID, "stack", source.stack),
    FIELD(ID, "span", source.span),           CHOICE("kind", source.kind, origin_kinds),
    FIELD(TEXT_OR_NULL, "name", source.name), COST_TABLE(COST_COLUMN, COST_SKIP)};
#undef ROW

#define ROW event_row
static const field event_fields[] = {
    FIGURE("time_ns", time_ns),
    FIELD(ID, "process", process),
    FIELD(ID, "thread", thread),
    CHOICE("kind", kind, row_kinds),
    FIELD(LONG_ID, "block", block),
    FIGURE("size", size),
    FIGURE("count", count),
    FIELD(ID, "stack", stack),
    FIELD(ID, "span", span),
    FIELD(ID, "origin", origin),
    FIELD(ID, "call", call),
    FIELD(BOOL, "is_temporary", temporary),
    FIELD(TEXT_OR_NULL, "name", name),
};
#undef ROW

const table_layout unpacked_tables[] = {
    [UNPACKED_STACKS] = {TABLE("stacks", stack_fields)},
    [UNPACKED_COSTS] = {TABLE("costs", cost_fields)},
    [UNPACKED_EVENTS] = {TABLE("events", event_fields)},
};

event_rows event_rows_open(store *source, const run_catalog *catalog)
{
    return (event_rows){.stream = event_stream_open(source, catalog, 0), .catalog = catalog};
}

void event_rows_close(event_rows *self)
{
    event_stream_close(&self->stream);
    ARRAY_FREE(self->call_spans);
}

static uint32_t row_kind(const event *next, origin_kind kind)
{
    bool is_free = next->kind == EVENT_FREE;
    switch (kind) {
    case ORIGIN_MAPPING:
        if (is_free)
            return ROW_UNMAP;
        return next->flags & EVENT_REMAINDER ? ROW_MAP_REMAINDER : ROW_MAP;
    case ORIGIN_POOL:
        return is_free ? ROW_POOL_FREE : ROW_POOL_ALLOC;
    case ORIGIN_COUNT:
        return ROW_COUNT;
    case ORIGIN_PROGRESS:
        return ROW_PROGRESS;
    default:
        return next->kind;
    }
}

static void describe_charge(event_row *row, const event *next, const origin *source)
{
    row->kind = row_kind(next, source->kind);
    row->origin = next->origin;
    row->process = source->process;
    row->stack = source->stack;
    row->span = source->span;
    row->name = source->name;
    row->temporary = next->kind == EVENT_FREE && (next->flags & EVENT_TEMPORARY);
    if (next->kind == EVENT_AMOUNT)
        row->count = next->count;
    else
        row->block = next->block;
}

static void describe(event_rows *self, const event *next)
{
    const run_catalog *catalog = self->catalog;
    event_row *row = &self->row;
    *row = (event_row){.time_ns = next->time_ns,
                       .size = next->size,
                       .count = 1,
                       .process = catalog->threads.items[next->thread].process,
                       .thread = next->thread,
                       .kind = next->kind,
                       .call = next->call};
    if (next->kind <= EVENT_AMOUNT) {
        describe_charge(row, next, &catalog->origins.items[next->origin]);
    } else if (next->kind == EVENT_MARK) {
        row->name = catalog->marks.items[next->mark].name;
    } else if (next->kind == EVENT_RSS || next->kind == EVENT_PROCESS_END) {
        row->process = next->process;
    } else if (next->kind >= FIRST_EXTENDED_EVENT) {
        row->kind = next->kind < EVENT_KINDS ? next->kind : ROW_UNKNOWN;
        row->process = next->process;
        row->count = next->count;
    } else {
        ARRAY_EXTEND(self->call_spans, (size_t)next->call + 1);
        if (next->kind == EVENT_SPAN_BEGIN)
            self->call_spans.items[next->call] = next->span;
        row->span = self->call_spans.items[next->call];
        row->name =
            next->kind == EVENT_SPAN_TAG ? next->text : catalog->spans.items[row->span].name;
    }
}

bool event_rows_next(event_rows *self, error *failure)
{
    self->at_end = true;
    if (self->batch_left == 0 &&
        !event_stream_next(&self->stream, &self->batch, &self->batch_left, failure))
        return false;
    if (self->batch_left > 0) {
        self->at_end = false;
        self->batch_left--;
        self->id++;
        describe(self, self->batch++);
    }
    return true;
}

int unpacked_write(unpacked_kind kind, store *source, const profile *loaded, sqlite3 *destination,
                   const char *schema, error *failure)
{
    const run_catalog *catalog = &loaded->catalog;
    table_layout layout = unpacked_tables[kind];
    SCOPED char *definition = table_definition(&layout, schema);
    SCOPED char *name = text_format("%s.%s", schema, layout.name);
    layout.name = name;
    int code = database_run(destination, "DROP TABLE IF EXISTS %s; %s", name, definition);
    sqlite3_stmt *insert = NULL;
    if (kind == UNPACKED_STACKS) {
        for (size_t id = 1; id < catalog->stacks.count && code == SQLITE_OK; id++) {
            stack_node node = catalog->stacks.items[id];
            stack_row row = {
                node, catalog->frames.items[catalog->locations.items[node.location].first_frame]};
            code = table_write_row(&layout, destination, &insert, id, &row);
        }
    } else if (kind == UNPACKED_COSTS) {
        for (size_t id = 1; id < loaded->figures.origins.count && code == SQLITE_OK; id++) {
            cost_row row = {catalog->origins.items[id], loaded->figures.origins.items[id]};
            code = table_write_row(&layout, destination, &insert, id, &row);
        }
    } else {
        SCOPED_BY(event_rows_close) event_rows rows = event_rows_open(source, catalog);
        while (code == SQLITE_OK && !rows.at_end) {
            if (!event_rows_next(&rows, failure))
                code = SQLITE_ABORT;
            else if (!rows.at_end)
                code = table_write_row(&layout, destination, &insert, rows.id, &rows.row);
        }
    }
    sqlite3_finalize(insert);
    return code;
}
