/* The text of --diff and --max-increase. */
#include <string.h>

#include "analyzer/text/page.h"
#include "common/base/number.h"
#include "common/base/text.h"

static quantity percent_of(uint64_t before, uint64_t after)
{
    quantity result = {""};
    if (before > 0 && before != after)
        snprintf(result.text, sizeof result.text, "%+.1f%%",
                 100 * ((double)after - (double)before) / (double)before);
    return result;
}

static void add_comparison(const page *self, table *rows, bool is_bytes, uint64_t before,
                           uint64_t after)
{
    page earlier = *self;
    earlier.whole = self->whole->base;
    table_add(rows, page_figure(&earlier, ORIGIN_HEAP, is_bytes, before).text);
    table_add(rows, page_figure(self, ORIGIN_HEAP, is_bytes, after).text);
    table_add(rows, before == after ? "same" : page_change(self, is_bytes, before, after).text);
    table_add(rows, percent_of(before, after).text);
}

static void write_totals(const page *self)
{
    static const struct {
        const char *label;
        metric which;
    } ROWS[] = {{"Peak heap", METRIC_PEAK},
                {"Allocated", METRIC_ALLOCATED},
                {"Allocations", METRIC_ALLOCATIONS},
                {"Temporary", METRIC_TEMPORARY},
                {NULL, METRIC_LIVE},
                {"Leaked", METRIC_LEAKED},
                {"Copied", METRIC_COPIED},
                {"Mapped", METRIC_MAPPED},
                {"From pools", METRIC_POOLED},
                {"Counts", METRIC_COUNT}};
    const figures *was = &self->whole->base->profile->figures, *is = &self->whole->profile->figures;
    table rows = table_start("<TOTALS|before|after|change|");
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        uint64_t before = metric_among(ROWS[i].which, self->whole->base->profile->figures.totals);
        uint64_t after = metric_among(ROWS[i].which, self->whole->profile->figures.totals);
        if ((before == 0 && after == 0 && i > 0) ||
            (ROWS[i].which == METRIC_LEAKED && !(was->has_leaks && is->has_leaks)))
            continue;
        table_addf(&rows, "  %s",
                   ROWS[i].label != NULL ? ROWS[i].label
                                         : report_metric_title(self->whole, ROWS[i].which).text);
        add_comparison(self, &rows, metric_describe(ROWS[i].which)->is_bytes, before, after);
    }
    if (was->peak_rss_bytes > 0 && is->peak_rss_bytes > 0 && !self->whole->filtered) {
        table_add(&rows, "  Peak RSS");
        table_add(&rows, format_bytes(was->peak_rss_bytes).text);
        table_add(&rows, format_bytes(is->peak_rss_bytes).text);
        /* RSS is measured even in a sampled run. */
        quantity change = page_change(self, true, was->peak_rss_bytes, is->peak_rss_bytes);
        table_add(&rows, change.text[0] != '\0' ? change.text + (change.text[0] == '~') : "same");
        table_add(&rows, percent_of(was->peak_rss_bytes, is->peak_rss_bytes).text);
    }
    page_table(self, &rows);
}

static void write_more(const page *self, size_t count, size_t shown)
{
    if (count > shown)
        fprintf(self->out, "  and %s more (--top 0)\n", format_count(count - shown).text);
}

static void write_sites(const page *self)
{
    const diff *changes = &self->whole->changes;
    metric columns[] = {METRIC_PEAK, METRIC_ALLOCATED, METRIC_ALLOCATIONS, METRIC_LIVE,
                        METRIC_COPIED};
    bool has_own_column = false;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        has_own_column |= columns[i] == self->whole->metric;
    if (!has_own_column)
        columns[COUNT_OF(columns) - 1] = self->whole->metric;
    char headings[100];
    snprintf(headings, sizeof headings, "<CHANGES|peak|allocated|calls|live|%s|<function",
             metric_describe(columns[COUNT_OF(columns) - 1])->name);

    size_t shown = number_min(changes->sites.count, self->rows);
    table rows = table_start(headings);
    for (size_t i = 0; i < shown; i++) {
        const site_change *one = &changes->sites.items[i];
        table_add(&rows, one->site_before == 0 ? "  new" : one->site_after == 0 ? "  gone" : "");
        for (size_t column = 0; column < COUNT_OF(columns); column++)
            table_add(&rows, page_change(self, metric_describe(columns[column])->is_bytes,
                                         metric_among(columns[column], one->before),
                                         metric_among(columns[column], one->after))
                                 .text);
        page_add_place(&rows, one->function, one->file, one->line, "");
    }
    page_table(self, &rows);
    write_more(self, changes->sites.count, shown);
    if (shown == 0)
        fputs("No site changed.\n", self->out);
}

