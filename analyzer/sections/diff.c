/* The section of --diff: totals, sites and spans, before and after. */
#include "analyzer/sections/sections.h"

static figure_type type_of(metric which)
{
    return spell_type(ORIGIN_HEAP, metric_describe(which)->is_bytes);
}

void section_comparison_cells(sheet *out, figure_type type, const uint64_t *before,
                              const uint64_t *after)
{
    cell_spelt(out, "before", 0, NOT_MEASURED);
    cell_spelt(out, "after", 0, NOT_MEASURED);
    if (before != NULL)
        cell_spelt(out, "before", (double)*before, "%s",
                   spell_figure(out->whole->base, type, *before).text);
    if (after != NULL)
        cell_figure(out, "after", type, *after);
    if (before == NULL || after == NULL)
        return;
    double rise = 100 * ((double)*after - (double)*before) / (double)number_max(*before, 1);
    cell_change(out, "change", type, *before, *after);
    if (*before == *after)
        cell_spelt(out, "change", 0, "same");
    else if (*before > 0)
        cell_spelt(out, "rise", rise, "%s", spell_rise(rise).text);
}

static void add_total(sheet *out, const char *label, metric which)
{
    const report *whole = out->whole, *base = whole->base;
    uint64_t before = metric_among(which, base->profile->figures.totals);
    uint64_t after = metric_among(which, whole->profile->figures.totals);
    /* That no leak was found is no news, unless an inspection is missing. */
    bool lacks_leaks = which == METRIC_LEAKED && !report_compares(whole, which) &&
                       whole->profile->inspections.count + base->profile->inspections.count > 0;
    if ((before == 0 && after == 0 && which != METRIC_PEAK && !lacks_leaks) || !list_row(out))
        return;
    cell_text(out, "figure", "%s", label ?: report_metric_title(whole, which).text);
    section_comparison_cells(out, type_of(which), report_measures(base, which) ? &before : NULL,
                             report_measures(whole, which) ? &after : NULL);
}

static void add_heap_total(sheet *out, const char *label, uint64_t before, uint64_t after)
{
    if (before + after == 0 || !list_row(out))
        return;
    cell_text(out, "figure", "%s", label);
    section_comparison_cells(out, AS_BYTES, before > 0 ? &before : NULL, after > 0 ? &after : NULL);
}

static void add_snapshot_totals(sheet *out, const inspection *before, const inspection *after)
{
    heap_group was = inspection_heap_total(before), is = inspection_heap_total(after);
    add_heap_total(out, "Resident", inspection_rss_bytes(before), inspection_rss_bytes(after));
    add_heap_total(out, "In use", was.used_bytes, is.used_bytes);
    add_heap_total(out, "Free", was.free_bytes, is.free_bytes);
    add_total(out, NULL, METRIC_LEAKED);
}

static void list_totals(sheet *out)
{
    static const list_form TOTALS = {NULL, "Totals", .cut = CUT_NEVER,
                                     COLUMNS({"TOTALS", "figure"}, {"before", "before"},
                                             {"after", "after"}, {"change", "change"},
                                             {"", "rise"})};
    static const struct {
        const char *label;
        metric which;
    } ROWS[] = {{"Peak heap", METRIC_PEAK},    {"Allocated", METRIC_ALLOCATED},
                {NULL, METRIC_ALLOCATIONS},    {"Temporary", METRIC_TEMPORARY},
                {NULL, METRIC_LIVE},           {NULL, METRIC_LEAKED},
                {"Copied", METRIC_COPIED},     {"Mapped", METRIC_MAPPED},
                {"From pools", METRIC_POOLED}, {NULL, METRIC_COUNT}};
    const figures *was = &out->whole->base->profile->figures, *is = &out->whole->profile->figures;
    row_begin_group(out, "totals");
    section_total_fields(out, "before", out->whole->base);
    section_total_fields(out, "after", out->whole);
    row_end_group(out);
    list_begin(out, &TOTALS);
    const profile *after = out->whole->profile;
    if (after->base_snapshot != NULL)
        add_snapshot_totals(out, after->base_snapshot, profile_snapshot(after));
    bool is_sum = out->whole->programs != NULL || out->whole->sources.count > 1;
    for (size_t i = 0; i < COUNT_OF(ROWS) && after->base_snapshot == NULL; i++)
        add_total(out, is_sum && ROWS[i].which == METRIC_PEAK ? "Sum of peaks" : ROWS[i].label,
                  ROWS[i].which);
    if (was->peak_rss_bytes > 0 && is->peak_rss_bytes > 0 && !out->whole->filtered &&
        list_row(out)) {
        cell_text(out, "figure", "Peak RSS");
        section_comparison_cells(out, AS_BYTES, &was->peak_rss_bytes, &is->peak_rss_bytes);
    }
    list_end(out, 0);
}

