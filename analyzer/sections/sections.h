/* The sections of the report. Each is built once, on a sheet, whatever the format. CONTRIBUTING.md
 * says how to add one. */
#pragma once

#include "analyzer/query/site_detail.h"
#include "analyzer/render/sheet.h"

/* In the order of the text report:
 *
 *   SECTION(builder, name, rows, worth, place in JSON, tab)
 *
 * `name` is for --show, and NULL for a section that is always there. `rows` is how many it has by
 * default, and `worth` weighs one of them against those of other sections when the screen is full.
 * A place of 0 leaves the section out of JSON, and a tab of NULL off the HTML page. The tab "" is
 * the page's header. */
#define SECTION_TABLE(SECTION)                                                                     \
    SECTION(section_heading, NULL, 5, 30, 1, "")                                                   \
    SECTION(section_totals, NULL, 1, 0, 2, "")                                                     \
    SECTION(section_diff, NULL, 0, 0, 3, "Comparison")                                             \
    SECTION(section_groups, NULL, 0, 0, 6, NULL)                                                   \
    SECTION(section_failures, "failures", 3, 20, 19, "Sites")                                      \
    SECTION(section_plot, "plot", 3, 5, 0, NULL)                                                   \
    SECTION(section_leaks, "leaks", 5, 16, 0, NULL)                                                \
    SECTION(section_holders, "holders", 5, 15, 0, NULL)                                            \
    SECTION(section_grown_holders, "holders", 3, 10, 0, NULL)                                      \
    SECTION(section_types, "types", 0, 0, 0, NULL)                                                 \
    SECTION(section_resident, "resident", 3, 12, 0, NULL)                                          \
    SECTION(section_inspections, "inspections", 5, 1, 18, "Leaks and holders")                     \
    SECTION(section_sites, "sites", 10, 14, 5, NULL)                                               \
    SECTION(section_callers, "callers", 12, 30, 0, NULL)                                           \
    SECTION(section_growth, "growth", 5, 9, 16, "Sites")                                           \
    SECTION(section_hot_sites, "hot", 10, 7, 0, NULL)                                              \
    SECTION(section_live, "live", 3, 2, 0, NULL)                                                   \
    SECTION(section_waste, "waste", 3, 4, 17, "Sites")                                             \
    SECTION(section_spans, "spans", 10, 12, 9, "Spans")                                            \
    SECTION(section_throughput, "spans", 3, 2, 0, "Spans")                                         \
    SECTION(section_worst_calls, "spans", 3, 2, 0, NULL)                                           \
    SECTION(section_copies, "copies", 3, 3, 0, "Copies")                                           \
    SECTION(section_progress, "progress", 3, 4, 10, "Spans")                                       \
    SECTION(section_counts, "counts", 5, 4, 11, "Spans")                                           \
    SECTION(section_marks, "marks", 3, 1, 15, "Spans")                                             \
    SECTION(section_pools, "pools", 5, 4, 12, "Sites")                                             \
    SECTION(section_mappings, "mappings", 5, 4, 13, "Sites")                                       \
    SECTION(section_processes, "processes", 5, 4, 7, "Processes")                                  \
    SECTION(section_threads, "threads", 5, 1, 8, "Processes")                                      \
    SECTION(section_limits, NULL, 0, 0, 4, "Budgets")                                              \
    SECTION(section_budgets, NULL, 10, 4, 14, "Budgets")                                           \
    SECTION(section_footer, NULL, 1, 0, 0, "Sites")

/* Writes one section, or nothing if it has nothing to say. Returns the rows that it listed. */
typedef size_t section_builder(sheet *out);

#define SECTION_DECLARE(builder, ...) section_builder builder;
SECTION_TABLE(SECTION_DECLARE)

typedef struct {
    section_builder *build;
    const char *name;
    size_t rows;
    unsigned worth, json_place;
    const char *tab;
} section;

#define SECTION_ROW(...) {__VA_ARGS__},
static const section SECTIONS[] = {SECTION_TABLE(SECTION_ROW)};
enum { SECTION_COUNT = COUNT_OF(SECTIONS) };

/* The report of --site. */
void section_site(sheet *out, const site_detail *detail);

/* ---- What the sections share with each other, with the page and with the live view */

