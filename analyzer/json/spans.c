/* The JSON of what a program says about itself: spans, progress, counts, pools and marks. */
#include "analyzer/json/json.h"
#include "analyzer/query/groups.h"

void json_span_path(json_writer *json, const char *key, const run_catalog *catalog, uint32_t span)
{
    char *path = span != 0 ? catalog_span_path(catalog, span) : NULL;
    json_string(json, key, path);
    free(path);
}

static void write_call_cost(json_writer *json, const call_cost *spent)
{
    json_unsigned(json, "allocations", spent->allocations);
    json_unsigned(json, "allocated_bytes", spent->allocated_bytes);
    json_unsigned(json, "peak_bytes", spent->peak_bytes);
    json_unsigned(json, "retained_bytes", spent->retained_bytes);
    json_unsigned(json, "copies", spent->copies);
    json_unsigned(json, "copied_bytes", spent->copied_bytes);
}

static void write_distribution(json_writer *json, const char *key, const distribution *values,
                               uint64_t calls)
{
    json_begin_object(json, key);
    json_unsigned(json, "total", values->total);
    json_unsigned(json, "min", values->min);
    json_unsigned(json, "mean", calls > 0 ? values->total / calls : 0);
    json_unsigned(json, "p50", values->p50);
    json_unsigned(json, "p95", values->p95);
    json_unsigned(json, "p99", values->p99);
    json_unsigned(json, "max", values->max);
    json_end_object(json);
}

void json_span_fields(json_writer *json, const span_figures *spent)
{
    json_unsigned(json, "calls", spent->calls);
    json_unsigned(json, "unmeasured_calls", spent->unmeasured_calls);
    json_unsigned(json, "unfinished_calls", spent->unfinished_calls);
    write_call_cost(json, &spent->total);
    json_unsigned(json, "self_allocations", spent->self_allocations);
    json_unsigned(json, "self_allocated_bytes", spent->self_allocated_bytes);
    json_unsigned(json, "self_copies", spent->self_copies);
    json_unsigned(json, "self_copied_bytes", spent->self_copied_bytes);
    json_begin_object(json, "worst");
    write_call_cost(json, &spent->worst);
    json_unsigned(json, "duration_ns", spent->worst.duration_ns);
    json_end_object(json);
    write_distribution(json, "duration_ns", &spent->duration_ns, spent->calls);
    write_distribution(json, "bytes_per_call", &spent->allocated_bytes, spent->calls);

    span_rates rates = groups_span_rates(spent);
    json_real(json, "calls_per_second", rates.calls_per_second);
    json_unsigned(json, "work_bytes", spent->work_bytes);
    json_real(json, "work_bytes_per_second", rates.work_bytes_per_second);
    json_real(json, "allocated_per_work_byte", rates.allocated_per_work_byte);
}

