#include "common/store/schema.h"

#include "common/store/store.h"

static const char *const run_states[] = {"running", "complete", "truncated", NULL};
static const char *const endings[] = {"running", "unknown", "exit", "signal", "exec", NULL};
static const char *const packed_page_kinds[] = {"stacks", "origins", "costs", "history", NULL};

_Static_assert(COUNT_OF(packed_page_kinds) == PACKED_PAGE_KINDS + 1,
               "each kind of page has a name");

static const char *const blind_kinds[] = {
    "own-malloc", "linked-allocator", "allocator-calls", "global-allocator", "deep-bind",
    "namespace",  "absent-child",     "span-calls",      "stopped",          NULL};

_Static_assert(COUNT_OF(blind_kinds) == BLIND_KINDS + 1, "each kind of blind spot has a name");

static const field text_fields[] = {{.name = "text", .type = FIELD_TEXT}};

#define ROW run_row
static const field run_fields[] = {
    CHOICE("state", facts.state, run_states),
    FIGURE("started_unix_ns", facts.started_unix_ns),
    FIGURE("duration_ns", facts.duration_ns),
    FIGURE("recorded_ns", facts.recorded_ns),
    FIGURE("events_from_ns", facts.events_from_ns),
    FIGURE("sample_bytes", facts.sample_bytes),
    FIGURE("lost_events", facts.lost_events),
    FIELD(BOOL, "follows_copies", facts.copies),
    FIELD(BOOL, "follows_mappings", facts.mappings),
    FIGURE("recorder_bytes", facts.recorder_bytes),
    FIGURE("ring_bytes", facts.ring_bytes),
    FIGURE("waited_ns", facts.waited_ns),
    FIGURE("verified_stacks", facts.verified_stacks),
    FIGURE("wrong_stacks", facts.wrong_stacks),
    FIGURE("peak_time_ns", peak_time_ns),
    FIELD(ID, "peak_origin", peak_origin),
    FIELD(U32, "stack_count", stack_count),
    FIELD(U32, "origin_count", origin_count),
    FIELD(TEXT, "heapprof_version", version),
    ADDED(U64, "last_chunk", facts.last_chunk),
    ADDED(BOOL, "attached", facts.attached),
    ADDED(U64, "stopped_ns", facts.stopped_ns),
#define STORED(type, field, combine, ...) __VA_ARGS__
#include "common/wire/setting_list.h"
};
#undef ROW

/* clang-format off */
#define HEAP_COLUMN(member, source, unit, name, ...)                                               \
    COST_IF_TALLIED_##source(FIGURE(name, costs[ORIGIN_HEAP].member),)
#define ALIAS_COLUMN(kind, member, unit, name, ...) FIGURE(name, costs[ORIGIN_##kind].member),
#define ADDED_COLUMN(member, source, unit, name, ...)                                              \
    COST_IF_ADDED_##source(ADDED(U64, name, costs[ORIGIN_HEAP].member),)

/* NOLINTBEGIN(bugprone-macro-parentheses): offsetof takes no parentheses around a member. */
#define CALL_COST_FIELDS(prefix, member)                                                           \
    FIGURE(prefix "allocations", member.allocations),                                              \
    FIGURE(prefix "allocated_bytes", member.allocated_bytes),                                      \
    FIGURE(prefix "peak_bytes", member.peak_bytes),                                                \
    FIGURE(prefix "retained_bytes", member.retained_bytes),                                        \
    FIGURE(prefix "copies", member.copies),                                                        \
    FIGURE(prefix "copied_bytes", member.copied_bytes),                                            \
    FIGURE(prefix "duration_ns", member.duration_ns)

#define DISTRIBUTION_FIELDS(prefix, unit, member)                                                  \
    FIGURE(prefix "_total_" unit, member.total),                                                   \
    FIGURE(prefix "_min_" unit, member.min),                                                       \
    FIGURE(prefix "_p50_" unit, member.p50),                                                       \
    FIGURE(prefix "_p95_" unit, member.p95),                                                       \
    FIGURE(prefix "_p99_" unit, member.p99),                                                       \
    FIGURE(prefix "_max_" unit, member.max)
/* NOLINTEND(bugprone-macro-parentheses) */

#define ROW totals_row
static const field totals_fields[] = {
    COST_TABLE(HEAP_COLUMN, ALIAS_COLUMN)
    FIGURE("frees", frees),
    FIGURE("peak_rss_bytes", peak_rss_bytes),
    ADDED(U64, "peak_pss_bytes", peak_pss_bytes),
    COST_TABLE(ADDED_COLUMN, COST_SKIP)
};
#undef ROW

#define ROW site
static const field site_fields[] = {
    FIELD(TEXT, "function", function), FIELD(TEXT, "file", file), FIELD(U32, "line", line),
    COST_TABLE(HEAP_COLUMN, ALIAS_COLUMN)
    FIELD(TEXT, "caller", caller), FIELD(TEXT, "via", via), FIELD(TEXT, "module", module),
    COST_TABLE(ADDED_COLUMN, COST_SKIP)
};
#undef ROW
/* clang-format on */

