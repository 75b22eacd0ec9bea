/* The HTML report. Its data is one JSON object, in which every list is bounded. The object has the
 * JSON report's keys and rows, their layout under "parts", and what only the page draws: the
 * timeline, the flame graphs, and each site's stacks and source. The scripts are in page/. */
#pragma once

#include "analyzer/query/heap_course.h"
#include "analyzer/render/renderer.h"
#include "analyzer/sections/sections.h"

renderer render_html, render_svg;

/* The files of page/, which scripts/embed turns into strings. */
extern const char HTML_PAGE[], HTML_STYLE[], HTML_SCRIPT[], SVG_STYLE[], SVG_SCRIPT[];

/* Whether the page offers a metric in its menus. */
static inline bool html_offers(const report *whole, metric which)
{
    return which == whole->metric || which == METRIC_PEAK ||
           metric_among(which, whole->profile->figures.totals) > 0 ||
           (whole->base != NULL && report_measures(whole, which) &&
            metric_among(which, whole->base->profile->figures.totals) > 0);
}

/* Each adds keys to the open object. The sites come last, as the others add to `named_sites`. The
 * timeline fills `course`, which the caller frees. */
bool html_timeline_fields(sheet *out, heap_course *course, error *failure);
void html_flame_fields(sheet *out);
void html_site_fields(sheet *out, const heap_course *course);

/* The key "tracks": what a site or a stack held at each moment. */
void html_write_tracks(json_writer *json, const heap_course *course, const site_course *one);
