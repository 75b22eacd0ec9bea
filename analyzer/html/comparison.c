/* The data of the HTML report's comparison. Each list has the largest changes of every figure,
 * since the reader chooses the figure later. A figure is written as [before, after]. */
#include <string.h>

#include "analyzer/html/html.h"
#include "analyzer/query/groups.h"
#include "common/base/id_map.h"
#include "common/base/number.h"
#include "common/base/text.h"

enum { CHANGED_ROWS = 200 };

typedef struct {
    uint64_t before, after;
} compared;

/* Gives one figure of one row of a list. */
typedef compared figure_reader(const void *rows, size_t place, size_t figure);

static void write_compared(json_writer *json, const char *key, compared figure)
{
    if (figure.before == 0 && figure.after == 0)
        return;
    json_begin_array(json, key);
    json_unsigned(json, NULL, figure.before);
    json_unsigned(json, NULL, figure.after);
    json_end_array(json);
}

/* Returns, by place, whether a row is among the largest changes of any figure. Writes how many rows
 * changed in each figure under `key`. */
static bool *choose_rows(html_data *self, const char *key, const void *rows, size_t count,
                         size_t figure_count, figure_reader *read)
{
    bool *chosen = memory_allocate(count + 1, sizeof *chosen);
    json_begin_array(&self->json, key);
    for (size_t figure = 0; figure < figure_count; figure++) {
        ranking largest = {.limit = html_rows(self, CHANGED_ROWS)};
        for (size_t place = 0; place < count; place++) {
            compared one = read(rows, place, figure);
            if (one.before != one.after)
                ranking_offer(&largest, place,
                              number_max(one.before, one.after) -
                                  number_min(one.before, one.after));
        }
        ranking_finish(&largest);
        json_unsigned(&self->json, NULL, largest.offered);
        for (size_t i = 0; i < largest.count; i++)
            chosen[largest.items[i].index] = true;
        ranking_free(&largest);
    }
    json_end_array(&self->json);
    return chosen;
}

/* ---- Sites */

static compared read_site(const void *rows, size_t place, size_t figure)
{
    const site_change *one = (const site_change *)rows + place;
    return (compared){metric_among((metric)figure, one->before),
                      metric_among((metric)figure, one->after)};
}

static void write_metrics(json_writer *json, const char *key, const site_change *one)
{
    json_begin_object(json, key);
    for (metric which = 0; which < METRIC_KINDS; which++)
        write_compared(json, metric_describe(which)->name, read_site(one, 0, which));
    json_end_object(json);
}

static void write_place(html_data *self, const site_change *one)
{
    html_text(self, "function", one->function);
    html_text(self, "file", text_base_name(one->file));
    json_unsigned(&self->json, "line", one->line);
}

