/* The sections on spans. */
#include "analyzer/sections/sections.h"

static uint64_t mean(uint64_t total, uint64_t calls)
{
    return spell_round(spell_divide(total, calls));
}

static void add_call_cost(sheet *out, const call_cost *spent, bool knows_copies)
{
    row_figure(out, "allocations", AS_HEAP_COUNT, spent->allocations);
    row_figure(out, "allocated_bytes", AS_HEAP_BYTES, spent->allocated_bytes);
    row_figure(out, "peak_bytes", AS_HEAP_BYTES, spent->peak_bytes);
    row_figure(out, "retained_bytes", AS_HEAP_BYTES, spent->retained_bytes);
    row_known(out, "copies", AS_HEAP_COUNT, knows_copies, spent->copies, NOT_MEASURED);
    row_known(out, "copied_bytes", AS_HEAP_BYTES, knows_copies, spent->copied_bytes, NOT_MEASURED);
}

static void add_distribution(sheet *out, const char *key, figure_type type,
                             const distribution *values, uint64_t calls)
{
    row_begin_group(out, key);
    row_figure(out, "total", type, values->total);
    row_figure(out, "min", type, values->min);
    row_figure(out, "mean", type, calls > 0 ? values->total / calls : 0);
    row_figure(out, "p50", type, values->p50);
    row_figure(out, "p95", type, values->p95);
    row_figure(out, "p99", type, values->p99);
    row_figure(out, "max", type, values->max);
    row_end_group(out);
}

void section_span_fields(sheet *out, const span_figures *spent, bool knows_copies)
{
    row_figure(out, "calls", AS_COUNT, spent->calls);
    row_figure(out, "unmeasured_calls", AS_COUNT, spent->unmeasured_calls);
    row_figure(out, "unfinished_calls", AS_COUNT, spent->unfinished_calls);
    add_call_cost(out, &spent->total, knows_copies);
    row_figure(out, "self_allocations", AS_HEAP_COUNT, spent->self_allocations);
    row_figure(out, "self_allocated_bytes", AS_HEAP_BYTES, spent->self_allocated_bytes);
    row_known(out, "self_copies", AS_HEAP_COUNT, knows_copies, spent->self_copies, NOT_MEASURED);
    row_known(out, "self_copied_bytes", AS_HEAP_BYTES, knows_copies, spent->self_copied_bytes,
              NOT_MEASURED);
    row_begin_group(out, "worst");
    add_call_cost(out, &spent->worst, knows_copies);
    row_figure(out, "duration_ns", AS_TIME, spent->worst.duration_ns);
    row_end_group(out);
    add_distribution(out, "duration_ns", AS_TIME, &spent->duration_ns, spent->calls);
    add_distribution(out, "bytes_per_call", AS_HEAP_BYTES, &spent->allocated_bytes, spent->calls);

    /* Calls are over the time from the first one's start to the last one's end, and work is over
     * the time inside them. */
    uint64_t period_ns = number_less(spent->last_end_ns, spent->first_start_ns);
    double work_rate = 1e9 * spell_divide(spent->work_bytes, spent->duration_ns.total);
    double per_byte = spell_divide(spent->total.allocated_bytes, spent->work_bytes);
    row_ratio(out, "calls_per_second", 1e9 * spell_divide(spent->calls, period_ns), false);
    row_figure(out, "work_bytes", AS_BYTES, spent->work_bytes);
    row_ratio(out, "work_bytes_per_second", work_rate, false);
    row_ratio(out, "allocated_per_work_byte", per_byte, false);
    if (spent->work_bytes > 0 && !sheet_is_json(out)) {
        cell_spelt(out, "rate", work_rate, "%s/s", format_bytes(spell_round(work_rate)).text);
        cell_spelt(out, "per_byte", per_byte, "%s B",
                   spell_ratio(per_byte, out->whole->profile->run.sample_bytes > 0).text);
    }
    if (spent->calls <= 1)
        cell_spelt(out, "calls_per_second", 0, "%s", "");
}

