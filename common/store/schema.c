#include "common/store/schema.h"

#include "common/store/store.h"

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
    CHOICE("state", facts.state, run_state_names),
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
    ID_IN("span", span, catalog.spans),    ID_IN("thread", call.thread, catalog.threads),
    FIGURE("start_ns", call.start_ns),     CALL_COST_FIELDS("", call.cost),
    FIGURE("work_bytes", call.work_bytes), FIELD(TEXT_OR_NULL, "tags", call.tags),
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
    CHOICE("ending", image.end, end_kind_names),
    FIELD(I32, "status", image.status),
    ADDED(BOOL, "is_followed_to_end", image.is_followed_to_end),
    ADDED(TEXT_OR_NULL, "program", image.program),
    ADDED(TEXT_OR_NULL, "title", image.title),
    ADDED(TEXT_OR_NULL, "rank", image.rank),
};
#undef ROW

#define ROW thread
static const field thread_fields[] = {
    ID_IN("process", process, catalog.processes),
    FIELD(I32, "tid", tid),
    FIELD(TEXT, "name", name),
    ADDED(ID, "span", span),
};
#undef ROW

#define ROW mark
static const field mark_fields[] = {
    FIGURE("time_ns", time_ns),
    ID_IN("process", process, catalog.processes),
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
    ID_IN("module", module, catalog.modules),
    FIGURE("address", offset),
    ADDED(TEXT_OR_NULL, "type", type),
    ADDED(U64, "unit_bytes", unit_bytes),
};
#undef ROW