static void write_sites(html_data *self)
{
    const diff *changes = &self->whole->changes;
    json_writer *json = &self->json;
    json_begin_array(json, "site_figures");
    for (metric which = 0; which < METRIC_KINDS; which++)
        json_string(json, NULL, metric_describe(which)->name);
    json_end_array(json);
    bool *chosen = choose_rows(self, "site_counts", changes->sites.items, changes->sites.count,
                               METRIC_KINDS, read_site);
    json_begin_array(json, "sites");
    for (size_t i = 0; i < changes->sites.count; i++) {
        if (!chosen[i])
            continue;
        json_begin_object(json, NULL);
        write_place(self, &changes->sites.items[i]);
        write_metrics(json, "figures", &changes->sites.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
    free(chosen);
}

/* ---- Spans. Their figures are those that a limit can name, and then the calls. */

static compared read_span(const void *rows, size_t place, size_t figure)
{
    const span_change *one = (const span_change *)rows + place;
    if (figure == LIMIT_KINDS)
        return (compared){one->before->calls, one->after->calls};
    if (figure == LIMIT_LEAKED)
        return (compared){one->before->leaked_bytes, one->after->leaked_bytes};
    return (compared){limit_actual((limit_kind)figure, &one->before->total),
                      limit_actual((limit_kind)figure, &one->after->total)};
}

static const char *span_figure_name(size_t figure)
{
    return figure == LIMIT_KINDS ? "calls" : limit_name((limit_kind)figure);
}

static void write_spans(html_data *self)
{
    const report *whole = self->whole;
    const span_change *rows = whole->changes.spans.items;
    json_writer *json = &self->json;
    json_begin_array(json, "span_figures");
    for (size_t figure = 0; figure <= LIMIT_KINDS; figure++)
        json_string(json, NULL, span_figure_name(figure));
    json_end_array(json);
    bool *chosen = choose_rows(self, "span_counts", rows, whole->changes.spans.count,
                               LIMIT_KINDS + 1, read_span);
    json_begin_array(json, "spans");
    for (size_t i = 0; i < whole->changes.spans.count; i++) {
        if (!chosen[i])
            continue;
        json_begin_object(json, NULL);
        if (rows[i].span_after != 0)
            html_span_path(self, "path", &whole->profile->catalog, rows[i].span_after);
        else
            html_span_path(self, "path", &whole->base->profile->catalog, rows[i].span_before);
        json_begin_object(json, "figures");
        for (size_t figure = 0; figure <= LIMIT_KINDS; figure++)
            write_compared(json, span_figure_name(figure), read_span(rows, i, figure));
        json_end_object(json);
        json_end_object(json);
    }
    json_end_array(json);
    free(chosen);
}

/* ---- Sums by name, which match the two sides */

typedef struct {
    ARRAY(site_change) rows; /* `function` is the name */
    id_map numbers;
} named_sums;

static site_change *named_row(html_data *self, named_sums *sums, const char *name)
{
    name = string_pool_add(&self->whole->profile->catalog.strings, name);
    uint32_t next = (uint32_t)sums->rows.count + 1;
    uint32_t number = id_map_add(&sums->numbers, (uintptr_t)name, next);
    if (number == next)
        *ARRAY_PUSH(sums->rows) = (site_change){.function = name};
    return &sums->rows.items[number - 1];
}

static void free_named(named_sums *sums)
{
    ARRAY_FREE(sums->rows);
    id_map_free(&sums->numbers);
}

/* Pools and counts. */
static void write_named(html_data *self)
{
    static const origin_kind KINDS[] = {ORIGIN_POOL, ORIGIN_COUNT};
    named_sums sums = {0};
    group_list groups = {0};
    for (const report *side = self->whole; side != NULL; side = side->base) {
        for (size_t kind = 0; kind < COUNT_OF(KINDS); kind++) {
            groups_by_name(side->profile, KINDS[kind], &groups);
            for (size_t i = 0; i < groups.count; i++) {
                site_change *row = named_row(self, &sums, groups.items[i].name);
                (side == self->whole ? row->after : row->before)[KINDS[kind]] =
                    groups.items[i].spent;
            }
        }
    }
    bool *chosen = choose_rows(self, "named_counts", sums.rows.items, sums.rows.count, METRIC_KINDS,
                               read_site);
    json_begin_array(&self->json, "named");
    for (size_t i = 0; i < sums.rows.count; i++) {
        if (!chosen[i])
            continue;
        json_begin_object(&self->json, NULL);
        html_text(self, "name", sums.rows.items[i].function);
        write_metrics(&self->json, "figures", &sums.rows.items[i]);
        json_end_object(&self->json);
    }
    json_end_array(&self->json);
    free(chosen);
    ARRAY_FREE(groups);
    free_named(&sums);
}

/* ---- Limits on the increase */

static void write_limit(html_data *self, const increase_limit *limit)
{
    json_writer *json = &self->json;
    json_begin_object(json, NULL);
    html_text(self, "limit", limit->text);
    html_text(self, "span", limit->span);
    json_bool(json, "is_bytes", limit_is_bytes(limit->kind));
    json_unsigned(json, "before", limit->before);
    json_unsigned(json, "after", limit->after);
    json_bool(json, "held", limit->held);
    json_string(json, "unmeasured", limit->unmeasured);
    json_string(json, "blame", metric_describe(limit->why.ranked_by)->name);
    json_begin_array(json, "risen");
    for (size_t i = 0; i < limit->why.site_count; i++) {
        const site *where = limit->why.sites[i].where;
        json_begin_object(json, NULL);
        write_place(
            self,
            &(site_change){.function = where->function, .file = where->file, .line = where->line});
        json_unsigned(json, "rise", limit->why.sites[i].amount);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void html_comparison_fields(html_data *self)
{
    const report *whole = self->whole;
    json_writer *json = &self->json;
    site_change totals;
    memcpy(totals.before, whole->base->profile->figures.totals, sizeof totals.before);
    memcpy(totals.after, whole->profile->figures.totals, sizeof totals.after);
    json_begin_object(json, "diff");
    json_bool(json, "sampled", whole->base->profile->run.sample_bytes > 0);
    json_totals(json, "totals_before", &whole->base->profile->figures);
    write_metrics(json, "figures", &totals);
    write_sites(self);
    write_spans(self);
    write_named(self);
    json_begin_array(json, "limits");
    for (size_t i = 0; i < whole->increases.count; i++)
        write_limit(self, &whole->increases.items[i]);
    json_end_array(json);
    json_end_object(json);
}
