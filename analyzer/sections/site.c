/* What is shown with whole stacks: the report of --site, and the allocations that failed. */

#include "analyzer/query/excerpt.h"
#include "analyzer/sections/sections.h"

enum { DEFAULT_STACKS = 3, DEFAULT_FRAMES = 12, BAR_COLUMNS = 30 };

static void write_identity(sheet *out, const site *one)
{
    char lead[32];
    sheet_gap(out);
    snprintf(lead, sizeof lead, "Site %u: ", one->id);
    if (one->file[0] != '\0')
        sheet_note(out, lead, "%s  %s:%u", one->function, one->file, one->line);
    else
        sheet_note(out, lead, "%s%s%s", one->function, one->module[0] != '\0' ? "  in " : "",
                   one->module);

    SCOPED_BY(excerpt_free) excerpt source = excerpt_read(one->file, one->line, 3);
    if (source.lines.count > 0)
        sheet_gap(out);
    for (uint32_t i = 0; i < source.lines.count; i++) {
        uint32_t number = source.first_line + i;
        int used = snprintf(lead, sizeof lead, "%c %5u%s", number == one->line ? '>' : ' ', number,
                            source.lines.items[i][0] != '\0' ? "  " : "");
        SCOPED char *code = grid_fit(source.lines.items[i], out->width - (size_t)used, false);
        sheet_line(out, "%s%s", lead, code);
    }
}

static void add_cost(sheet *out, const char *label, figure_type type, uint64_t value)
{
    list_aside(out);
    cell_text(out, "label", "%s", label);
    cell_figure(out, "value", type, value);
}

static void list_costs(sheet *out, const site *one)
{
    static const list_form COSTS = {
        COLUMNS({"COST", "label"}, {"", "value"}, {"of the run", "share"}, {"", "companion"})};
    static const metric SHOWN[] = {METRIC_PEAK,   METRIC_ALLOCATED, METRIC_TEMPORARY, METRIC_LIVE,
                                   METRIC_COPIED, METRIC_MAPPED,    METRIC_POOLED,    METRIC_COUNT};
    const report *whole = out->whole;
    sheet_gap(out);
    list_begin(out, &COSTS);
    for (size_t i = 0; i < COUNT_OF(SHOWN); i++) {
        const metric_facts *facts = metric_describe(SHOWN[i]);
        uint64_t value = metric_among(SHOWN[i], one->costs);
        uint64_t companion = metric_companion(SHOWN[i], &one->costs[facts->kind]);
        if (value == 0 && (companion == 0 || SHOWN[i] == METRIC_TEMPORARY))
            continue;
        add_cost(out, report_metric_title(whole, SHOWN[i]).text,
                 spell_type(facts->kind, facts->is_bytes), value);
        cell_share(out, "share", value, metric_among(SHOWN[i], whole->profile->figures.totals));
        if (SHOWN[i] != METRIC_TEMPORARY)
            cell_text(out, "companion", "in %s %.*s",
                      spell_figure(whole, spell_type(facts->kind, false), companion).text,
                      (int)strlen(facts->companion_unit) - (companion == 1), facts->companion_unit);
    }
    const cost *heap = &one->costs[ORIGIN_HEAP];
    if (heap->outgrown_blocks > 0) {
        add_cost(out, "Replaced by larger blocks", AS_HEAP_BYTES, heap->outgrown_bytes);
        cell_text(out, "companion", "in %s block%s", spell_calls(whole, heap->outgrown_blocks).text,
                  spell_plural(heap->outgrown_blocks));
    }
    if (whole->peak_without_bytes != NULL)
        add_cost(out, "The peak without it", AS_HEAP_BYTES, whole->peak_without_bytes[one->id - 1]);
    list_end(out, 0);
}

static void add_bar(sheet *out, uint64_t part, uint64_t whole)
{
    char bar[BAR_COLUMNS * sizeof "\u2587"] = "", *end = bar;
    uint64_t length = spell_round(BAR_COLUMNS * (double)part / (double)number_max(whole, part));
    for (uint64_t i = 0; i < length; i++)
        end = stpcpy(end, out->unicode ? "\u2587" : "#");
    cell_text(out, "bar", "%s", bar);
}