static void add_means(sheet *out, const span_figures *spent)
{
    const call_cost *total = &spent->total;
    double allocations = (double)total->allocations / (double)spent->calls;
    cell_spelt(out, "mean_allocations", allocations, "%s",
               spell_ratio(allocations, out->whole->profile->run.sample_bytes > 0).text);
    cell_figure(out, "mean_bytes", AS_HEAP_BYTES, mean(total->allocated_bytes, spent->calls));
    cell_figure(out, "mean_copied", AS_HEAP_BYTES, mean(total->copied_bytes, spent->calls));
    cell_figure(out, "mean_ns", AS_TIME, mean(spent->duration_ns.total, spent->calls));
    if (total->allocated_bytes > 0)
        cell_share(out, "self_share", spent->self_allocated_bytes, total->allocated_bytes);
}

static void add_call(sheet *out, const span_call *call)
{
    add_call_cost(out, &call->cost, true);
    row_figure(out, "start_ns", AS_TIME, call->start_ns);
    row_figure(out, "duration_ns", AS_TIME, call->cost.duration_ns);
    row_figure(out, "work_bytes", AS_BYTES, call->work_bytes);
    row_figure(out, "thread", AS_NUMBER, call->thread);
    row_text(out, "tags", call->tags ?: "");
}

static void list_calls(sheet *out, const span_figures *spent)
{
    static const list_form CALLS = {
        "worst_calls", "Worst calls", .cut = CUT_NEVER,
        HTML_COLUMNS({"start", "start_ns"}, {"time", "duration_ns"}, {"allocations", "allocations"},
                     {"allocated", "allocated_bytes"}, {"peak", "peak_bytes"},
                     {"retained", "retained_bytes"}, {"tags", "tags"})};
    list_begin(out, &CALLS);
    for (size_t i = 0; i < spent->worst_call_count && list_row(out); i++)
        add_call(out, &spent->worst_calls[i]);
    list_end(out, spent->worst_call_count);
}

/* A span without calls is only there to hold those inside it. `outside` may be NULL. */
static void list_tree(sheet *out, const list_form *form, const span_tree *tree, size_t count,
                      const cost *outside)
{
    const profile *whole = out->whole->profile;
    list_begin(out, form);
    FOR_EACH (const span_branch, branch, *tree) {
        uint32_t span = branch->span;
        const span_figures *spent = &whole->figures.spans.items[span];
        if (spent->calls == 0)
            list_aside(out);
        else if (!list_row(out))
            break;
        list_indent(out, branch->depth);
        cell_name(out, "span", whole->catalog.spans.items[span].name, "", "");
        count -= spent->calls == 0;
        if (spent->calls == 0)
            continue;
        row_span(out, "path", &whole->catalog, span);
        section_span_fields(out, spent, true);
        if (!sheet_is_json(out))
            add_means(out, spent);
        if (out->json != NULL)
            list_calls(out, spent);
    }
    if (outside != NULL && cost_any(outside)) {
        list_aside(out);
        cell_name(out, "span", "(outside any span)", "", "");
        cell_figure(out, "mean_allocations", AS_HEAP_COUNT, outside->calls);
        cell_figure(out, "mean_bytes", AS_HEAP_BYTES, outside->bytes);
        cell_figure(out, "allocated_bytes", AS_HEAP_BYTES, outside->bytes);
        cell_figure(out, "retained_bytes", AS_HEAP_BYTES, outside->live_bytes);
    }
    list_end(out, count);
}

