/* The list of --by, and the tree of calls that explains a heap whose sites are many and small. */
#include "analyzer/sections/sections.h"

enum { DEFAULT_GROUPS = 25, LEADING_SITES = 10, LEADING_MODULES = 3, FINEST_PARTS = 200 };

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
    if (whole->options->by == BY_TYPE) {
        section_type_field(out, "name", one->name);
    } else {
        row_text(out, "name", one->name);
        cell_name(out, "name", one->name, "", "");
    }
    row_text(out, "module", one->path);
    add_amount(out, "self", "self_share", one->self);
    add_amount(out, "total", "share", one->total);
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
    static const list_form PLAIN = {"groups", .more = "--top 0",
                                    COLUMNS({"  ", ""}, {"total", "total"}, {"share", "share"},
                                            {"self", "self"}, {"share", "self_share"})};
    static const list_form COMPARED = {"groups", .more = "--top 0",
                                       COLUMNS({"  ", ""}, {"before", "was"}, {"after", "total"},
                                               {"change", "change"}, {"of self", "self_change"})};
    const report *whole = out->whole;
    const report_options *options = whole->options;
    if (options->by == BY_NOTHING)
        return 0;
    static const char *const NOUNS[] = {
        [BY_FUNCTION] = "function", [BY_MODULE] = "module", [BY_TYPE] = "type"};
    const char *noun = options->by_tag ?: NOUNS[options->by];
    bool has_callees = options->by == BY_FUNCTION || options->by == BY_MODULE;
    list_form form = whole->base != NULL ? COMPARED : PLAIN;
    form.columns[5] = (list_column){noun, "name"};
    form.columns[6] = (list_column){options->by == BY_MODULE ? NULL : "module", "module"};
    if (!has_callees) { /* self equals the total */
        size_t name_place = whole->base != NULL ? 4 : 3;
        form.columns[name_place] = form.columns[5];
        form.columns[name_place + 1] = (list_column){0};
    }
    SCOPED_BY(stack_tree_free)
    stack_tree tree = options->by == BY_TAG
                          ? (stack_tree){0}
                          : stack_tree_build(whole, options->by, whole->metric, options->site);
    SCOPED breakdown groups =
        options->by == BY_TAG ? breakdown_of_tags(whole) : breakdown_of_tree(&tree);
    sheet longer = *out;
    /* A flat profile's list would open with the functions that nearly every stack holds. */
    uint64_t nearly_all = UINT64_MAX;
    if (out->text != NULL && options->by == BY_FUNCTION && whole->base == NULL &&
        options->site == 0 && !options->has_top && section_sites_explain_little(whole)) {
        stack_tree_sum(&tree, offsetof(stack_amount, value));
        nearly_all = tree.sums[0] - tree.sums[0] / 20;
        longer.calls = &tree;
        longer.detailed = true;
        section_callers(&longer);
        sheet_gap(out);
    }
    char title[96];
    snprintf(title, sizeof title, options->site != 0 ? "%s, by %s, of site %u" : "%s, by %s",
             report_metric_title(whole, whole->metric).text, noun, options->site);
    sheet_title(out, title, "%s", has_callees ? " (a total includes what it calls)" : "");
    longer.most_rows = out->text != NULL ? sheet_top(whole, DEFAULT_GROUPS) : out->most_rows;
    size_t count = 0;
    list_begin(&longer, &form);
    FOR_EACH (const breakdown_row, one, groups) {
        bool is_listed =
            sheet_is_json(out) || one->total != one->total_before || one->self != one->self_before;
        count += is_listed;
        if (is_listed && one->total - one->self <= nearly_all && list_row(&longer))
            add_group(&longer, one);
    }
    if (count == 0)
        sheet_line(out, whole->base != NULL ? "  nothing changed" : "  nothing");
    return list_end(&longer, count);
}

bool section_sites_explain_little(const report *whole)
{
    SCOPED ranking best = report_rank_sites(whole, whole->metric, LEADING_SITES);
    uint64_t leading = ARRAY_SUM(best, item->score);
    return leading < metric_among(whole->metric, whole->profile->figures.totals) / 2;
}

