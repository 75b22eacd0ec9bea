/* The HTML report: the page around the data, and the data on the run, its spans and processes. */
#include "analyzer/html/html.h"

#include <string.h>

#include "analyzer/query/groups.h"
#include "analyzer/render/budgets.h"
#include "analyzer/text/page.h"
#include "common/base/number.h"
#include "common/base/text.h"

enum { LIST_ROWS = 200, MOST_WARNINGS = 100 };

static void write_built(html_data *self, const char *key, text_builder *builder)
{
    char *text = text_finish(builder);
    html_text(self, key, text);
    free(text);
}

static void write_run(html_data *self)
{
    const report *whole = self->whole;
    const run_catalog *catalog = &whole->profile->catalog;
    const run_facts *run = &whole->profile->run;
    json_writer *json = &self->json;
    json_begin_object(json, "run");
    html_text(self, "command",
              catalog->processes.count > 1 ? catalog->processes.items[1].command : "(no process)");
    json_string(json, "ending",
                run->state == STATE_RUNNING ? "still running"
                : run->state == STATE_TRUNCATED
                    ? "truncated"
                    : page_process_end(page_first_program(catalog)).text);
    json_unsigned(json, "files", whole->sources.count);
    json_unsigned(json, "processes", catalog->processes.count - 1);
    json_unsigned(json, "threads", catalog->threads.count - 1);
    json_unsigned(json, "duration_ns", run->duration_ns);
    json_unsigned(json, "recorded_ns", run->recorded_ns);
    json_unsigned(json, "from_ns", whole->from_ns);
    json_unsigned(json, "to_ns", whole->to_ns);
    json_unsigned(json, "events_from_ns", run->events_from_ns);
    json_bool(json, "attached", run->attached);
    json_unsigned(json, "sample_bytes", run->sample_bytes);
    json_bool(json, "copies", run->copies);
    html_span_path(self, "peak_span", catalog,
                   catalog->origins.items[whole->profile->figures.peak_origin].span);
    html_text(self, "base", whole->base != NULL ? text_base_name(whole->options->diff_base) : NULL);

    text_builder text;
    page_write_filters(text_begin(&text), &whole->options->filter);
    write_built(self, "filters", &text);
    page_hints(&(page){.out = text_begin(&text), .whole = whole});
    write_built(self, "hints", &text);
    json_unsigned(json, "warning_count", whole->profile->warnings.count);
    json_begin_array(json, "warnings");
    for (size_t i = 0; i < number_min(whole->profile->warnings.count, MOST_WARNINGS); i++)
        html_text(self, NULL, whole->profile->warnings.items[i]);
    json_end_array(json);
    json_end_object(json);
}