#define ROW span_totals_row
static const field span_fields[] = {
    FIELD(TEXT, "path", path),
    FIGURE("calls", sums.calls),
    CALL_COST_FIELDS("", sums.total),
    FIGURE("self_allocations", sums.self_allocations),
    FIGURE("self_allocated_bytes", sums.self_allocated_bytes),
    FIGURE("self_copies", sums.self_copies),
    FIGURE("self_copied_bytes", sums.self_copied_bytes),
    CALL_COST_FIELDS("worst_", sums.worst),
    DISTRIBUTION_FIELDS("duration", "ns", sums.duration_ns),
    FIGURE("duration_mean_ns", mean_ns),
    DISTRIBUTION_FIELDS("allocated", "bytes", sums.allocated_bytes),
    FIGURE("work_bytes", sums.work_bytes),
    FIGURE("unmeasured_calls", sums.unmeasured_calls),
    FIGURE("unfinished_calls", sums.unfinished_calls),
    FIGURE("first_start_ns", sums.first_start_ns),
    FIGURE("last_end_ns", sums.last_end_ns),
    ADDED(U64, "started_allocations", sums.total.started_allocations),
    ADDED(U64, "started_bytes", sums.total.started_bytes),
};
#undef ROW

#define ROW span_path_row
static const field span_path_fields[] = {
    FIELD(ID, "parent", path.parent),
    FIELD(TEXT, "name", path.name),
    FIGURE("unmeasured_calls", unmeasured_calls),
};
#undef ROW

#define ROW worst_call_row
static const field worst_call_fields[] = {
    FIELD(ID, "span", span),
    FIELD(ID, "thread", call.thread),
    FIGURE("start_ns", call.start_ns),
    CALL_COST_FIELDS("", call.cost),
    FIGURE("work_bytes", call.work_bytes),
    FIELD(TEXT_OR_NULL, "tags", call.tags),
};
#undef ROW

#define ROW process_row
static const field process_fields[] = {
    FIELD(ID, "parent", image.parent),
    FIELD(I32, "pid", image.pid),
    FIELD(TEXT, "command", image.command),
    FIGURE("peak_bytes", sums.peak_bytes),
    FIGURE("allocations", sums.allocations),
    FIGURE("allocated_bytes", sums.allocated_bytes),
    FIGURE("live_bytes", sums.live_bytes),
    FIGURE("peak_rss_bytes", sums.peak_rss_bytes),
    FIGURE("start_ns", image.start_ns),
    FIGURE("end_ns", image.end_ns),
    CHOICE("ending", image.end, endings),
    FIELD(I32, "status", image.status),
    ADDED(BOOL, "is_followed_to_end", image.is_followed_to_end),
    ADDED(TEXT_OR_NULL, "program", image.program),
    ADDED(TEXT_OR_NULL, "title", image.title),
    ADDED(TEXT_OR_NULL, "rank", image.rank),
};
#undef ROW

#define ROW thread
static const field thread_fields[] = {
    FIELD(ID, "process", process),
    FIELD(I32, "tid", tid),
    FIELD(TEXT, "name", name),
    ADDED(ID, "span", span),
};
#undef ROW

#define ROW mark
static const field mark_fields[] = {
    FIGURE("time_ns", time_ns),
    FIELD(ID, "process", process),
    FIELD(TEXT, "name", name),
};
#undef ROW

#define ROW timeline_point
static const field timeline_fields[] = {
    FIGURE("time_ns", time_ns),
    ID_IN("process", process, catalog.processes),
    FIGURE("live_bytes", live_bytes),
    FIGURE("rss_bytes", rss_bytes),
};
#undef ROW

#define ROW named_sum
static const field count_fields[] = {
    FIELD(TEXT, "name", name),
    FIGURE("events", events),
    FIGURE("total", total),
};
static const field progress_fields[] = {
    FIELD(TEXT, "name", name),
    FIGURE("count", events),
};
#undef ROW

#define ROW module
static const field module_fields[] = {
    FIELD(TEXT, "path", path),
    FIELD(TEXT, "build_id", build_id),
};
#undef ROW

#define ROW location
static const field location_fields[] = {
    FIELD(ID, "module", module),
    FIGURE("address", offset),
    ADDED(TEXT_OR_NULL, "type", type),
    ADDED(U64, "unit_bytes", unit_bytes),
};
#undef ROW

#define ROW frame_row
static const field frame_fields[] = {
    FIELD(ID, "location", location), FIELD(U32, "depth", depth), FIELD(ID, "function", function),
    FIELD(ID, "file", file),         FIELD(U32, "line", line),
};
#undef ROW

#define ROW packed_page_row
static const field packed_page_fields[] = {
    CHOICE("kind", kind, packed_page_kinds),
    FIELD(U32, "row_count", row_count),
    FIGURE("time_ns", time_ns),
    FIGURE("allocations", allocations),
    FIELD(BLOB, "data", data),
};
#undef ROW

#define ROW packed_chunk
static const field chunk_fields[] = {
    FIGURE("start_ns", start_ns),
    FIGURE("end_ns", end_ns),
    FIELD(BLOB, "data", data),
};
#undef ROW

