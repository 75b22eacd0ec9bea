/* The sections that list sites. */
#include <ctype.h>
#include <math.h>

#include "analyzer/sections/sections.h"

/* Of a `via` that is a module and an offset, only the module helps the reader, and only if it is
 * not the site's own. */
static void add_via(sheet *out, const char *via, const site *from)
{
    const char *offset = strstr(via, "+0x"), *own_module = text_base_name(from->module);
    size_t length = offset != NULL ? (size_t)(offset - via) : 0;
    bool is_own = strlen(own_module) == length && strncmp(own_module, via, length) == 0;
    if (offset == NULL)
        cell_name(out, "via", via, "", "");
    else
        cell_text(out, "via", "%.*s", is_own ? 0 : (int)length, via);
}

void section_site_fields(sheet *out, const site *one)
{
    const uint64_t *peaks_without = out->whole->peak_without_bytes;
    row_figure(out, "id", AS_SITE, one->id);
    row_place(out, one->function, one->file, one->line);
    row_text(out, "module", one->module);
    row_text(out, "caller", one->caller);
    row_text(out, "via", one->via);
    section_cost_fields(out, one->costs);
    section_margin_fields(out, one->costs);
    if (peaks_without != NULL) {
        row_figure(out, "peak_without_bytes", AS_HEAP_BYTES, peaks_without[one->id - 1]);
        cell_figure(out, "saving", AS_HEAP_BYTES, report_saving(out->whole, one->id - 1));
    }
    if (!sheet_is_json(out)) {
        cell_site(out, "place", one);
        add_via(out, one->via, one);
    }
}

void section_finding_fields(sheet *out, const site_list *sites, const site_finding *row,
                            const char *bytes_key)
{
    const site *where = &sites->items[row->site - 1];
    row_figure(out, "site", AS_SITE, row->site);
    row_place(out, where->function, where->file, where->line);
    row_figure(out, bytes_key, AS_BYTES, row->bytes);
    row_figure(out, "blocks", AS_COUNT, row->blocks);
    if (profile_snapshot(out->whole->profile) == NULL)
        cell_site(out, "place", where);
    else
        cell_text(out, "site", "%s", "");
}

site_list section_sites_described_by(const report *whole, metric which)
{
    const figures *sums = &whole->profile->figures;
    size_t count = whole->sites.count;
    site_list sites = {memory_copy(whole->sites.items, count, sizeof(site)), count, count};
    if (which != whole->metric)
        site_index_describe(whole->index, sums->origins.items, sums->origins.count, which, &sites);
    return sites;
}

/* Drops the sites under a thousandth of the total, unless --top or --show asked for rows. */
static void drop_trifles(const sheet *out, ranking *best, uint64_t total)
{
    while (!out->whole->options->has_top && !out->detailed && best->count > 1 &&
           best->items[best->count - 1].score < total / 1000)
        best->count--;
}

size_t section_ranking(sheet *out, const char *heading, metric which, bool summing)
{
    const report *whole = out->whole;
    const metric_facts *facts = metric_describe(which);
    uint64_t total = metric_among(which, whole->profile->figures.totals), rest = total;
    uint32_t chosen = out->html != NULL ? whole->options->site : 0; /* listed wherever it ranks */
    SCOPED ranking best = report_rank_sites(whole, which, chosen != 0 ? SIZE_MAX : out->most_rows);
    drop_trifles(out, &best, total);
    SCOPED site_list sites = section_sites_described_by(whole, which);

    quantity key = section_metric_key(which);
    list_form form = {NULL, facts->title, .cut = CUT_NEVER,
                      COLUMNS({heading, "id"}, {facts->unit, key.text}, {"share", "share"},
                              {facts->companion_unit, "companion"}, {"site", "place"},
                              {"via", "via"})};
    size_t others = best.offered;
    list_begin(out, &form);
    for (size_t i = 0; i < best.count; i++) {
        const site *one = &sites.items[best.items[i].index];
        if ((i >= out->most_rows && one->id != chosen) || !list_row(out))
            continue;
        section_site_fields(out, one);
        cell_share(out, "share", best.items[i].score, total);
        cell_figure(out, "companion", spell_type(facts->kind, facts->companion_is_bytes),
                    metric_companion(which, &one->costs[facts->kind]));
        rest = number_less(rest, best.items[i].score);
        others--;
    }
    if (others > 0 && summing) {
        list_aside(out);
        cell_figure(out, key.text, spell_type(facts->kind, facts->is_bytes), rest);
        cell_share(out, "share", rest, total);
        cell_text(out, "place", "%s other site%s", format_count(others).text, spell_plural(others));
    }
    return list_end(out, best.offered);
}