static void list_histograms(sheet *out, const site_detail *detail)
{
    static const list_form SIZES = {"sizes", .cut = CUT_NEVER,
                                    COLUMNS({"SIZES", "range"}, {"calls", "allocations"},
                                            {"bytes", "allocated_bytes"}, {"", "bar"})};
    static const list_form LIFETIMES = {
        "lifetimes", .cut = CUT_NEVER,
        COLUMNS({"LIFETIMES", "range"}, {"blocks", "blocks"}, {"", "bar"})};
    static const char *const RANGES[LIFETIME_CLASSES + 1] = {
        "under 1 ms",  "1 to 10 ms",     "10 to 100 ms", "0.1 to 1 s", "1 to 10 s",
        "10 to 100 s", "100 to 1,000 s", "longer",       "not freed"};
    origin_kind kind = metric_describe(detail->metric)->kind;
    uint64_t calls = 0;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        calls += detail->sizes[i].calls;
    if (calls == 0 && out->text != NULL)
        return;

    sheet_gap(out);
    list_begin(out, &SIZES);
    for (const size_class *size = detail->sizes; size < detail->sizes + SIZE_CLASSES; size++) {
        if (size->calls == 0 || !list_row(out))
            continue;
        bool is_range = size->smallest_bytes != size->largest_bytes;
        row_figure(out, "min_bytes", AS_BYTES, size->smallest_bytes);
        row_figure(out, "max_bytes", AS_BYTES, size->largest_bytes);
        row_figure(out, "allocations", spell_type(kind, false), size->calls);
        row_figure(out, "allocated_bytes", spell_type(kind, true), size->bytes);
        cell_text(out, "range", "%s%s%s", format_bytes(size->smallest_bytes).text,
                  is_range ? " to " : "", is_range ? format_bytes(size->largest_bytes).text : "");
        add_bar(out, size->calls, calls);
    }
    list_end(out, 0);

    sheet_gap(out);
    list_begin(out, &LIFETIMES);
    for (size_t i = 0; i <= LIFETIME_CLASSES; i++) {
        uint64_t blocks = i < LIFETIME_CLASSES ? detail->lifetimes[i] : detail->unfreed_blocks;
        if (blocks == 0)
            continue;
        if (i < LIFETIME_CLASSES)
            list_row(out);
        else
            list_aside(out);
        row_figure(out, "from_ns", AS_TIME, i > 0 ? lifetime_bound_ns(i - 1) : 0);
        row_figure(out, "blocks", spell_type(kind, false), blocks);
        cell_text(out, "range", "%s", RANGES[i]);
        add_bar(out, blocks, calls);
    }
    list_end(out, 0);
}

static void list_spans(sheet *out, const site_detail *detail)
{
    origin_kind kind = metric_describe(detail->metric)->kind;
    bool is_count = kind == ORIGIN_COUNT;
    list_form form = {COLUMNS({"SPANS", ""}, {is_count ? "events" : "calls", "calls"},
                              {is_count ? "total" : "bytes", "bytes"}, {"span", "span"})};
    if (detail->spans.count == 0 || (detail->spans.count == 1 && detail->spans.items->span == 0))
        return;
    sheet_gap(out);
    list_begin(out, &form);
    for (size_t i = 0; i < detail->spans.count && list_row(out); i++) {
        const cost_group *one = &detail->spans.items[i];
        row_figure(out, "calls", spell_type(kind, false), one->spent.calls);
        row_figure(out, "bytes", spell_type(kind, !is_count), one->spent.bytes);
        row_span(out, "span", &out->whole->profile->catalog, one->span);
        if (one->span == 0)
            cell_text(out, "span", "(none)");
    }
    list_end(out, detail->spans.count);
}

static bool same_place(const stack_frame *a, const stack_frame *b)
{
    return a->line == b->line && strcmp(a->function, b->function) == 0;
}

/* JSON has every frame. In text, library frames show only where the user's code calls into them,
 * and recursion shows once. */
static void list_frames(sheet *out, const stack_frame_list *frames)
{
    static const list_form FRAMES = {"frames", .cut = CUT_NEVER,
                                     COLUMNS({"", "function"}, {"", "place"})};
    bool folds = out->text != NULL, any_own = folds && ARRAY_FIND(*frames, item->own);
    size_t listed = 0, most = folds && !out->whole->options->has_top ? DEFAULT_FRAMES : SIZE_MAX;
    list_begin(out, &FRAMES);
    for (size_t i = 0; i < frames->count; i++) {
        const stack_frame *one = &frames->items[i];
        if ((any_own && !stack_frame_shows(one, i + 1 < frames->count && one[1].own)) ||
            !list_row(out))
            continue;
        list_indent(out, 1);
        if (listed++ == most) {
            cell_text(out, "function", "and %zu more frames (--top 0)", frames->count - i);
            break;
        }
        row_place(out, one->function, one->file, one->line);
        size_t repeats = 1;
        for (; folds && i + 1 < frames->count && same_place(one, &frames->items[i + 1]); i++)
            repeats++;
        if (repeats > 1)
            cell_text(out, "function", "%s  (%zu times)", one->function, repeats);
        if (folds && one->file[0] != '\0' && (one->own || !any_own))
            cell_text(out, "place", "%s:%u", text_base_name(one->file), one->line);
    }
    list_end(out, 0);
}