static void add_change(sheet *out, const site_change *one)
{
    if (one->is_program)
        row_text(out, "name", one->function);
    else
        row_place(out, one->function, one->file, one->line);
    for (int is_after = 0; out->json != NULL && is_after <= 1; is_after++) {
        row_begin_group(out, is_after ? "after" : "before");
        section_side_fields(out, is_after ? out->whole : out->whole->base,
                            is_after ? one->after : one->before, false);
        row_end_group(out);
    }
    for (metric which = 0; !sheet_is_json(out) && which < METRIC_KINDS; which++) {
        uint64_t before = metric_among(which, one->before), after = metric_among(which, one->after);
        const char *key = metric_describe(which)->name;
        cell_change(out, key, type_of(which), before, after);
        if (before != after && !report_compares(out->whole, which))
            cell_spelt(out, key, 0, NOT_MEASURED);
    }
    cell_place(out, "place", one->function, one->file, one->line, "");
    if ((one->site_before == 0) != (one->site_after == 0))
        cell_text(out, "state", one->site_before == 0 ? "new" : "gone");
}

/* The reader of the page can sort by any column, so it gets the largest changes of each. */
static bool *choose_changes(const sheet *out, const site_change *changes, size_t count)
{
    bool *chosen = memory_allocate(count, sizeof *chosen);
    for (metric which = 0; out->html != NULL && which < METRIC_KINDS; which++) {
        ranking largest = {.limit = out->most_rows};
        for (size_t i = 0; i < count; i++)
            if (site_change_size(&changes[i], which) > 0)
                ranking_offer(&largest, i, site_change_size(&changes[i], which));
        ranking_mark(&largest, chosen);
    }
    return chosen;
}

static bool has_figure(const list_form *form, const site_change *one)
{
    for (metric which = 0; which < METRIC_KINDS; which++)
        for (const list_column *column = form->columns; column->key != NULL; column++)
            if (strcmp(column->key, metric_describe(which)->name) == 0 &&
                site_change_size(one, which) > 0)
                return true;
    return false;
}

/* Text has a few figures, of which copies make way for that of --metric. The page has all. */
static size_t list_changes(sheet *out, const char *key, const char *title, const char *noun,
                           const site_change *changes, size_t count)
{
    list_form form = {key, title, "--top 0", CUT_NEVER,
                      COLUMNS({"CHANGES", "state"}, {"peak", "peak"}, {"allocated", "allocated"},
                              {"calls", "allocations"}, {"live", "live"}, {"copied", "copied"})};
    const report *whole = out->whole;
    bool shows_leaks = out->text != NULL && report_compares(whole, METRIC_LEAKED);
    form.columns[6] = (list_column){"leaked", "leaked"};
    form.columns[6 + shows_leaks] = (list_column){noun, "place"};
    SCOPED bool *chosen = choose_changes(out, changes, count);
    for (metric which = 0, further = 0; which < METRIC_KINDS; which++) {
        list_column column = {metric_describe(which)->name, metric_describe(which)->name};
        bool has_column = which == METRIC_PEAK || which == METRIC_ALLOCATED ||
                          which == METRIC_ALLOCATIONS || which == METRIC_LIVE ||
                          which == METRIC_COPIED || (which == METRIC_LEAKED && shows_leaks);
        if (!has_column && out->html != NULL)
            form.html_columns[further++] = column;
        else if (!has_column && which == out->whole->metric)
            form.columns[5] = column;
    }
    size_t listable = 0;
    list_begin(out, &form);
    for (size_t i = 0; i < count; i++)
        if ((out->text == NULL || has_figure(&form, &changes[i])) &&
            (listable++ < out->most_rows || chosen[i]) && list_row(out))
            add_change(out, &changes[i]);
    return list_end(out, listable);
}

