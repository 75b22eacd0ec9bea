#include "analyzer/html/html.h"

enum { LIST_ROWS = 200, OVERVIEW_SITES = 10 };

/* Describes each metric, and writes its top sites as a part of the page that is named after the
 * metric. */
static void write_metrics(sheet out)
{
    const report *whole = out.whole;
    json_writer *json = out.json;
    out.most_rows = sheet_top(whole, OVERVIEW_SITES);
    json_unsigned(json, "top", out.most_rows);
    json_string(json, "metric", metric_describe(whole->metric)->name);
    json_begin_array(json, "metrics");
    for (metric which = 0; which < METRIC_KINDS; which++) {
        const metric_facts *facts = metric_describe(which);
        if (!html_offers(whole, which))
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", facts->name);
        json_string(json, "key", section_metric_key(which).text);
        json_string(json, "title", report_metric_title(whole, which).text);
        json_string(json, "unit", facts->unit);
        json_bool(json, "can_be_sampled", spell_type(facts->kind, true) == AS_HEAP_BYTES);
        json_bool(json, "is_comparable", report_compares(whole, which));
        json_end_object(json);
        out.section = facts->name;
        section_ranking(&out, "", which, true);
    }
    json_end_array(json);
}

static bool write_data(FILE *file, const report *whole, error *failure)
{
    SCOPED text_builder parts;
    json_writer json = {.out = file, .cuts_long_text = true};
    json_writer html = {.out = text_begin(&parts), .cuts_long_text = true};
    sheet out = {whole,
                 .json = &json,
                 .html = &html,
                 .most_rows = sheet_top(whole, LIST_ROWS),
                 .detailed = true,
                 .width = SCREEN_COLUMNS,
                 .named_sites = memory_allocate(whole->sites.count + 1, sizeof(bool))};
    json_begin_object(&json, NULL);
    json_begin_array(&html, NULL);
    json_unsigned(&json, "files", whole->sources.count);
    json_unsigned(&json, "recorded_ns", whole->profile->run.recorded_ns);
    json_bool(&json, "is_filtered", whole->filtered);
    json_unsigned(&json, "chosen_site", whole->options->site);
    write_metrics(out);
    for (const section *each = SECTIONS; each < SECTIONS + SECTION_COUNT; each++) {
        out.section = each->name;
        out.tab = each->tab;
        if (each->tab != NULL)
            each->build(&out);
    }
    SCOPED_BY(heap_course_free) heap_course course;
    bool done = html_timeline_fields(&out, &course, failure);
    if (done) {
        html_flame_fields(&out);
        html_site_fields(&out, &course);
    }
    json_end_array(&html);
    json_literal(&json, "parts", text_finish(&parts));
    json_end_object(&json);
    free(out.named_sites);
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
