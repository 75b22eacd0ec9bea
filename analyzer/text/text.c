/* Puts the text report together, and keeps the default one to a screen. */
#include "analyzer/text/text.h"

#include "analyzer/sections/sections.h"

enum { SCREEN_LINES = 70 };

const char *text_section_name(size_t index)
{
    for (size_t i = 1; i < SECTION_COUNT; i++) {
        const char *name = SECTIONS[i].name, *previous = SECTIONS[i - 1].name;
        if (name != NULL && (previous == NULL || strcmp(name, previous) != 0) && index-- == 0)
            return name;
    }
    return NULL;
}

typedef struct {
    char *text; /* NULL for a section that is not wanted */
    size_t rows, lines;
} draft;

static void write_draft(sheet settings, section_builder *build, size_t rows, draft *out)
{
    text_builder text;
    settings.text = text_begin(&text);
    settings.most_rows = rows;
    free(out->text);
    out->rows = build(&settings);
    out->text = text_finish(&text);
    out->lines = text.length > 0; /* the blank one before it */
    for (const char *end = out->text; (end = strchr(end, '\n')) != NULL; end++)
        out->lines++;
}

/* The section whose last row is worth least. A first row goes only with its whole section, and so
 * after all other rows. Returns SECTION_COUNT when nothing more can go. */
static size_t choose_cut(const draft *drafts)
{
    size_t cheapest = SECTION_COUNT;
    double lowest = 0;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        if (drafts[i].rows == 0 || (drafts[i].rows == 1 && SECTIONS[i].name == NULL))
            continue;
        double worth = drafts[i].rows > 1 ? (double)SECTIONS[i].worth / (double)drafts[i].rows
                                          : 3.0 * SECTIONS[i].worth;
        if (cheapest == SECTION_COUNT || worth <= lowest) {
            cheapest = i;
            lowest = worth;
        }
    }
    return cheapest;
}

/* Returns whether any section had to go altogether. */
static bool fit_screen(const sheet *settings, draft *drafts)
{
    bool dropped = false;
    for (;;) {
        size_t lines = dropped, cut = choose_cut(drafts);
        for (size_t i = 0; i < SECTION_COUNT; i++)
            lines += drafts[i].lines;
        if (lines - 1 <= SCREEN_LINES || cut == SECTION_COUNT)
            return dropped;
        if (drafts[cut].rows > 1) {
            write_draft(*settings, SECTIONS[cut].build, drafts[cut].rows - 1, &drafts[cut]);
        } else {
            drafts[cut].rows = drafts[cut].lines = 0;
            dropped = true;
        }
    }
}

static bool breaks_leak_budget(const report *whole)
{
    return ARRAY_FIND(whole->verdicts,
                      item->kind == LIMIT_LEAKED && item->status == VERDICT_BROKEN);
}

static bool is_wanted(const report_options *options, const section *part)
{
    if (part->name == NULL || options->sections.count > 0)
        return part->name == NULL || ARRAY_FIND(options->sections, strcmp(*item, part->name) == 0);
    /* With budgets, --what-if or --at, the report answers that and leaves out the rest. */
    if (options->budgets != NULL)
        return false;
    return strcmp(part->name, "sites") == 0 || !(options->what_if || options->at != NULL) ||
           strcmp(part->name, "plot") == 0 || strcmp(part->name, "callers") == 0;
}

static void write_sections(sheet settings)
{
    const report *whole = settings.whole;
    draft drafts[SECTION_COUNT] = {0};
    settings.detailed = whole->options->sections.count > 0;
    bool fitting = !whole->options->has_top && !settings.detailed;
    SCOPED_BY(stack_tree_free) stack_tree calls = {0}; /* it takes a pass over every stack */
    if (is_wanted(whole->options, &(section){.name = "callers"}) &&
        (settings.detailed || section_sites_explain_little(whole))) {
        calls = stack_tree_build(whole, BY_FUNCTION, whole->metric, 0);
        stack_tree_sum(&calls, offsetof(stack_amount, value));
        settings.calls = &calls;
    }
    for (size_t i = 0; i < SECTION_COUNT; i++)
        if (is_wanted(whole->options, &SECTIONS[i]) ||
            (SECTIONS[i].build == section_leaks && breaks_leak_budget(whole)))
            write_draft(settings, SECTIONS[i].build,
                        fitting ? SECTIONS[i].rows : settings.most_rows, &drafts[i]);
    bool dropped = fitting && fit_screen(&settings, drafts);

    for (size_t i = 0; i < SECTION_COUNT; i++) {
        if (drafts[i].lines > 0 && i > 0)
            sheet_gap(&settings);
        if (dropped && i + 1 == SECTION_COUNT)
            sheet_line(&settings,
                       "Some sections did not fit on a screen: --top 10 shows them all.");
        if (drafts[i].lines > 0)
            fputs(drafts[i].text, settings.text);
        free(drafts[i].text);
    }
}