void json_worst_calls(json_writer *json, const span_figures *spent)
{
    json_begin_array(json, "worst_calls");
    for (size_t place = 0; place < spent->worst_call_count; place++) {
        const span_call *call = &spent->worst_calls[place];
        json_begin_object(json, NULL);
        write_call_cost(json, &call->cost);
        json_unsigned(json, "start_ns", call->start_ns);
        json_unsigned(json, "duration_ns", call->cost.duration_ns);
        json_unsigned(json, "work_bytes", call->work_bytes);
        json_unsigned(json, "thread", call->thread);
        json_string(json, "tags", call->tags != NULL ? call->tags : "");
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_spans(json_writer *json, const profile *whole, size_t top)
{
    span_row_list rows = {0};
    groups_span_tree(whole, top, &rows);
    json_begin_array(json, "spans");
    for (size_t i = 0; i < rows.count; i++) {
        const span_figures *spent = &whole->figures.spans.items[rows.items[i].span];
        if (spent->calls == 0)
            continue;
        json_begin_object(json, NULL);
        json_span_path(json, "path", &whole->catalog, rows.items[i].span);
        json_span_fields(json, spent);
        json_worst_calls(json, spent);
        json_end_object(json);
    }
    json_end_array(json);
    ARRAY_FREE(rows);
}

static void write_group_figures(json_writer *json, const report *whole, origin_kind kind,
                                const cost *spent)
{
    if (kind == ORIGIN_PROGRESS) {
        progress_rates rates = groups_progress_rates(&whole->profile->figures, spent->calls,
                                                     report_recorded_ns(whole));
        json_unsigned(json, "count", spent->calls);
        json_real(json, "per_second", rates.per_second);
        json_real(json, "allocations_per_unit", rates.allocations_per_unit);
        json_real(json, "allocated_bytes_per_unit", rates.bytes_per_unit);
    } else if (kind == ORIGIN_COUNT) {
        json_unsigned(json, "events", spent->calls);
        json_unsigned(json, "total", spent->bytes);
    } else {
        json_unsigned(json, "allocations", spent->calls);
        json_unsigned(json, "allocated_bytes", spent->bytes);
        json_unsigned(json, "peak_bytes", spent->peak_bytes);
        json_unsigned(json, "live_bytes", spent->live_bytes);
    }
}

static void write_groups(json_writer *json, const char *key, const report *whole, origin_kind kind,
                         bool by_place, size_t top)
{
    group_list groups = {0};
    if (by_place)
        groups_by_place(whole->profile, whole->index, kind, &groups);
    else
        groups_by_name(whole->profile, kind, &groups);
    json_begin_array(json, key);
    for (size_t i = 0; i < groups.count && (top == 0 || i < top); i++) {
        const cost_group *one = &groups.items[i];
        json_begin_object(json, NULL);
        if (kind != ORIGIN_MAPPING)
            json_string(json, "name", one->name);
        if (by_place) {
            json_string(json, "function",
                        one->site != 0 ? whole->sites.items[one->site - 1].function : "");
            json_unsigned(json, "site", one->site);
            json_span_path(json, "span", &whole->profile->catalog, one->span);
        }
        write_group_figures(json, whole, kind, &one->spent);
        json_end_object(json);
    }
    json_end_array(json);
    ARRAY_FREE(groups);
}

static void write_verdicts(json_writer *json, const verdict_list *verdicts)
{
    json_begin_array(json, "budgets");
    for (size_t i = 0; i < verdicts->count; i++) {
        const verdict *one = &verdicts->items[i];
        json_begin_object(json, NULL);
        json_string(json, "span", one->budget->span);
        json_string(json, "limit", limit_name(one->kind));
        json_unsigned(json, "most", one->most);
        if (one->status == VERDICT_UNMEASURED)
            json_null(json, "actual");
        else
            json_unsigned(json, "actual", one->actual);
        json_string(json, "status", verdict_status_name(one->status));
        json_string(json, "reason", one->reason);
        json_string(json, "source", one->budget->source);
        json_begin_array(json, "sites");
        for (size_t place = 0; place < one->why.site_count; place++)
            json_unsigned(json, NULL, one->why.sites[place].where->id);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_annotation_fields(json_writer *json, const report *whole, size_t top)
{
    if (whole->base == NULL)
        write_spans(json, whole->profile, top);
    write_groups(json, "progress", whole, ORIGIN_PROGRESS, false, top);
    write_groups(json, "counts", whole, ORIGIN_COUNT, false, top);
    write_groups(json, "count_sites", whole, ORIGIN_COUNT, true, top);
    write_groups(json, "pools", whole, ORIGIN_POOL, false, top);
    write_groups(json, "pool_sites", whole, ORIGIN_POOL, true, top);
    write_groups(json, "mapping_sites", whole, ORIGIN_MAPPING, true, top);
    write_verdicts(json, &whole->verdicts);

    const run_catalog *catalog = &whole->profile->catalog;
    json_begin_array(json, "marks");
    for (uint32_t id = 1; id < catalog->marks.count; id++) {
        json_begin_object(json, NULL);
        json_string(json, "name", catalog->marks.items[id].name);
        json_unsigned(json, "time_ns", catalog->marks.items[id].time_ns);
        json_unsigned(json, "process", catalog->marks.items[id].process);
        json_end_object(json);
    }
    json_end_array(json);
}