/* Pools and counts, which the two runs match by name. */
static void list_named_changes(sheet *out)
{
    static const origin_kind KINDS[] = {ORIGIN_POOL, ORIGIN_COUNT};
    SCOPED ARRAY(site_change) named = {0};
    SCOPED id_map numbers = {0};
    for (int is_after = 1; is_after >= 0; is_after--) {
        const report *side = is_after ? out->whole : out->whole->base;
        for (size_t kind = 0; kind < COUNT_OF(KINDS); kind++) {
            SCOPED group_list groups = groups_sum(side->profile, NULL, KINDS[kind], 0);
            FOR_EACH (const cost_group, group, groups) {
                const char *name =
                    string_pool_add(&out->whole->profile->catalog.strings, group->name);
                site_change *row = ITEM_BY_KEY(named, numbers, (uintptr_t)name,
                                               (site_change){.function = name, .file = ""});
                (is_after ? row->after : row->before)[KINDS[kind]] = group->spent;
            }
        }
    }
    ARRAY_KEEP(named, memcmp(item->before, item->after, sizeof item->after) != 0);
    list_changes(out, NULL, "Changed pools and counts", "name", named.items, named.count);
}

static void add_span_change(sheet *out, const span_change *one)
{
    const call_cost *was = &one->before->total, *is = &one->after->total;
    const report *side = one->span_after != 0 ? out->whole : out->whole->base;
    row_span(out, "path", &side->profile->catalog, one->span_after ?: one->span_before);
    for (int is_after = 0; out->json != NULL && is_after <= 1; is_after++) {
        row_begin_group(out, is_after ? "after" : "before");
        section_span_fields(
            out, is_after ? one->after : one->before,
            report_measures(is_after ? out->whole : out->whole->base, METRIC_COPIED));
        row_end_group(out);
    }
    cell_change(out, "calls", AS_COUNT, one->before->calls, one->after->calls);
    cell_change(out, "allocations", AS_HEAP_COUNT, was->allocations, is->allocations);
    cell_change(out, "allocated_bytes", AS_HEAP_BYTES, was->allocated_bytes, is->allocated_bytes);
    cell_change(out, "peak_bytes", AS_HEAP_BYTES, was->peak_bytes, is->peak_bytes);
    cell_change(out, "retained_bytes", AS_HEAP_BYTES, was->retained_bytes, is->retained_bytes);
    cell_change(out, "copied_bytes", AS_HEAP_BYTES, was->copied_bytes, is->copied_bytes);
    if (was->copied_bytes != is->copied_bytes && !report_compares(out->whole, METRIC_COPIED))
        cell_spelt(out, "copied_bytes", 0, NOT_MEASURED);
}

static void list_span_changes(sheet *out)
{
    static const list_form SPANS = {
        "spans", "Changed spans", "--top 0",
        COLUMNS({"SPANS", "path"}, {"calls", "calls"}, {"allocations", "allocations"},
                {"allocated", "allocated_bytes"}, {"peak", "peak_bytes"},
                {"retained", "retained_bytes"}, {"copied", "copied_bytes"})};
    const diff *changes = &out->whole->changes;
    size_t count = ARRAY_SUM(changes->spans, item->changed);
    list_begin(out, &SPANS);
    FOR_EACH (const span_change, one, changes->spans)
        if (one->changed && list_row(out))
            add_span_change(out, one);
    if (count > 0)
        sheet_gap(out); /* the table is written at its end */
    list_end(out, count);
    if (count == 0 && changes->spans.count > 0)
        sheet_line(out, "No span changed.");
}

/* The page also has the run's own totals, sites and spans, so there the diff's are in a group. */
size_t section_diff(sheet *out)
{
    const diff *changes = &out->whole->changes;
    if (out->whole->base == NULL)
        return 0;
    if (out->html != NULL)
        row_begin_group(out, "diff");
    list_totals(out);
    if (out->text != NULL && out->whole->options->by != BY_NOTHING)
        return 0;
    sheet_gap(out);
    if (out->text != NULL && out->whole->profile->base_snapshot != NULL)
        return section_grown_holders(out);
    if (out->whole->programs != NULL &&
        list_changes(out, "programs", "Changed programs", "program", changes->programs.items,
                     changes->programs.count) > 0)
        sheet_gap(out);
    size_t shown = list_changes(out, "sites", "Changed sites", "function", changes->sites.items,
                                changes->sites.count);
    if (shown == 0)
        sheet_line(out, "No site changed.");
    row_figure(out, "moved_functions", AS_COUNT, changes->moved_count);
    list_span_changes(out);
    if (out->html != NULL) {
        list_named_changes(out);
        row_end_group(out);
    }
    return shown;
}