#define ROW frame_row
static const field frame_fields[] = {
    ID_IN("location", location, catalog.locations),
    FIELD(U32, "depth", depth),
    FIELD(ID, "function", function),
    FIELD(ID, "file", file),
    FIELD(U32, "line", line),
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

#define ROW inspection_row
static const field inspection_fields[] = {
    FIELD(TEXT, "name", found.name),
    ID_IN("process", found.process, catalog.processes),
    FIGURE("time_ns", found.time_ns),
    FIGURE("pause_ns", found.pause_ns),
    FIGURE("live_bytes", found.live_bytes),
    FIGURE("live_blocks", found.live_blocks),
    FIELD(U64_OR_NULL, "leaked_bytes", leaked_bytes),
    FIELD(U64_OR_NULL, "leaked_blocks", leaked_blocks),
    FIGURE("suppressed_bytes", suppressed_bytes),
    FIGURE("ignored_bytes", found.ignored_bytes),
    FIGURE("ignored_blocks", found.ignored_blocks),
    FIELD(TEXT_OR_NULL, "unmeasured", found.unmeasured),
    FIGURE("rss_bytes", rss_bytes),
    FIGURE("rss_live_bytes", found.resident_bytes[RESIDENT_LIVE]),
    FIGURE("rss_allocator_bytes", found.resident_bytes[RESIDENT_ALLOCATOR]),
    FIGURE("rss_mapped_bytes", found.resident_bytes[RESIDENT_MAPPED]),
    FIGURE("rss_file_bytes", found.resident_bytes[RESIDENT_FILE]),
    FIGURE("rss_stack_bytes", found.resident_bytes[RESIDENT_STACK]),
    FIGURE("rss_profiler_bytes", found.resident_bytes[RESIDENT_PROFILER]),
    FIGURE("rss_other_bytes", found.resident_bytes[RESIDENT_OTHER]),
    ADDED_CHOICE("cause", found.cause, inspection_cause_names),
    ADDED(U64, "stands_for", found.stands_for),
    ADDED(TEXT_OR_NULL, "hides_leaks", found.hides_leaks),
    ADDED(U64, "rss_unknown_bytes", found.resident_bytes[RESIDENT_UNKNOWN]),
    ADDED(TEXT_OR_NULL, "allocator", found.allocator),
    ADDED(BOOL, "is_walked", found.is_walked),
};
#undef ROW

#define ROW part_row
static const field note_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(TEXT, "text", note),
};
static const field leak_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "parent", leak.parent),
    ID_IN("origin", leak.origin, catalog.origins),
    FIELD(ID, "site", leak.site),
    FIGURE("bytes", leak.bytes),
    FIGURE("blocks", leak.blocks),
    FIGURE("direct_bytes", leak.direct_bytes),
    FIGURE("direct_blocks", leak.direct_blocks),
    FIELD(BOOL, "is_suppressed", leak.suppressed),
    ADDED(TEXT_OR_NULL, "suppression", leak.suppression),
    ADDED(TEXT_OR_NULL, "tags", leak.tags),
    ADDED(U64, "cycles", leak.cycles),
    ADDED(TEXT_OR_NULL, "cycle", leak.cycle),
};
static const field holder_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "parent", holder.parent),
    CHOICE("kind", holder.kind, holder_kind_names),
    FIGURE("held_bytes", holder.held_bytes),
    FIGURE("held_blocks", holder.held_blocks),
    FIELD(TEXT_OR_NULL, "root", holder.root),
    FIELD(TEXT_OR_NULL, "file", holder.file),
    FIELD(U32, "line", holder.line),
    FIELD(TEXT_OR_NULL, "member", holder.member),
    FIELD(TEXT_OR_NULL, "type", holder.type),
    ID_IN("origin", holder.origin, catalog.origins),
    FIELD(ID, "site", holder.site),
    FIGURE("bytes", holder.bytes),
    FIGURE("blocks", holder.blocks),
    ID_IN("module", holder.variable.module, catalog.modules),
    ADDED(TEXT_OR_NULL, "container", holder.container),
    ADDED(U64, "elements", holder.elements),
};
static const field share_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "holder", share.holder),
    ID_IN("origin", share.origin, catalog.origins),
    FIELD(ID, "site", share.site),
    FIGURE("bytes", share.bytes),
    FIGURE("blocks", share.blocks),
};
static const field block_use_fields[] = {
    FIELD(ID, "inspection", inspection),
    ID_IN("origin", use.origin, catalog.origins),
    FIELD(ID, "site", use.site),
    FIELD(TEXT_OR_NULL, "type", use.type),
    FIELD(TEXT_OR_NULL, "path", use.path),
    FIGURE("bytes", use.bytes),
    FIGURE("blocks", use.blocks),
    FIGURE("capacity_bytes", use.waste_bytes[WASTE_CAPACITY]),
    FIGURE("zero_bytes", use.waste_bytes[WASTE_ZERO]),
    FIGURE("duplicate_bytes", use.waste_bytes[WASTE_DUPLICATE]),
    FIGURE("padding_bytes", use.waste_bytes[WASTE_PADDING]),
    FIGURE("rounding_bytes", use.waste_bytes[WASTE_ROUNDING]),
};
static const field heap_group_fields[] = {
    FIELD(ID, "inspection", inspection),
    FIELD(ID, "arena", group.arena),
    FIGURE("size_bytes", group.size_bytes),
    FIGURE("used_bytes", group.used_bytes),
    FIGURE("used_blocks", group.used_blocks),
    FIGURE("free_bytes", group.free_bytes),
    FIGURE("free_blocks", group.free_blocks),
    FIGURE("free_resident_bytes", group.free_resident_bytes),
    FIGURE("releasable_bytes", group.releasable_bytes),
};
static const field page_use_fields[] = {
    FIELD(ID, "inspection", inspection),
    ID_IN("origin", pages.origin, catalog.origins),
    FIELD(ID, "site", pages.site),
    FIGURE("pinned_bytes", pages.pinned_bytes),
    FIGURE("pinning_blocks", pages.pinning_blocks),
    FIGURE("pinning_bytes", pages.pinning_bytes),
    FIGURE("untouched_bytes", pages.untouched_bytes),
    FIGURE("untouched_blocks", pages.untouched_blocks),
    ADDED(TEXT_OR_NULL, "tags", pages.tags),
};
#undef ROW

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
    [TABLE_THREADS] = {TABLE("threads", thread_fields), LIST(catalog.threads), .is_by_id = true},
    [TABLE_MARKS] = {TABLE("marks", mark_fields), LIST(catalog.marks), .is_by_id = true},
    [TABLE_TIMELINE] = {TABLE("timeline", timeline_fields), LIST(figures.timeline)},
    [TABLE_COUNTS] = {TABLE("counts", count_fields)},
    [TABLE_PROGRESS] = {TABLE("progress", progress_fields)},
    [TABLE_MODULES] = {TABLE("modules", module_fields), LIST(catalog.modules), .is_by_id = true},
    [TABLE_LOCATIONS] = {TABLE("locations", location_fields), LIST(catalog.locations),
                         .is_by_id = true},
    [TABLE_LOCATION_FRAMES] = {TABLE("location_frames", frame_fields)},
    [TABLE_NAMES] = {TABLE("names", text_fields)},
    [TABLE_PAGES] = {TABLE("pages", packed_page_fields)},
    [TABLE_CHUNKS] = {TABLE("chunks", chunk_fields)},
    [TABLE_BLIND_SPOTS] = {TABLE("blind_spots", blind_spot_fields), LIST(blind_spots),
                           .is_added = true},
    [TABLE_INSPECTIONS] = {TABLE("inspections", inspection_fields), .is_added = true},
    [TABLE_INSPECTION_NOTES] = {TABLE("inspection_notes", note_fields), PART(notes)},
    [TABLE_LEAKS] = {TABLE("leaks", leak_fields), PART(leaks), .linked_kind = TABLE_LEAKS},
    [TABLE_HOLDERS] = {TABLE("holders", holder_fields), PART(holders),
                       .linked_kind = TABLE_HOLDERS},
    [TABLE_HOLDER_SHARES] = {TABLE("holder_shares", share_fields), PART(shares),
                             .linked_kind = TABLE_HOLDERS},
    [TABLE_PAGE_USE] = {TABLE("page_use", page_use_fields), PART(pages)},
    [TABLE_BLOCK_USE] = {TABLE("block_use", block_use_fields), PART(uses)},
    [TABLE_FAILURES] = {TABLE("failed_allocations", failure_fields), LIST(failures),
                        .is_added = true},
    [TABLE_HEAP_GROUPS] = {TABLE("heap_groups", heap_group_fields), PART(groups)},
    [TABLE_ADVICE] = {TABLE("inspection_advice", note_fields), PART(advice)},
};

any_list schema_list_at(const void *owner, size_t offset)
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