/* The keys of a site's, a stack's or the run's costs, and those of one kind of origin alone. */
void section_cost_fields(sheet *out, const cost costs[ORIGIN_KINDS]);
void section_kind_fields(sheet *out, origin_kind kind, const cost *spent);
void section_margin_fields(sheet *out, const cost costs[ORIGIN_KINDS]); /* if it is sampled */

/* The same for the totals of `side`, which is the report or its base, and for a row of a diff. What
 * that run did not measure is null. */
void section_total_fields(sheet *out, const char *key, const report *side);
void section_side_fields(sheet *out, const report *side, const cost costs[ORIGIN_KINDS],
                         bool always_leaks);

#define NOT_MEASURED "not measured"

/* Where a metric is among those keys: "mappings.peak_bytes". */
quantity section_metric_key(metric which);

/* With the cells "place" and "via". */
void section_site_fields(sheet *out, const site *one);
void section_span_fields(sheet *out, const span_figures *spent, bool knows_copies);

/* The sites by one metric. With `summing`, a last row for the rest makes up the total. */
size_t section_ranking(sheet *out, const char *heading, metric which, bool summing);

/* A copy of the sites, with the callers behind one metric: the caller that leaks need not be the
 * one that holds the peak. The caller frees it. */
site_list section_sites_described_by(const report *whole, metric which);

/* Whether the leading sites have less than half of the metric, so that callers say more. */
bool section_sites_explain_little(const report *whole);

/* The cells "before", "after", "change" and "rise". A figure that was not measured is NULL. */
void section_comparison_cells(sheet *out, figure_type type, const uint64_t *before,
                              const uint64_t *after);

/* The line of the totals on leaks, and what the inspections could not know. */
void section_leak_total(sheet *out);

static inline size_t section_count_chosen(const profile *whole)
{
    return ARRAY_SUM(whole->inspections, item->is_chosen);
}

/* Whether no inspection is chosen. A section that was asked for by name then says so. */
static inline bool section_lacks_inspection(sheet *out, const char *what)
{
    bool lacks = section_count_chosen(out->whole->profile) == 0;
    if (lacks && out->detailed)
        sheet_line(out, "No inspection tells of %s: record with heapprof --inspect.", what);
    return lacks;
}

/* `sites` may be a copy of the report's, with other callers. */
void section_finding_fields(sheet *out, const site_list *sites, const site_finding *row,
                            const char *bytes_key);

/* Of one inspection, or of all the chosen ones if `only` is NULL. */
size_t section_list_holders(sheet *out, const inspection *only, bool grown);

/* The types of one inspection, and the waste inside its blocks. The second adds the rows of that
 * waste to the open list, for `only` as above, and returns how many there are to add. */
void section_list_block_use(sheet *out, const inspection *found);
size_t section_add_inner_waste(sheet *out, const inspection *only);

/* Whether the run has not recorded every block; and whether no walk of the heap made up for it. */
bool section_lacks_records(const sheet *out);
bool section_lacks_blocks(const sheet *out, const inspection *found);

/* Says if inspections left blocks out, and, in a section that was asked for by name, types. */
void section_note_limits(sheet *out, const inspection *only);

/* A type's name, which text shortens. NULL is an unknown type. */
void section_type_field(sheet *out, const char *key, const char *type);

/* The paths from the roots to one site's blocks, or with 0 to those of all sites. */
void section_list_paths(sheet *out, const inspection *only, uint32_t site_id);

/* The plot, that many lines above its axis. Returns the lines written. */
size_t section_plot_of_height(sheet *out, size_t height);

/* The command that repeats this report with further options. */
void section_next(sheet *out, const char *options);

/* The filters as options, each after a space. */
void section_write_filters(FILE *out, const filter_options *filter);

/* The first process, or the last program that it became by exec. */
const process *section_first_program(const run_catalog *catalog);

/* Its command, without the program's folder if that would make it wider than `width`. */
const char *section_command(const process *one, size_t width);

/* What each suppression accepted in one inspection, or in all the chosen ones if `only` is NULL.
 * Returns the number of rows. With none, JSON has no such key. */
size_t section_list_suppressed(sheet *out, const inspection *only, bool follows_rows);