/* The metric's title in capitals. A time in the title, such as "1.5 ms", keeps its case. */
static quantity heading_of(const report *whole, metric which)
{
    quantity title = report_metric_title(whole, which);
    for (char *letter = title.text; *letter != '\0' && !isdigit(*letter); letter++)
        *letter = (char)toupper(*letter);
    return title;
}

static const char *why_nothing(const run_facts *run, origin_kind kind)
{
    return kind == ORIGIN_MAPPING && !run->mappings ? ": record with HEAPPROF_MMAP=1"
           : kind == ORIGIN_COPY && !run->copies    ? ": recorded with HEAPPROF_COPIES=0"
           : run->recorded_ns == 0                  ? ": recording was stopped throughout"
                                                    : "";
}

/* JSON's list of all sites, and the text of --what-if. */
static size_t list_sites(sheet *out)
{
    static const list_form SITES = {"sites",
                                    COLUMNS({"  #", "id"}, {"saving", "saving"}, {"share", "share"},
                                            {"new peak", "peak_without_bytes"},
                                            {"held at peak", "peak_bytes"}, {"site", "place"})};
    const report *whole = out->whole;
    SCOPED ranking best = ARRAY_RANK(
        whole->sites, out->most_rows, sheet_is_json(out) || item->costs[ORIGIN_HEAP].peak_bytes > 0,
        whole->peak_without_bytes != NULL ? report_saving(whole, place)
                                          : metric_among(whole->metric, item->costs));

    bool moves = false;
    sheet_title(out, "WHAT IF A SITE HAD ALLOCATED NOTHING", "%s", "");
    list_begin(out, &SITES);
    for (size_t i = 0; i < best.count && list_row(out); i++) {
        const site *one = &whole->sites.items[best.items[i].index];
        uint64_t held_bytes = one->costs[ORIGIN_HEAP].peak_bytes;
        section_site_fields(out, one);
        cell_share(out, "share", best.items[i].score,
                   whole->profile->figures.totals[ORIGIN_HEAP].peak_bytes);
        moves |= best.items[i].score < held_bytes - held_bytes / 20;
    }
    size_t shown = list_end(out, best.offered);
    if (moves)
        sheet_line(
            out, "A saving is less than what the site held when the peak moves to another moment.");
    return shown;
}

size_t section_sites(sheet *out)
{
    const report *whole = out->whole;
    if (whole->base != NULL || (out->text != NULL && profile_snapshot(whole->profile) != NULL))
        return 0;
    if (sheet_is_json(out) || whole->peak_without_bytes != NULL)
        return list_sites(out);
    sheet_title(out, heading_of(whole, whole->metric).text, "%s", "");
    size_t shown = section_ranking(out, "  #", whole->metric, true);
    if (shown == 0)
        sheet_line(out, "  nothing%s",
                   why_nothing(&whole->profile->run, metric_describe(whole->metric)->kind));
    return shown;
}

size_t section_live(sheet *out)
{
    const report *whole = out->whole;
    /* When nearly all of the peak is still live, as in a killed server, this would repeat the list
     * of the peak. */
    const cost *heap = &whole->profile->figures.totals[ORIGIN_HEAP];
    bool like_peak = whole->metric == METRIC_PEAK && heap->live_bytes <= heap->peak_bytes &&
                     heap->live_bytes >= heap->peak_bytes - heap->peak_bytes / 20;
    if ((whole->metric == METRIC_LIVE || like_peak || whole->profile->figures.has_leaks) &&
        !out->detailed)
        return 0;
    return section_ranking(out, heading_of(whole, METRIC_LIVE).text, METRIC_LIVE, out->detailed);
}