static void write_metrics(html_data *self)
{
    const report *whole = self->whole;
    json_writer *json = &self->json;
    json_string(json, "metric", metric_describe(whole->metric)->name);
    json_begin_array(json, "metrics");
    for (metric which = 0; which < METRIC_KINDS; which++) {
        const metric_facts *facts = metric_describe(which);
        uint64_t total = metric_among(which, whole->profile->figures.totals);
        self->metrics[which] =
            total > 0 || which == whole->metric || which == METRIC_PEAK ||
            (whole->base != NULL && metric_among(which, whole->base->profile->figures.totals) > 0);
        if (!self->metrics[which])
            continue;
        size_t site_count = 0;
        for (size_t i = 0; i < whole->sites.count; i++)
            site_count += metric_among(which, whole->sites.items[i].costs) > 0;
        json_begin_object(json, NULL);
        json_string(json, "name", facts->name);
        json_string(json, "title", facts->title);
        json_string(json, "unit", facts->unit);
        json_string(json, "companion_unit", facts->companion_unit);
        json_bool(json, "can_be_sampled", facts->kind == ORIGIN_HEAP || facts->kind == ORIGIN_COPY);
        json_unsigned(json, "total", total);
        json_unsigned(json, "site_count", site_count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_verdicts(html_data *self)
{
    json_writer *json = &self->json;
    json_begin_array(json, "budgets");
    for (size_t i = 0; i < self->whole->verdicts.count; i++) {
        const verdict *one = &self->whole->verdicts.items[i];
        text_builder text;
        json_begin_object(json, NULL);
        json_string(json, "status", verdict_status_name(one->status));
        render_verdict_limit(text_begin(&text), one);
        write_built(self, "limit", &text);
        render_verdict_outcome(text_begin(&text), one);
        write_built(self, "outcome", &text);
        json_begin_array(json, "sites");
        for (size_t place = 0; place < one->why.site_count; place++) {
            json_unsigned(json, NULL, one->why.sites[place].where->id);
            self->sites[one->why.sites[place].where->id] = true;
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_spans(html_data *self)
{
    const profile *whole = self->whole->profile;
    json_writer *json = &self->json;
    span_row_list rows = {0};
    json_unsigned(json, "span_count", groups_span_tree(whole, html_rows(self, LIST_ROWS), &rows));
    json_begin_array(json, "spans");
    for (size_t i = 0; i < rows.count; i++) {
        const span_figures *spent = &whole->figures.spans.items[rows.items[i].span];
        json_begin_object(json, NULL);
        html_text(self, "name", whole->catalog.spans.items[rows.items[i].span].name);
        json_unsigned(json, "depth", rows.items[i].depth);
        json_span_fields(json, spent);
        json_worst_calls(json, spent);
        json_end_object(json);
    }
    json_end_array(json);
    ARRAY_FREE(rows);
}

static void write_counters(html_data *self, const char *key, origin_kind kind)
{
    group_list groups = {0};
    groups_by_name(self->whole->profile, kind, &groups);
    json_begin_array(&self->json, key);
    for (size_t i = 0; i < number_min(groups.count, LIST_ROWS); i++) {
        json_begin_object(&self->json, NULL);
        html_text(self, "name", groups.items[i].name);
        json_unsigned(&self->json, "calls", groups.items[i].spent.calls);
        json_unsigned(&self->json, "total", groups.items[i].spent.bytes);
        json_end_object(&self->json);
    }
    json_end_array(&self->json);
    ARRAY_FREE(groups);
}

static void write_processes(html_data *self)
{
    const report *whole = self->whole;
    const run_catalog *catalog = &whole->profile->catalog;
    json_writer *json = &self->json;
    ranking largest = {.limit = html_rows(self, LIST_ROWS)};
    for (size_t id = 1; id < catalog->processes.count; id++)
        if (whole->kept.processes == NULL || whole->kept.processes[id])
            ranking_offer(&largest, id, whole->profile->figures.processes.items[id].peak_bytes);
    ranking_finish(&largest);
    json_unsigned(json, "process_count", largest.offered);
    json_begin_array(json, "processes");
    for (size_t i = 0; i < largest.count; i++) {
        uint32_t id = (uint32_t)largest.items[i].index;
        json_begin_object(json, NULL);
        html_text(self, "command", catalog->processes.items[id].command);
        json_string(json, "ending", page_process_end(&catalog->processes.items[id]).text);
        json_process_fields(json, whole->profile, id);
        json_end_object(json);
    }
    json_end_array(json);
    ranking_free(&largest);
}

static bool write_data(FILE *out, const report *whole, error *failure)
{
    html_data data = {.json = {.out = out},
                      .whole = whole,
                      .sites = memory_allocate(whole->sites.count + 1, sizeof(bool))};
    json_begin_object(&data.json, NULL);
    write_run(&data);
    json_totals(&data.json, "totals", &whole->profile->figures);
    write_metrics(&data);
    write_verdicts(&data);
    write_spans(&data);
    write_counters(&data, "progress", ORIGIN_PROGRESS);
    write_counters(&data, "counts", ORIGIN_COUNT);
    write_processes(&data);
    html_inspection_fields(&data);
    if (whole->base != NULL)
        html_comparison_fields(&data);
    bool done = html_timeline_fields(&data, failure);
    if (done) {
        html_flame_fields(&data);
        html_site_fields(&data);
    }
    json_end_object(&data.json);
    free(data.sites);
    return done;
}

/* Writes the page from `rest` up to a placeholder, and returns what follows that. */
static const char *write_until(FILE *out, const char *rest, const char *placeholder)
{
    const char *found = strstr(rest, placeholder);
    fwrite(rest, 1, (size_t)(found - rest), out);
    return found + strlen(placeholder);
}

bool render_html(FILE *out, const report *whole, error *failure)
{
    const char *rest = write_until(out, HTML_PAGE, "/* style */");
    fputs(HTML_STYLE, out);
    rest = write_until(out, rest, "/* data */");
    if (!write_data(out, whole, failure))
        return false;
    rest = write_until(out, rest, "/* script */");
    fputs(HTML_SCRIPT, out);
    fputs(rest, out);
    return true;
}