static void list_stacks(sheet out, const site_detail *detail)
{
    static const list_form STACKS = {"stacks", .cut = CUT_NEVER};
    const report *whole = out.whole;
    const metric_facts *facts = metric_describe(detail->metric);
    size_t count = detail->stacks.count;
    size_t shown = number_min(count, sheet_top(whole, out.text != NULL ? DEFAULT_STACKS : count));
    SCOPED stack_frame_list frames = {0};
    out.markdown = false; /* frames read best as plain lines */
    list_begin(&out, &STACKS);
    for (size_t i = 0; i < shown; i++) {
        const stack_cost *one = &detail->stacks.items[i];
        cost costs[ORIGIN_KINDS] = {0};
        costs[facts->kind] = one->spent;
        if (list_row(&out))
            section_cost_fields(&out, costs);
        uint64_t value = metric_value(detail->metric, &one->spent);
        char title[64];
        snprintf(title, sizeof title, "STACK %zu of %zu", i + 1, count);
        sheet_gap(&out);
        sheet_title(&out, title, "  %s %s (%s of the site), %s call%s", facts->name,
                    spell_figure(whole, spell_type(facts->kind, facts->is_bytes), value).text,
                    spell_share(value, metric_among(detail->metric, detail->site->costs)).text,
                    spell_figure(whole, spell_type(facts->kind, false), one->spent.calls).text,
                    spell_plural(one->spent.calls));
        stack_frames(&whole->profile->catalog, whole->index, one->stack, &frames);
        list_frames(&out, &frames);
    }
    list_end(&out, count);
    if (shown < count) {
        sheet_gap(&out);
        sheet_line(&out, "%s more stack%s (--top 0)", format_count(count - shown).text,
                   spell_plural(count - shown));
    }
}

DEFINE_ORDER(compare_failures, failed_allocation, ~item->largest_bytes, item->origin)

/* Sums the profile's failures by stack, largest first. Each keeps its first origin. */
static void sum_failures(const profile *whole, failure_list *out)
{
    SCOPED id_map numbers = {0};
    FOR_EACH (const failed_allocation, one, whole->failures) {
        uint32_t stack = whole->catalog.origins.items[one->origin].stack;
        failed_allocation *sum = ITEM_BY_KEY(*out, numbers, stack, (failed_allocation){0});
        *sum = (failed_allocation){sum->origin ?: one->origin, sum->calls + one->calls,
                                   number_max(sum->largest_bytes, one->largest_bytes)};
    }
    ARRAY_SORT(*out, compare_failures);
}

size_t section_failures(sheet *out)
{
    static const list_form FAILURES = {"failed_allocations", "Failed allocations",
                                       "--show failures --top 0", CUT_BUT_IN_JSON,
                                       COLUMNS({"FAILED", ""}, {"largest", "largest_bytes"},
                                               {"calls", "calls"}, {"site", "place"})};
    const profile *whole = out->whole->profile;
    SCOPED failure_list sums = {0};
    SCOPED stack_frame_list frames = {0};
    const filter_options *filter = &out->whole->options->filter;
    /* Older formats lack them, and none keeps their times, threads or tags. */
    if (whole->format_version == 1 || whole->format_version == 2 || filter->from != NULL ||
        filter->to != NULL || filter->threads.count + filter->tags.count > 0) {
        row_null(out, FAILURES.key, "");
        return 0;
    }
    sum_failures(whole, &sums);
    list_begin(out, &FAILURES);
    for (size_t i = 0; i < sums.count && list_row(out); i++) {
        uint32_t stack = whole->catalog.origins.items[sums.items[i].origin].stack;
        site named = site_index_name(out->whole->index, stack);
        row_place(out, named.function, named.file, named.line);
        row_figure(out, "calls", AS_COUNT, sums.items[i].calls);
        row_figure(out, "largest_bytes", AS_BYTES, sums.items[i].largest_bytes);
        cell_site(out, "place", &named);
        stack_frames(&whole->catalog, out->whole->index, stack, &frames);
        if (sheet_is_json(out))
            list_frames(out, &frames);
    }
    size_t listed = list_end(out, sums.count);
    for (size_t i = 0; i < sums.count && i < listed && out->detailed && out->text != NULL; i++) {
        sheet_gap(out);
        sheet_title(out, "STACK", " of %s", format_bytes(sums.items[i].largest_bytes).text);
        stack_frames(&whole->catalog, out->whole->index,
                     whole->catalog.origins.items[sums.items[i].origin].stack, &frames);
        list_frames(out, &frames);
    }
    return listed;
}

void section_site(sheet *out, const site_detail *detail)
{
    uint64_t events_from_ns = out->whole->profile->run.events_from_ns;
    row_begin_group(out, "site");
    section_site_fields(out, detail->site);
    if (out->text != NULL)
        write_identity(out, detail->site);
    list_costs(out, detail->site);
    section_list_paths(out, NULL, detail->site->id);
    list_histograms(out, detail);
    if (events_from_ns > 0)
        sheet_line(out, "Sizes and lifetimes cover the stored events, from %s on.",
                   format_duration(events_from_ns).text);
    list_spans(out, detail);
    list_stacks(*out, detail);
    row_end_group(out);
}
