/* The sections on budgets and on the limits of --max-increase. */
#include "analyzer/render/budgets.h"
#include "analyzer/sections/sections.h"

/* The page's rows below a broken limit are the text's own lines, each leading to its site. */
static void add_explanation(sheet *out, const explanation *why)
{
    SCOPED text_builder lines;
    explanation_write(text_begin(&lines), why, 0, false);
    char *rest = text_finish(&lines);
    for (size_t i = 0; out->html != NULL && i < why->site_count; i++) {
        list_aside(out);
        list_indent(out, 1);
        cell_figure(out, "site", AS_SITE, why->sites[i].where->id);
        cell_text(out, "outcome", "%s", strsep(&rest, "\n"));
    }
}

static void add_words(sheet *out, const char *key, void (*write)(FILE *, const verdict *),
                      const verdict *one)
{
    SCOPED text_builder words;
    write(text_begin(&words), one);
    cell_text(out, key, "%s", text_finish(&words));
}

size_t section_budgets(sheet *out)
{
    static const list_form BUDGETS = {"budgets", "Budgets", .cut = CUT_NEVER,
                                      HTML_COLUMNS({"", "status"}, {"limit", "limit"},
                                                   {"outcome", "outcome"}, {"source", "source"})};
    const verdict_list *verdicts = &out->whole->verdicts;
    if (out->text != NULL)
        render_verdicts(out->text, verdicts, out->most_rows);
    list_begin(out, &BUDGETS);
    /* The page puts failures first. */
    SCOPED ranking order =
        ARRAY_RANK(*verdicts, 0, true, out->html != NULL && item->status != VERDICT_HELD);
    for (size_t i = 0; i < order.count && list_row(out); i++) {
        const verdict *one = &verdicts->items[order.items[i].index];
        if (one->program != NULL)
            row_text(out, "program", one->program);
        row_text(out, "span", one->budget->span);
        row_text(out, "limit", limit_name(one->kind));
        row_figure(out, "most", AS_NUMBER, one->most);
        row_known(out, "actual", AS_NUMBER, one->status != VERDICT_UNMEASURED, one->actual, "");
        row_text(out, "status", verdict_status_name(one->status));
        row_text(out, "reason", one->reason);
        if (one->stopped_ns > 0)
            row_figure(out, "stopped_ns", AS_NUMBER, one->stopped_ns);
        row_text(out, "source", one->budget->source);
        json_begin_array(out->json, "sites");
        for (size_t place = 0; place < one->why.site_count; place++)
            json_unsigned(out->json, NULL, one->why.sites[place].where->id);
        json_end_array(out->json);
        if (out->html == NULL)
            continue;
        add_words(out, "limit", render_verdict_limit, one);
        add_words(out, "outcome", render_verdict_outcome, one);
        add_explanation(out, &one->why);
    }
    list_end(out, verdicts->count);
    if (report_mixes_programs(out->whole))
        sheet_note(out, "Note: ",
                   "these limits are on several programs together, so a large one can hide the "
                   "growth of a small one, and a test runner's own allocations count: use "
                   "--each-program and --exclude-process.");
    return number_min(verdicts_count(verdicts, VERDICT_HELD), out->most_rows);
}

static void write_causes(FILE *out, const increase_list *given, size_t width)
{
    FOR_EACH (const increase_limit, limit, *given) {
        if (limit->why.site_count == 0)
            continue;
        fputs(limit->status == VERDICT_HELD ? "  Warning: a fixed leak hides a new one from "
                                            : "  Behind ",
              out);
        render_limit_lead(out, limit->program, limit->span);
        text_write_line(out, "%s", limit->text);
        explanation_write(out, &limit->why, 2, false);
    }
    const char *said = "";
    FOR_EACH (const increase_limit, limit, *given)
        if (limit->unmeasured != NULL && strcmp(limit->unmeasured, said) != 0)
            grid_write_wrapped(out, "  Unmeasured: ", said = limit->unmeasured, width);
}

size_t section_limits(sheet *out)
{
    static const list_form LIMITS = {"limits",
                                     "Limits on the increase",
                                     "--top 0; all held",
                                     CUT_NEVER,
                                     COLUMNS({"LIMITS", "status"}, {"on the increase", "limit"},
                                             {"before", "before"}, {"after", "after"},
                                             {"change", "change"}, {"", "rise"}),
                                     HTML_COLUMNS({"behind it", "outcome"})};
    static const char *const WORDS[] = {
        [VERDICT_HELD] = "ok", [VERDICT_BROKEN] = "FAILED", [VERDICT_UNMEASURED] = "UNMEASURED"};
    const increase_list *given = &out->whole->increases;
    if (out->whole->base == NULL)
        return 0;
    list_begin(out, &LIMITS);
    size_t held = 0, most_held = out->most_rows;
    if (report_failed_limits(out->whole) > 0 && most_held != SIZE_MAX)
        most_held = 0;
    FOR_EACH (const increase_limit, limit, *given) {
        /* A suite has a row for each limit and program, so text lists few that held, and none
         * beside a failure. */
        bool is_minor =
            out->text != NULL && limit->program != NULL && limit->status == VERDICT_HELD;
        if ((is_minor && held++ >= most_held) || !list_row(out))
            continue;
        if (limit->program != NULL)
            row_text(out, "program", limit->program);
        row_text(out, "limit", limit->text);
        row_text(out, "span", limit->span);
        const uint64_t *before = limit->knows_before ? &limit->before : NULL;
        const uint64_t *after = limit->knows_after ? &limit->after : NULL;
        row_known(out, "before", AS_NUMBER, limit->knows_before, limit->before, "");
        row_known(out, "after", AS_NUMBER, limit->knows_after, limit->after, "");
        if (out->json != NULL)
            json_bool(out->json, "held", limit->status == VERDICT_HELD);
        row_text(out, "unmeasured", limit->unmeasured);
        cell_text(out, "status", "%s",
                  out->text != NULL ? WORDS[limit->status] : verdict_status_name(limit->status));
        SCOPED char *lead = limit->program != NULL ? text_format("[%s] ", limit->program) : NULL;
        cell_text(out, "limit", "%s%s%s%s", lead ?: "", limit->span ?: "",
                  limit->span != NULL ? ": " : "", limit->text);
        section_comparison_cells(out, spell_type(ORIGIN_HEAP, limit_is_bytes(limit->kind)), before,
                                 after);
        cell_text(out, "outcome", "%s", limit->unmeasured ?: "");
        add_explanation(out, &limit->why);
    }
    size_t shown = list_end(out, given->count);
    if (out->text != NULL && given->count > 0)
        write_causes(out->text, given, out->width);
    return shown;
}
