/* The fields of costs, which sites, stacks, totals and diffs share. */
#include "analyzer/sections/sections.h"

/* The group that holds each kind's figures. Those of the heap and of copies are in none. */
static const char *const GROUPS[ORIGIN_KINDS] = {
    [ORIGIN_MAPPING] = "mappings", [ORIGIN_POOL] = "pools", [ORIGIN_COUNT] = "counts"};

/* The figures of a kind's group by their place in JSON, from 1 until a NULL. */
static const cost_figure *const *figures_in_order(origin_kind kind)
{
    static const cost_figure *orders[ORIGIN_KINDS][COST_FIGURES + 2];
    if (orders[kind][1] == NULL)
        for (const cost_figure *each = cost_figures; each < cost_figures + COST_FIGURES; each++)
            if (GROUPS[each->kind] == GROUPS[kind])
                orders[kind][each->json_place] = each;
    return orders[kind];
}

/* Whether a figure of `side` is null: the reader would look for it, but it was not measured. */
static bool is_unknown(const sheet *out, const report *side, const cost_figure *figure)
{
    bool is_leak = figure->source == COST_LEAKS;
    metric which = is_leak ? METRIC_LEAKED : METRIC_COPIED;
    if (side != NULL && !is_leak && profile_snapshot(side->profile) != NULL)
        return true;
    if (side == NULL || !(is_leak || figure->kind == ORIGIN_COPY) || report_measures(side, which))
        return false;
    const report *other = side == out->whole ? side->base : out->whole;
    return (is_leak && side->profile->inspections.count > 0) ||
           (other != NULL && report_measures(other, which));
}

/* `side` is the run that the costs are totals or a diff's figures of, or else NULL. */
static void add_group(sheet *out, const report *side, origin_kind kind,
                      const cost costs[ORIGIN_KINDS], bool with_leaks)
{
    const cost_figure *const *by_place = figures_in_order(kind);
    for (size_t place = 1; by_place[place] != NULL; place++) {
        const cost_figure *each = by_place[place];
        uint64_t value = cost_at(&costs[each->kind], each->offset);
        if (is_unknown(out, side, each))
            row_null(out, each->json_key, NOT_MEASURED);
        else if (value > 0 || each->source == COST_TALLIED ||
                 (each->source == COST_LEAKS && with_leaks))
            row_figure(out, each->json_key, spell_type(each->kind, each->unit == COST_UNIT_BYTES),
                       value);
    }
}

void section_side_fields(sheet *out, const report *side, const cost costs[ORIGIN_KINDS],
                         bool always_leaks)
{
    add_group(out, side, ORIGIN_HEAP, costs, always_leaks || costs[ORIGIN_HEAP].leaked_blocks > 0);
    for (origin_kind kind = 0; kind < ORIGIN_KINDS; kind++) {
        if (GROUPS[kind] == NULL || (costs[kind].calls == 0 && costs[kind].peak_bytes == 0))
            continue;
        row_begin_group(out, GROUPS[kind]);
        add_group(out, NULL, kind, costs, false);
        row_end_group(out);
    }
}

void section_cost_fields(sheet *out, const cost costs[ORIGIN_KINDS])
{
    section_side_fields(out, NULL, costs, false);
}

void section_kind_fields(sheet *out, origin_kind kind, const cost *spent)
{
    cost costs[ORIGIN_KINDS] = {0};
    costs[kind] = *spent;
    add_group(out, NULL, kind, costs, false);
}

void section_total_fields(sheet *out, const char *key, const report *side)
{
    const figures *sums = &side->profile->figures;
    const cost *heap = &sums->totals[ORIGIN_HEAP];
    row_begin_group(out, key);
    section_side_fields(out, side, sums->totals, report_measures(side, METRIC_LEAKED));
    if (side->profile->inspections.count > 0 && !report_measures(side, METRIC_LEAKED))
        row_text(out, "leaks_unmeasured", side->why_no_leaks.text);
    bool is_known = profile_snapshot(side->profile) == NULL;
    uint64_t frees = number_less(heap->calls, heap->live_blocks);
    row_known(out, "frees", AS_HEAP_COUNT, is_known, frees, NOT_MEASURED);
    row_known(out, "peak_time_ns", AS_TIME, is_known, sums->peak_time_ns, NOT_MEASURED);
    row_known(out, "peak_rss_bytes", AS_BYTES, is_known, sums->peak_rss_bytes, NOT_MEASURED);
    row_known(out, "peak_pss_bytes", AS_BYTES, is_known, sums->peak_pss_bytes, NOT_MEASURED);
    row_end_group(out);
}

void section_margin_fields(sheet *out, const cost costs[ORIGIN_KINDS])
{
    static const metric WITH_MARGINS[] = {METRIC_ALLOCATED, METRIC_PEAK, METRIC_LIVE,
                                          METRIC_COPIED};
    uint64_t sample_bytes = out->whole->profile->run.sample_bytes;
    if (sample_bytes == 0 || out->json == NULL)
        return;
    row_begin_group(out, "margins");
    for (size_t i = 0; i < COUNT_OF(WITH_MARGINS); i++)
        row_figure(out, section_metric_key(WITH_MARGINS[i]).text, AS_BYTES,
                   sampling_margin_bytes(metric_among(WITH_MARGINS[i], costs), sample_bytes));
    row_end_group(out);
}

quantity section_metric_key(metric which)
{
    const metric_facts *facts = metric_describe(which);
    const cost_figure *each = cost_figures;
    each += SCAN(0, COST_FIGURES - 1, at,
                 each[at].kind != facts->kind || each[at].offset != facts->offset);
    quantity key;
    const char *group = GROUPS[facts->kind];
    snprintf(key.text, sizeof key.text, "%s%s%s", group ?: "", group != NULL ? "." : "",
             each->json_key);
    return key;
}