static void write_spans(const page *self)
{
    const report *whole = self->whole;
    size_t changed = 0;
    table rows = table_start("<SPANS|calls|allocations|allocated|peak|retained|copied");
    for (size_t i = 0; i < whole->changes.spans.count; i++) {
        const span_change *one = &whole->changes.spans.items[i];
        if (!one->changed || changed++ >= self->rows)
            continue;
        const call_cost *was = &one->before->total, *is = &one->after->total;
        char *path = one->span_after != 0
                         ? catalog_span_path(&whole->profile->catalog, one->span_after)
                         : catalog_span_path(&whole->base->profile->catalog, one->span_before);
        table_add_name(&rows, 2, path);
        free(path);
        /* A span's calls are exact even when it is sampled. */
        quantity calls = page_change(self, false, one->before->calls, one->after->calls);
        table_add(&rows, calls.text + (calls.text[0] == '~'));
        table_add(&rows, page_change(self, false, was->allocations, is->allocations).text);
        table_add(&rows, page_change(self, true, was->allocated_bytes, is->allocated_bytes).text);
        table_add(&rows, page_change(self, true, was->peak_bytes, is->peak_bytes).text);
        table_add(&rows, page_change(self, true, was->retained_bytes, is->retained_bytes).text);
        table_add(&rows, page_change(self, true, was->copied_bytes, is->copied_bytes).text);
    }
    fputs(changed > 0 ? "\n" : "", self->out);
    page_table(self, &rows);
    write_more(self, changed, self->rows);
    if (changed == 0 && whole->changes.spans.count > 0)
        fputs("No span changed.\n", self->out);
}

void page_diff(const page *self)
{
    page_heading(self);
    table_write_wrapped(self->out, "Compared with ", self->whole->options->diff_base);
    fputs("\n", self->out);
    write_totals(self);
    fputs("\n", self->out);
    if (self->whole->options->by != BY_NOTHING) {
        page_breakdown(self);
        return;
    }
    write_sites(self);
    write_spans(self);
}

void page_increases(const page *self)
{
    const increase_list *limits_given = &self->whole->increases;
    table rows = table_start("<LIMITS|<on the increase|before|after|change|");
    for (size_t i = 0; i < limits_given->count; i++) {
        const increase_limit *limit = &limits_given->items[i];
        table_add(&rows, limit->held                 ? "  ok"
                         : limit->unmeasured != NULL ? "  UNMEASURED"
                                                     : "  FAILED");
        table_addf(&rows, "%s%s%s", limit->span != NULL ? limit->span : "",
                   limit->span != NULL ? ": " : "", limit->text);
        add_comparison(self, &rows, limit_is_bytes(limit->kind), limit->before, limit->after);
    }
    page_table(self, &rows);
    for (size_t i = 0; i < limits_given->count; i++) {
        const increase_limit *limit = &limits_given->items[i];
        if (limit->why.site_count == 0)
            continue;
        fputs("  Behind ", self->out);
        if (limit->span != NULL) {
            budget_write_span(self->out, limit->span);
            fputs(": ", self->out);
        }
        text_write_safe(self->out, limit->text);
        fputc('\n', self->out);
        explanation_write(self->out, &limit->why, 2, false);
    }

    const char *said = "";
    for (size_t i = 0; i < limits_given->count; i++) {
        const char *reason = limits_given->items[i].unmeasured;
        if (reason != NULL && strcmp(reason, said) != 0)
            table_write_wrapped(self->out, "  Unmeasured: ", said = reason);
    }
}