#define ROW blind_spot
static const field blind_spot_fields[] = {
    ID_IN("process", process, catalog.processes),
    CHOICE("kind", kind, blind_kinds),
    FIELD(TEXT, "reason", reason),
    FIELD(BOOL, "has_spans", has_spans),
};
#undef ROW

#define ROW failed_allocation
static const field failure_fields[] = {
    ID_IN("origin", origin, catalog.origins),
    FIGURE("calls", calls),
    FIGURE("largest_bytes", largest_bytes),
};
#undef ROW

static bool timeline_is_in_order(const void *loaded)
{
    const figures *sums = &((const profile *)loaded)->figures;
    for (size_t i = 1; i < sums->timeline.count; i++)
        if (sums->timeline.items[i].time_ns < sums->timeline.items[i - 1].time_ns)
            return false;
    return true;
}

/* A new table is {TABLE("name", its_fields), LIST(its.array), .is_added = true}. */
const table_layout schema_tables[] = {
    [TABLE_RUN] = {TABLE("run", run_fields)},
    [TABLE_WARNINGS] = {TABLE("warnings", text_fields), LIST(warnings)},
    [TABLE_TOTALS] = {TABLE("totals", totals_fields)},
    [TABLE_SITES] = {TABLE("sites", site_fields)},
    [TABLE_SPANS] = {TABLE("spans", span_fields)},
    [TABLE_SPAN_PATHS] = {TABLE("span_paths", span_path_fields)},
    [TABLE_WORST_CALLS] = {TABLE("worst_calls", worst_call_fields)},
    [TABLE_PROCESSES] = {TABLE("processes", process_fields)},
    [TABLE_THREADS] = {TABLE("threads", thread_fields)},
    [TABLE_MARKS] = {TABLE("marks", mark_fields)},
    [TABLE_TIMELINE] = {TABLE("timeline", timeline_fields), LIST(figures.timeline),
                        .is_sound = timeline_is_in_order},
    [TABLE_COUNTS] = {TABLE("counts", count_fields)},
    [TABLE_PROGRESS] = {TABLE("progress", progress_fields)},
    [TABLE_MODULES] = {TABLE("modules", module_fields)},
    [TABLE_LOCATIONS] = {TABLE("locations", location_fields)},
    [TABLE_LOCATION_FRAMES] = {TABLE("location_frames", frame_fields)},
    [TABLE_NAMES] = {TABLE("names", text_fields)},
    [TABLE_PAGES] = {TABLE("pages", packed_page_fields)},
    [TABLE_CHUNKS] = {TABLE("chunks", chunk_fields)},
    [TABLE_BLIND_SPOTS] = {TABLE("blind_spots", blind_spot_fields), LIST(blind_spots),
                           .is_added = true},
    [TABLE_INSPECTIONS] = {TABLE("inspections", inspection_fields), .is_added = true},
    [TABLE_INSPECTION_NOTES] = {TABLE("inspection_notes", note_fields), .is_added = true},
    [TABLE_LEAKS] = {TABLE("leaks", leak_fields), .is_added = true},
    [TABLE_HOLDERS] = {TABLE("holders", holder_fields), .is_added = true},
    [TABLE_HOLDER_SHARES] = {TABLE("holder_shares", share_fields), .is_added = true},
    [TABLE_PAGE_USE] = {TABLE("page_use", page_use_fields), .is_added = true},
    [TABLE_BLOCK_USE] = {TABLE("block_use", block_use_fields), .is_added = true},
    [TABLE_FAILURES] = {TABLE("failed_allocations", failure_fields), LIST(failures),
                        .is_added = true},
    [TABLE_HEAP_GROUPS] = {TABLE("heap_groups", heap_group_fields), .is_added = true},
    [TABLE_ADVICE] = {TABLE("inspection_advice", note_fields), .is_added = true},
};

any_list schema_list_at(const profile *owner, size_t offset)
{
    any_list list;
    memcpy(&list, (const char *)owner + offset, sizeof list);
    return list;
}

uint64_t schema_page_id(packed_page_kind kind, uint64_t number)
{
    _Static_assert(PACKED_PAGE_KINDS == 4, "stored profiles have these ids");
    return number * PACKED_PAGE_KINDS + kind + 1;
}

const char schema_frames_view[] =
    "frames AS SELECT location, depth, functions.text AS function, files.text AS file, line "
    "FROM location_frames LEFT JOIN names AS functions ON functions.id = location_frames.function "
    "LEFT JOIN names AS files ON files.id = location_frames.file";

char *schema_definition(void)
{
    text_builder sql;
    fprintf(text_begin(&sql), "PRAGMA application_id = %d; PRAGMA user_version = %d;",
            STORE_APPLICATION_ID, STORE_FORMAT_VERSION);
    for (size_t kind = 0; kind < TABLE_KINDS; kind++) {
        SCOPED char *definition = table_definition(&schema_tables[kind], "main");
        fputs(definition, sql.out);
    }
    fprintf(sql.out, "CREATE VIEW %s;", schema_frames_view);
    return text_finish(&sql);
}