/* Writes a section after a blank line, unless it is empty. */
static void write_if_any(sheet settings, section_builder *build, size_t rows)
{
    SCOPED draft part = {0};
    write_draft(settings, build, rows, &part);
    if (part.lines > 0)
        fprintf(settings.text, "\n%s", part.text);
}

static void write_limits(sheet settings)
{
    const report *whole = settings.whole;
    if (breaks_leak_budget(whole) && section_leaks(&settings) > 0)
        sheet_gap(&settings);
    if (section_limits(&settings) > 0 && whole->verdicts.count > 0)
        sheet_gap(&settings);
    section_budgets(&settings);
}

void render_text_verdicts(FILE *out, const report *whole)
{
    write_limits(sheet_of_text(out, whole));
}

bool text_write_report(sheet settings, error *failure)
{
    const report *whole = settings.whole;
    bool is_of_groups = whole->base != NULL || whole->options->by != BY_NOTHING;
    if (whole->options->site == 0 && !is_of_groups) {
        write_sections(settings);
        return true;
    }
    SCOPED_BY(site_detail_free) site_detail detail = {0};
    if (!is_of_groups && !site_detail_find(whole, whole->options->site, true, &detail, failure))
        return false;
    section_heading(&settings);
    if (is_of_groups) {
        write_if_any(settings, whole->base != NULL ? section_diff : section_totals,
                     settings.most_rows);
        write_if_any(settings, section_groups, settings.most_rows);
    } else {
        section_site(&settings, &detail);
    }
    if (whole->increases.count > 0 || whole->verdicts.count > 0)
        sheet_gap(&settings);
    write_limits(settings);
    return true;
}

bool render_text(FILE *out, const report *whole, error *failure)
{
    return text_write_report(sheet_of_text(out, whole), failure);
}

void render_summary(FILE *out, profile *loaded, const char *path)
{
    enum { MANY_ROWS = 5, FEW_ROWS = 3 };
    report_options options = {.paths = {&path, 1, 1}};
    report *whole = report_from_profile(loaded, &options);

    /* stderr has no buffer, and other processes may be writing to it. */
    sheet settings = sheet_of_text(out, whole);
    SCOPED text_builder summary;
    settings.text = text_begin(&summary);
    settings.most_rows = MANY_ROWS;
    section_heading(&settings);
    write_if_any(settings, section_totals, MANY_ROWS);
    write_if_any(settings, section_failures, FEW_ROWS);
    if (profile_snapshot(loaded) != NULL) {
        write_if_any(settings, section_resident, FEW_ROWS);
        write_if_any(settings, section_holders, MANY_ROWS);
        write_if_any(settings, section_leaks, FEW_ROWS);
        write_if_any(settings, section_waste, FEW_ROWS);
    } else {
        write_if_any(settings, section_leaks, MANY_ROWS);
        write_if_any(settings, section_holders, MANY_ROWS);
        write_if_any(settings, section_grown_holders, FEW_ROWS);
        write_if_any(settings, section_resident, FEW_ROWS);
    }
    if (loaded->figures.totals[ORIGIN_HEAP].peak_bytes > 0)
        write_if_any(settings, section_sites, MANY_ROWS);
    if (whole->growing.count > 0)
        write_if_any(settings, section_growth, FEW_ROWS);
    sheet_gap(&settings);
    section_next(&settings, "");
    fputs(text_finish(&summary), out);
    report_destroy(whole);
}
