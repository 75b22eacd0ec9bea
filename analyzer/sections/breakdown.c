/* The list of --by, and the callers that explain a heap whose sites are many and small. */
#include "analyzer/sections/sections.h"
#include "common/base/id_map.h"
#include "common/base/text.h"

enum { DEFAULT_GROUPS = 25, LEADING_SITES = 10, LEADING_MODULES = 3 };

static figure_type type_of(const report *whole)
{
    const metric_facts *facts = metric_describe(whole->metric);
    return spell_type(facts->kind, facts->is_bytes);
}

static void add_amount(sheet *out, const char *key, const char *share_key, uint64_t value)
{
    const report *whole = out->whole;
    row_figure(out, key, type_of(whole), value);
    cell_share(out, share_key, value, metric_among(whole->metric, whole->profile->figures.totals));
    if (value == 0 && whole->base == NULL) {
        cell_spelt(out, key, 0, "%s", "");
        cell_spelt(out, share_key, 0, "%s", "");
    }
}

static void add_side(sheet *out, const char *key, uint64_t self, uint64_t total)
{
    row_begin_group(out, key);
    row_figure(out, "self", type_of(out->whole), self);
    row_figure(out, "total", type_of(out->whole), total);
    row_end_group(out);
}

static void add_group(sheet *out, const breakdown_row *one)
{
    const report *whole = out->whole;
    row_text(out, "name", one->name);
    row_text(out, "module", one->path);
    add_amount(out, "self", "self_share", one->self);
    add_amount(out, "total", "share", one->total);
    cell_name(out, "name", one->name, "", "");
    cell_text(out, "module", "%s", text_base_name(one->path));
    if (whole->base == NULL)
        return;
    add_side(out, "before", one->self_before, one->total_before);
    add_side(out, "after", one->self, one->total);
    cell_spelt(out, "was", 0, "%s",
               spell_figure(whole->base, type_of(whole), one->total_before).text);
    cell_change(out, "change", type_of(whole), one->total_before, one->total);
    cell_change(out, "self_change", type_of(whole), one->self_before, one->self);
}

size_t section_groups(sheet *out)
{
    static const list_form FORMS[] = {{"groups", .more = "--top 0",
                                       COLUMNS({"  ", ""}, {"total", "total"}, {"share", "share"},
                                               {"self", "self"}, {"share", "self_share"})},
                                      {"groups", .more = "--top 0",
                                       COLUMNS({"  ", ""}, {"before", "was"}, {"after", "total"},
                                               {"change", "change"}, {"of self", "self_change"})}};
    const report *whole = out->whole;
    const report_options *options = whole->options;
    if (options->by == BY_NOTHING)
        return 0;
    static const char *const NOUNS[] = {
        [BY_FUNCTION] = "function", [BY_MODULE] = "module", [BY_TYPE] = "type"};
    const char *noun = options->by_tag ?: NOUNS[options->by];
    bool has_callees = options->by == BY_FUNCTION || options->by == BY_MODULE;
    list_form form = FORMS[whole->base != NULL];
    form.columns[5] = (list_column){noun, "name"};
    form.columns[6] = (list_column){options->by == BY_MODULE ? NULL : "module", "module"};
    if (!has_callees) { /* self equals the total */
        size_t name_place = whole->base != NULL ? 4 : 3;
        form.columns[name_place] = form.columns[5];
        form.columns[name_place + 1] = (list_column){0};
    }
    char title[96];
    snprintf(title, sizeof title, options->site != 0 ? "%s, by %s, of site %u" : "%s, by %s",
             report_metric_title(whole, whole->metric).text, noun, options->site);
    sheet_title(out, title, "%s", has_callees ? " (a total includes what it calls)" : "");

    SCOPED_BY(stack_tree_free)
    stack_tree tree = options->by == BY_TAG
                          ? (stack_tree){0}
                          : stack_tree_build(whole, options->by, whole->metric, options->site);
    SCOPED breakdown groups =
        options->by == BY_TAG ? breakdown_of_tags(whole) : breakdown_of_tree(&tree);
    sheet longer = *out;
    longer.most_rows = out->text != NULL ? sheet_top(whole, DEFAULT_GROUPS) : out->most_rows;
    size_t count = 0;
    list_begin(&longer, &form);
    FOR_EACH (const breakdown_row, one, groups) {
        bool is_listed =
            sheet_is_json(out) || one->total != one->total_before || one->self != one->self_before;
        count += is_listed;
        if (is_listed && list_row(&longer))
            add_group(&longer, one);
    }
    if (count == 0)
        sheet_line(out, whole->base != NULL ? "  nothing changed" : "  nothing");
    return list_end(&longer, count);
}

bool section_sites_explain_little(const report *whole)
{
    uint64_t leading = 0;
    SCOPED ranking best = report_rank_sites(whole, whole->metric, LEADING_SITES);
    for (size_t i = 0; i < best.count; i++)
        leading += best.items[i].score;
    return leading < metric_among(whole->metric, whole->profile->figures.totals) / 2;
}

/* "Sites by module: libparse.so 60%, app 31%", unless one module has nearly all. */
static void write_modules(sheet *out)
{
    const report *whole = out->whole;
    uint64_t total = metric_among(whole->metric, whole->profile->figures.totals);
    SCOPED uint64_t *sums =
        memory_allocate(whole->sites.count, sizeof *sums); /* at its first site */
    SCOPED id_map first_sites = {0};
    for (uint32_t i = 0; i < whole->sites.count; i++) {
        const site *one = &whole->sites.items[i];
        if (one->module[0] != '\0')
            sums[id_map_add(&first_sites, (uintptr_t)one->module, i + 1) - 1] +=
                metric_among(whole->metric, one->costs);
    }
    SCOPED ranking best = {.limit = LEADING_MODULES};
    for (size_t i = 0; i < whole->sites.count; i++)
        if (sums[i] > total / 20)
            ranking_offer(&best, i, sums[i]);
    ranking_finish(&best);
    if (best.count > 1) {
        SCOPED text_builder line;
        text_begin(&line);
        for (size_t i = 0; i < best.count; i++)
            fprintf(line.out, "%s%s %s", i > 0 ? ", " : "",
                    text_base_name(whole->sites.items[best.items[i].index].module),
                    spell_share(best.items[i].score, total).text);
        sheet_note(out, "Sites by module: ", "%s", text_finish(&line));
    }
}

size_t section_callers(sheet *out)
{
    static const list_form CALLERS = {
        COLUMNS({"CALLERS", ""}, {"total", "total"}, {"share", "share"},
                {"function, with all it calls (--by function)", "name"})};
    const breakdown *callers = out->callers;
    if (callers == NULL)
        return 0;
    list_begin(out, &CALLERS);
    for (size_t i = 0; i < callers->count && list_row(out); i++)
        add_group(out, &callers->items[i]);
    size_t shown = list_end(out, callers->count);
    write_modules(out);
    return shown;
}