size_t section_spans(sheet *out)
{
    static const list_form TIME = {NULL, "Time of a call",
                                   COLUMNS({"TIME", "span"}, {"total", "duration_ns.total"},
                                           {"min", "duration_ns.min"}, {"mean", "mean_ns"},
                                           {"p50", "duration_ns.p50"}, {"p95", "duration_ns.p95"},
                                           {"p99", "duration_ns.p99"}, {"max", "duration_ns.max"},
                                           {"calls/s", "calls_per_second"})};
    static const list_form BYTES = {
        NULL, "Bytes a call",
        COLUMNS({"BYTES A CALL", "span"}, {"min", "bytes_per_call.min"},
                {"p50", "bytes_per_call.p50"}, {"p95", "bytes_per_call.p95"},
                {"p99", "bytes_per_call.p99"}, {"max", "bytes_per_call.max"},
                {"mean copied", "mean_copied"})};
    list_form spans = {"spans", "Spans", "--show spans --top 0",
                       COLUMNS({"SPANS", "span"}, {"calls", "calls"},
                               {"allocs/call", "mean_allocations"}, {"bytes/call", "mean_bytes"},
                               {"self", "self_share"}, {"peak", "peak_bytes"},
                               {"retained", "retained_bytes"}, {"time p50", "duration_ns.p50"},
                               {"p99", "duration_ns.p99"}),
                       HTML_COLUMNS({"copied", "copied_bytes"}, {"unfinished", "unfinished_calls"},
                                    {"unmeasured", "unmeasured_calls"})};
    if (out->whole->base != NULL && sheet_is_json(out))
        return 0;        /* in a diff, section_diff writes "spans" */
    if (out->detailed) { /* the times have a table of their own */
        spans.columns[7] = (list_column){"allocated", "allocated_bytes"};
        spans.columns[8] = (list_column){0};
    }
    SCOPED span_tree tree = {0};
    size_t count = groups_span_tree(out->whole->profile, out->most_rows, &tree);
    const profile *whole = out->whole->profile;
    /* The reports of a profile that an earlier release wrote stay as they were. */
    bool has_rest = count > 0 && section_first_program(&whole->catalog)->program != NULL;
    cost rest[ORIGIN_KINDS] = {0};
    for (size_t id = 1; has_rest && id < whole->figures.origins.count; id++)
        if (whole->catalog.origins.items[id].span == 0)
            cost_add(&rest[whole->catalog.origins.items[id].kind],
                     &whole->figures.origins.items[id]);
    list_tree(out, &spans, &tree, count, &rest[ORIGIN_HEAP]);
    if (has_rest) {
        row_begin_group(out, "outside_spans");
        section_cost_fields(out, rest);
        row_end_group(out);
    }
    if (out->detailed && count > 0) {
        sheet_gap(out);
        list_tree(out, &TIME, &tree, count, NULL);
        sheet_gap(out);
        list_tree(out, &BYTES, &tree, count, NULL);
    } else if (out->html != NULL) {
        sheet_line(out, "This run has no spans. Put HEAPPROF_SCOPE(\"name\") in a function to see "
                        "what each call of it costs.");
    }
    return tree.count;
}

size_t section_throughput(sheet *out)
{
    static const list_form THROUGHPUT = {NULL, "Throughput",
                                         COLUMNS({"THROUGHPUT", ""}, {"work", "work_bytes"},
                                                 {"rate", "rate"}, {"calls/s", "calls_per_second"},
                                                 {"allocated per byte", "per_byte"},
                                                 {"span", "path"})};
    const profile *whole = out->whole->profile;
    SCOPED ranking best =
        ARRAY_RANK(whole->figures.spans, out->most_rows, item->work_bytes > 0, item->work_bytes);

    list_begin(out, &THROUGHPUT);
    for (size_t i = 0; i < best.count && list_row(out); i++) {
        row_span(out, "path", &whole->catalog, (uint32_t)best.items[i].index);
        section_span_fields(out, &whole->figures.spans.items[best.items[i].index], true);
    }
    return list_end(out, best.offered);
}

size_t section_worst_calls(sheet *out)
{
    static const list_form WORST = {COLUMNS({"WORST CALLS", ""}, {"allocated", "allocated_bytes"},
                                            {"peak", "peak_bytes"}, {"time", "duration_ns"},
                                            {"at", "start_ns"}, {"span and tags", "tags"})};
    const profile *whole = out->whole->profile;
    SCOPED ranking best = {.limit = out->most_rows};
    FOR_EACH_ID (const span_figures, spent, span, whole->figures.spans) {
        /* Without its tags, a call says little more than its span's row does. */
        for (size_t place = 0; place < spent->worst_call_count; place++)
            if (spent->worst_calls[place].tags != NULL || (out->detailed && spent->calls > 1))
                ranking_offer(&best, span * WORST_CALLS + place,
                              spent->worst_calls[place].cost.allocated_bytes);
    }
    ranking_finish(&best);

    list_begin(out, &WORST);
    for (size_t i = 0; i < best.count && list_row(out); i++) {
        size_t span = best.items[i].index / WORST_CALLS;
        const span_call *call =
            &whole->figures.spans.items[span].worst_calls[best.items[i].index % WORST_CALLS];
        add_call(out, call);
        cell_text(out, "tags", "%s%s%s", whole->catalog.spans.items[span].name,
                  call->tags != NULL ? "  " : "", call->tags ?: "");
    }
    return list_end(out, best.offered);
}