/* "Sites by module: libparse.so 60%, app 31%", unless one module has nearly all. */
static void write_modules(sheet *out)
{
    const report *whole = out->whole;
    uint64_t total = metric_among(whole->metric, whole->profile->figures.totals);
    SCOPED uint64_t *sums = memory_allocate(whole->sites.count, sizeof *sums); /* at first sites */
    SCOPED id_map first_sites = {0};
    for (uint32_t i = 0; i < whole->sites.count; i++) {
        const site *one = &whole->sites.items[i];
        if (one->module[0] != '\0')
            sums[id_map_add(&first_sites, (uintptr_t)one->module, i + 1) - 1] +=
                metric_among(whole->metric, one->costs);
    }
    SCOPED ranking best =
        ARRAY_RANK(whole->sites, LEADING_MODULES, sums[place] > total / 20, sums[place]);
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

/* Follows a call down through those that pass on all but a little. Returns the last of them, and
 * sets `*named` to the last whose name says something, if any does: the user's before others. */
static uint32_t pass_through(const stack_tree *tree, uint32_t call, uint64_t least, uint32_t *named)
{
    const named_call *calls = tree->calls.items;
    uint64_t most = tree->sums[call] - number_min(least, tree->sums[call] / 8);
    bool is_own = false;
    for (uint32_t next = call ?: calls[0].first_child; next != 0;) {
        if (tree->sums[next] < most) {
            next = calls[next].next_sibling;
            continue;
        }
        const call_name *name = &tree->names.items[calls[call = next].name];
        if (name->location != 0 && calls[call].own >= is_own &&
            site_index_frame(tree->whole->index, name->location, name->frame_depth).explains) {
            *named = call;
            is_own = calls[call].own;
        }
        next = calls[call].first_child;
    }
    return call;
}

static void add_call(sheet *out, const char *name, size_t depth, uint64_t total, uint64_t rest)
{
    if (out->list == NULL || !list_row(out))
        return;
    SCOPED char *indented = text_format("%*s%s", 2 * (int)depth, "", name);
    add_amount(out, "total", "share", total);
    add_amount(out, "rest", "rest_share", rest);
    cell_name(out, "name", indented, "", "");
}

/* The total of the rows that add_callees puts directly under `call`. */
static uint64_t sum_callees(const stack_tree *tree, uint32_t call, uint64_t least)
{
    const named_call *calls = tree->calls.items;
    uint64_t sum = 0;
    for (uint32_t id = calls[call].first_child; id != 0; id = calls[id].next_sibling) {
        uint32_t named = id;
        if (tree->sums[id] < least)
            continue;
        pass_through(tree, id, least, &named);
        sum += tree->sums[named];
    }
    return sum;
}

/* Adds a row for each callee of `call` that has `least`, with its own below it. Returns their
 * number, which is all that it does if no list is open. */
static size_t add_callees(sheet *out, uint32_t call, size_t depth, uint64_t least)
{
    const stack_tree *tree = out->calls;
    const named_call *calls = tree->calls.items;
    SCOPED ranking large = {0};
    for (uint32_t id = calls[call].first_child; id != 0; id = calls[id].next_sibling)
        if (tree->sums[id] >= least)
            ranking_offer(&large, id, tree->sums[id]);
    ranking_finish(&large);
    size_t rows = large.count;
    FOR_EACH (const ranked, callee, large) {
        uint32_t named = (uint32_t)callee->index, last = pass_through(tree, named, least, &named);
        size_t namesakes = 0; /* told apart by the callee that leads to each */
        FOR_EACH (const ranked, sibling, large) {
            uint32_t other = (uint32_t)sibling->index;
            pass_through(tree, other, least, &other);
            namesakes += named != callee->index && calls[other].name == calls[named].name;
        }
        SCOPED char *name =
            text_format(namesakes > 1 ? "%s < %s" : "%s", tree->names.items[calls[named].name].text,
                        tree->names.items[calls[callee->index].name].text);
        add_call(out, name, depth, tree->sums[named],
                 tree->sums[named] - sum_callees(tree, last, least));
        rows += add_callees(out, last, depth + 1, least);
    }
    return rows;
}

/* The calls as a tree, in as much detail as the rows allow. The rests sum to the whole. */
size_t section_callers(sheet *out)
{
    static const list_form CALLERS = {.cut = CUT_NEVER,
                                      COLUMNS({"CALLERS", ""}, {"total", "total"},
                                              {"share", "share"}, {"not below", "rest"},
                                              {"function, from the top down", "name"})};
    if (out->calls == NULL)
        return 0;
    size_t most = out->detailed ? sheet_top(out->whole, DEFAULT_GROUPS) : out->most_rows;
    uint64_t total = out->calls->sums[0], least = total / FINEST_PARTS + 1;
    const named_call *calls = out->calls->calls.items;
    uint32_t named = 0, top = pass_through(out->calls, 0, least, &named);
    top = sum_callees(out->calls, top, least) > 0 ? top : 0;
    /* What all stacks share gets no row, unless a library's row would then lack the user's code. */
    for (uint32_t id = calls[top].first_child; id != 0; id = calls[id].next_sibling)
        top = calls[named].own && !calls[id].own && out->calls->sums[id] >= least ? 0 : top;
    while (add_callees(out, top, 0, least) >= most && least < UINT64_MAX)
        least = number_plus(least, least / 16 + 1);
    uint64_t rest = total - sum_callees(out->calls, top, least);
    list_begin(out, &CALLERS);
    if (add_callees(out, top, 0, least) > 0 && rest > 0)
        add_call(out, "other calls", 0, rest, rest);
    size_t shown = list_end(out, 0);
    write_modules(out);
    return shown;
}