size_t section_copies(sheet *out)
{
    if (out->whole->metric == METRIC_COPIED && !out->detailed)
        return 0;
    size_t shown = section_ranking(out, "COPIES", METRIC_COPIED, out->detailed);
    if (shown == 0 && out->html != NULL)
        sheet_line(out, "No copies%s.", why_nothing(&out->whole->profile->run, ORIGIN_COPY));
    return shown;
}

/* A site is hot by its share of the calls or of the bytes, whichever is higher. */
size_t section_hot_sites(sheet *out)
{
    static const list_form HOT = {COLUMNS({"HOT SITES", "id"}, {"calls", "allocations"},
                                          {"bytes", "allocated_bytes"}, {"temporary", "share"},
                                          {"site", "place"}, {"via", "via"})};
    static const uint64_t WHOLE_SCORE = UINT64_C(1) << 50;
    const report *whole = out->whole;
    const cost *total = &whole->profile->figures.totals[ORIGIN_HEAP];
    SCOPED ranking best = {.limit = out->most_rows};
    for (size_t i = 0; i < whole->sites.count; i++) {
        const cost *heap = &whole->sites.items[i].costs[ORIGIN_HEAP];
        double of_calls = (double)heap->calls / ((double)total->calls + 1);
        double of_bytes = (double)heap->bytes / ((double)total->bytes + 1);
        if (heap->calls > 0)
            ranking_offer(&best, i, spell_round((double)WHOLE_SCORE * fmax(of_calls, of_bytes)));
    }
    ranking_finish(&best);
    drop_trifles(out, &best, WHOLE_SCORE);

    list_begin(out, &HOT);
    for (size_t i = 0; i < best.count && list_row(out); i++) {
        const site *one = &whole->sites.items[best.items[i].index];
        section_site_fields(out, one);
        cell_share(out, "share", one->costs[ORIGIN_HEAP].temporary, one->costs[ORIGIN_HEAP].calls);
    }
    return list_end(out, best.offered);
}

size_t section_growth(sheet *out)
{
    static const list_form GROWING = {"growing", "Growing steadily",
                                      COLUMNS({"GROWING", "site"}, {"rate", "bytes_per_second"},
                                              {"grew by", "grown_bytes"}, {"from", "from_ns"},
                                              {"until", "to_ns"}, {"held now", "still_held_bytes"},
                                              {"site", "place"}, {"via", "via"})};
    const growth_list *growing = &out->whole->growing;
    list_begin(out, &GROWING);
    for (size_t i = 0; i < growing->count && list_row(out); i++) {
        const growth *one = &growing->items[i];
        row_place(out, one->function, one->file, one->line);
        row_text(out, "caller", one->caller);
        row_text(out, "via", one->via);
        row_figure(out, "site", AS_SITE, one->site);
        row_figure(out, "bytes_per_second", AS_HEAP_BYTES, one->bytes_per_second);
        row_figure(out, "grown_bytes", AS_HEAP_BYTES, one->grown_bytes);
        row_figure(out, "still_held_bytes", AS_HEAP_BYTES, one->still_held_bytes);
        row_figure(out, "from_ns", AS_TIME, one->from_ns);
        row_figure(out, "to_ns", AS_TIME, one->to_ns);
        cell_spelt(out, "bytes_per_second", (double)one->bytes_per_second, "%s/s",
                   spell_bytes(out->whole, one->bytes_per_second).text);
        cell_place(out, "place", one->function, one->file, one->line, one->caller);
        add_via(out, one->via, report_site(out->whole, one->site));
    }
    size_t shown = list_end(out, growing->count);
    if (shown == 0 && growing->judged)
        sheet_line(out, "Nothing grows steadily.");
    else if (shown == 0 && out->detailed)
        sheet_line(out, "The run is too short to tell what grows: that takes a few seconds.");
    return shown;
}
