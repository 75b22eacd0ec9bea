/* The sections on leaks and resident memory, and the list of inspections.
 *
 * Text sums the chosen inspections, one for each process. JSON and the page have the same lists for
 * each inspection by itself. `only` is that inspection, or NULL for the sum. */
#include "analyzer/sections/sections.h"
#include "common/model/process_text.h"

enum { HTML_INSPECTIONS = 20, HTML_ROWS = 50 };

static void write_unmeasured(sheet *out, const inspection *found)
{
    sheet_note(out, "Leaks of ", "%s are unknown: %s",
               process_describe(&out->whole->profile->catalog, found->process).text,
               found->unmeasured);
}

/* Writes the inspections' notes, and why leaks are unknown. Each text is written once, since many
 * processes may have the same. */
static void write_doubts(sheet *out)
{
    enum { FEW = 3 };
    const profile *whole = out->whole->profile;
    SCOPED ARRAY(const char *) said = {0};
    size_t most = out->detailed ? 10 * FEW : FEW;
    /* Note 0 is why an inspection failed: no doubt if its process had freed all its blocks. */
    size_t first = report_measures(out->whole, METRIC_LEAKED) ? 1 : 0;
    FOR_EACH (const inspection, found, whole->inspections) {
        for (size_t note = first; found->is_chosen && note <= found->notes.count; note++) {
            const char *text = note == 0 ? found->unmeasured : found->notes.items[note - 1];
            if (text == NULL || ARRAY_FIND(said, *item == text) || said.count >= most + (note == 0))
                continue;
            *ARRAY_PUSH(said) = text;
            if (note == 0)
                write_unmeasured(out, found);
            else
                sheet_note(out, "Note: ", "%s", text);
        }
    }
}

/* Points to an earlier inspection with twice as much live, since a program may free most of its
 * heap before it exits. Without one, the page says how to record it. */
static void point_to_fuller(sheet *out, const inspection *shown)
{
    enum { LEAST_PEAK_BYTES = 1 << 20 }; /* --inspect-at peak passes over a smaller one */
    const profile *whole = out->whole->profile;
    const inspection *fullest = shown;
    for (const inspection *other = shown; other > whole->inspections.items;)
        if ((--other)->process == shown->process && other->live_bytes > fullest->live_bytes)
            fullest = other;
    uint64_t peak_bytes = whole->figures.processes.items[shown->process].peak_bytes;
    if (out->whole->options->inspection != NULL)
        return;
    if (fullest->live_bytes / 2 > shown->live_bytes)
        sheet_note(out, "Note: ", "%s was live at inspection \"%s\", which %s shows.",
                   format_bytes(fullest->live_bytes).text, fullest->name,
                   out->html != NULL ? "its row above" : "--inspection");
    else if (out->html != NULL && peak_bytes / 2 > shown->live_bytes &&
             peak_bytes >= LEAST_PEAK_BYTES)
        sheet_note(out, "Note: ", "the peak was %s. Record with --inspect-at peak to see it.",
                   format_bytes(peak_bytes).text);
}

void section_leak_total(sheet *out)
{
    const profile *whole = out->whole->profile;
    const cost *heap = &whole->figures.totals[ORIGIN_HEAP];
    uint64_t suppressed_bytes = 0;
    const inspection *last = NULL, *leaking = NULL;
    bool names_differ = false;
    FOR_EACH_CHOSEN (found, whole, NULL) {
        if (found->unmeasured != NULL)
            continue;
        leak_totals lost = inspection_leak_totals(last = found);
        suppressed_bytes += lost.suppressed_bytes;
        if (lost.blocks > 0 && leaking != NULL)
            names_differ |= strcmp(leaking->name, found->name) != 0;
        leaking = lost.blocks > 0 ? found : leaking;
    }
    if (last != NULL) {
        char blocks[48] = "", suppressed[56] = "";
        SCOPED char *name = grid_fit((leaking ?: last)->name, 24, false);
        SCOPED char *moment =
            text_format(names_differ ? "several inspections" : "inspection \"%s\"", name);
        if (heap->leaked_blocks > 0)
            snprintf(blocks, sizeof blocks, " in %s block%s",
                     format_count(heap->leaked_blocks).text, spell_plural(heap->leaked_blocks));
        if (suppressed_bytes > 0)
            snprintf(suppressed, sizeof suppressed, ", and %s suppressed",
                     format_bytes(suppressed_bytes).text);
        if (report_measures(out->whole, METRIC_LEAKED) && profile_snapshot(whole) != NULL)
            sheet_total(out, "Leaked", "leaked_bytes", format_bytes(heap->leaked_bytes),
                        "%s%s; old pointers may hide more", blocks, suppressed);
        else if (report_measures(out->whole, METRIC_LEAKED))
            sheet_total(out, "Leaked", "leaked_bytes", format_bytes(heap->leaked_bytes),
                        "%s%s, at %s", blocks, suppressed, moment);
        else if (heap->leaked_blocks > 0)
            sheet_total(out, "Leaked", "leaked_bytes", (quantity){NOT_MEASURED},
                        " in full; %s%s found%s, at %s", format_bytes(heap->leaked_bytes).text,
                        blocks, suppressed, moment);
        else
            sheet_total(out, "Leaked", "leaked_bytes", (quantity){NOT_MEASURED}, "%s", "");
        if (out->text != NULL)
            point_to_fuller(out, last);
    }
    write_doubts(out);
}

/* ---- Leaks and pages, by site */

static void list_leaking_spans(sheet *out, const inspection *only)
{
    static const list_form SPANS = {
        "leaking_spans", "Leaked in span", "--show leaks --top 0",
        COLUMNS({"LEAKED IN SPAN", "path"}, {"bytes", "bytes"}, {"blocks", "blocks"})};
    SCOPED span_leak_list spans = by_span_leaks(out->whole->profile, only);
    if (spans.count > 0)
        sheet_gap(out);
    list_begin(out, &SPANS);
    for (size_t i = 0; i < spans.count && list_row(out); i++) {
        row_span(out, "path", &out->whole->profile->catalog, spans.items[i].span);
        row_figure(out, "bytes", AS_BYTES, spans.items[i].bytes);
        row_figure(out, "blocks", AS_COUNT, spans.items[i].blocks);
    }
    list_end(out, spans.count);
}

/* No part of a cycle is freed before the others, so readers get its whole size. */
static void add_cycle(sheet *out, const site_finding *row)
{
    SCOPED char *lines = memory_copy_text(row->cycle ?: "");
    SCOPED ARRAY(const char *) names = {0};
    SCOPED text_builder shown;
    text_begin(&shown);
    for (char *rest = row->cycle != NULL ? lines : NULL, *name; (name = strsep(&rest, "\n"));) {
        fprintf(shown.out, "%s%s", names.count == 0 ? ": " : " -> ", name);
        *ARRAY_PUSH(names) = name;
    }
    text_finish(&shown);
    row_figure(out, "cycles", AS_COUNT, row->cycles);
    row_texts(out, "cycle", names.items, names.count);
    if (row->cycles == 0)
        return;
    cell_figure(out, "direct_bytes", AS_BYTES, row->direct_bytes + row->kept_bytes);
    cell_figure(out, "direct_blocks", AS_COUNT, row->direct_blocks + row->kept_blocks);
    /* Old pointers in blocks that were not cleared may join cycles. */
    cell_text(out, "kept", "%s%s cycle%s%s", section_lacks_records(out) ? "at least " : "",
              format_count(row->cycles).text, spell_plural(row->cycles), shown.text);
}

/* Readers get the heads of lost structures, which are where the fix goes. JSON has every site. */
static size_t list_leaks(sheet *out, const inspection *only, const site_list *sites)
{
    static const list_form LEAKS = {"leaks", "Leaked", "--show leaks --top 0",
                                    COLUMNS({"LEAKED", "site"}, {"bytes", "direct_bytes"},
                                            {"blocks", "direct_blocks"}, {"site", "place"},
                                            {"keeps alive", "kept"})};
    SCOPED finding_list leaks = by_site_leaks(report_finder(out->whole), only, !sheet_is_json(out));
    list_begin(out, &LEAKS);
    for (size_t i = 0; i < leaks.count && list_row(out); i++) {
        const site_finding *row = &leaks.items[i];
        section_finding_fields(out, sites, row, "bytes");
        row_figure(out, "direct_bytes", AS_BYTES, row->direct_bytes);
        row_figure(out, "direct_blocks", AS_COUNT, row->direct_blocks);
        row_figure(out, "keeps_alive_bytes", AS_BYTES, row->kept_bytes);
        if (only == NULL || !only->cause_is_inferred)
            add_cycle(out, row);
        if (row->kept_site == 0 || row->cycles > 0)
            continue;
        const site *kept = report_site(out->whole, row->kept_site);
        SCOPED char *lead = text_format("%s%s from %s", format_bytes(row->kept_bytes).text,
                                        row->keeps_other_sites ? ", most" : "", kept->function);
        if (profile_snapshot(out->whole->profile) != NULL)
            cell_text(out, "kept", "%s", format_bytes(row->kept_bytes).text);
        else
            cell_place(out, "kept", lead, kept->file, kept->line, "");
    }
    size_t shown = list_end(out, leaks.count);
    list_leaking_spans(out, only);
    const figures *sums = &out->whole->profile->figures;
    bool is_clean = only != NULL
                        ? only->unmeasured == NULL && inspection_leak_totals(only).blocks == 0
                        : report_measures(out->whole, METRIC_LEAKED) &&
                              sums->totals[ORIGIN_HEAP].leaked_blocks == 0;
    if (is_clean && out->detailed)
        sheet_line(out, "Nothing leaked%s.",
                   report_measures(out->whole, METRIC_LEAKED) ? "" : " up to this inspection");
    size_t suppressions = section_list_suppressed(out, only, shown > 0 || out->detailed);
    return number_max(shown, suppressions);
}

size_t section_leaks(sheet *out)
{
    if (section_lacks_inspection(out, "leaks"))
        return 0;
    /* A snapshot has no sites, so only a cycle says more than the total does. */
    const inspection *only = profile_snapshot(out->whole->profile);
    if (only != NULL && !out->detailed && ARRAY_FIND(only->leaks, item->cycle != NULL) == NULL)
        return 0;
    SCOPED site_list sites = section_sites_described_by(out->whole, METRIC_LEAKED);
    return list_leaks(out, NULL, &sites);
}

/* Adds rows to the open list, and returns how many there are to add. Without --show, only sites
 * that matter beside the RSS count. */
static size_t add_pages(sheet *out, const inspection *found, bool pins, const site_list *sites)
{
    enum { NOTABLE_BYTES = 256 << 10 };
    SCOPED finding_list list = by_site_pages(report_finder(out->whole), found, pins);
    uint64_t least = out->text == NULL ? 0
                     : out->detailed   ? 1
                                     : number_max(inspection_rss_bytes(found) / 50, NOTABLE_BYTES);
    size_t count = 0;
    for (; count < list.count && list.items[count].bytes >= least; count++) {
        const site_finding *row = &list.items[count];
        if (count >= out->most_rows || !list_row(out))
            continue;
        section_finding_fields(out, sites, row, pins ? "pinned_bytes" : "bytes");
        if (pins)
            row_figure(out, "block_bytes", AS_BYTES, row->block_bytes);
        cell_figure(out, "bytes", AS_BYTES, row->bytes);
        cell_text(out, "why", "%s %s block%s%s%s", pins ? "pinned by" : "never touched, in",
                  format_count(row->blocks).text, spell_plural(row->blocks), pins ? " of " : "",
                  pins ? format_bytes(row->block_bytes / number_max(row->blocks, 1)).text : "");
    }
    return count;
}

#define PAGE_COLUMNS                                                                               \
    {"  #", "site"}, {"bytes", "bytes"}, {"why", "why"},                                           \
    {                                                                                              \
        "site", "place"                                                                            \
    }

static void list_pages(sheet *out, const inspection *found, bool pins, const site_list *sites)
{
    list_form form = {pins ? "pins" : "untouched", pins ? "Pinned" : "Never touched",
                      COLUMNS(PAGE_COLUMNS)};
    list_begin(out, &form);
    if (list_end(out, add_pages(out, found, pins, sites)) > 0)
        return;
    if (found->unmeasured != NULL || inspection_rss_bytes(found) == 0)
        sheet_line(out, "%s pages were not measured.", pins ? "Pinned" : "Untouched");
    else
        sheet_line(out, pins ? "Nothing is pinned." : "Every page was written.");
}

/* ---- Resident memory */

static const char *const RESIDENT_LABELS[RESIDENT_PARTS] = {
    "live", "kept by the allocator", "mapped", "files", "stacks", "profiler", "other", "unknown"};

static void write_split(sheet *out, const inspection *found)
{
    uint64_t total = inspection_rss_bytes(found), other = found->resident_bytes[RESIDENT_OTHER];
    bool in_gibibytes = total >= (uint64_t)10 << 30;
    uint64_t unit_bytes = in_gibibytes ? 1 << 30 : 1 << 20;
    SCOPED text_builder line;
    fprintf(text_begin(&line), "%.1f %s =", (double)total / (double)unit_bytes,
            in_gibibytes ? "GiB" : "MiB");
    const char *plus = "";
    for (resident_part part = 0; part < RESIDENT_PARTS; part++) {
        uint64_t bytes = part == RESIDENT_OTHER ? other : found->resident_bytes[part];
        if (part < RESIDENT_OTHER && part != RESIDENT_LIVE && !out->detailed &&
            bytes < total / 50) {
            other += bytes;
        } else if (bytes > (part == RESIDENT_UNKNOWN && !out->detailed ? total / 50 : 0)) {
            fprintf(line.out, "%s %.1f %s", plus, (double)bytes / (double)unit_bytes,
                    RESIDENT_LABELS[part]);
            plus = " +";
        }
    }
    if (section_count_chosen(out->whole->profile) > 1)
        fprintf(line.out, ", in process %u", found->process);
    sheet_note(out, "RESIDENT  ", "%s", text_finish(&line));
}

static void list_resident_parts(sheet *out, const inspection *found)
{
    static const list_form PARTS = {NULL, "Resident memory", .cut = CUT_NEVER,
                                    COLUMNS({"", "part"}, {"bytes", "bytes"}, {"share", "share"})};
    list_begin(out, &PARTS);
    for (resident_part part = 0; part < RESIDENT_PARTS; part++) {
        if (found->resident_bytes[part] == 0 || !list_row(out))
            continue;
        row_text(out, "part", RESIDENT_LABELS[part]);
        row_figure(out, "bytes", AS_BYTES, found->resident_bytes[part]);
        cell_share(out, "share", found->resident_bytes[part], inspection_rss_bytes(found));
    }
    list_end(out, 0);
}

static void list_heap_groups(sheet *out, const inspection *found, bool of_arenas)
{
    static const list_form FORMS[] = {
        {"size_classes", "Size classes", "--show resident --top 0", CUT_BUT_IN_JSON,
         COLUMNS({"SIZE CLASS", "class"}, {"used", "used_bytes"}, {"blocks", "used_blocks"},
                 {"free", "free_bytes"}, {"free blocks", "free_blocks"})},
        {"arenas", "Arenas", "--show resident --top 0", CUT_BUT_IN_JSON,
         COLUMNS({"ARENA", "arena"}, {"used", "used_bytes"}, {"blocks", "used_blocks"},
                 {"free", "free_bytes"}, {"releasable", "releasable_bytes"})}};
    size_t count = 0;
    list_begin(out, &FORMS[of_arenas]);
    FOR_EACH (const heap_group, group, found->groups) {
        if ((group->arena != 0) != of_arenas || (of_arenas && !found->is_walked))
            continue;
        count++;
        if (!list_row(out))
            continue;
        if (of_arenas) {
            row_figure(out, "arena", AS_NUMBER, group->arena - 1);
            row_known(out, "releasable_bytes", AS_BYTES, inspection_rss_bytes(found) > 0,
                      group->releasable_bytes, "unknown");
        } else {
            row_figure(out, "size_bytes", AS_BYTES, group->size_bytes);
            cell_figure(out, "class", AS_BYTES, group->size_bytes);
        }
        row_figure(out, "used_bytes", AS_BYTES, group->used_bytes);
        row_figure(out, "used_blocks", AS_COUNT, group->used_blocks);
        row_known(out, "free_bytes", AS_BYTES, found->is_walked, group->free_bytes, "unknown");
        row_known(out, "free_blocks", AS_COUNT, found->is_walked, group->free_blocks, "unknown");
    }
    list_end(out, count);
}

static void write_advice(sheet *out, const inspection *found)
{
    const char *lead = out->text != NULL ? "          " : "";
    heap_group total = inspection_heap_total(found);
    if (found->is_walked && found->allocator != NULL && out->detailed)
        sheet_note(out, lead, "%s has %s in use in %s blocks, and %s free in %u arena%s.",
                   found->allocator, format_bytes(total.used_bytes).text,
                   format_count(total.used_blocks).text, format_bytes(total.free_bytes).text,
                   total.arena, spell_plural(total.arena));
    for (size_t i = 0; i < found->advice.count && (out->detailed || i < 2); i++)
        sheet_note(out, lead, "%s", found->advice.items[i]);
}

static void add_allocator(sheet *out, const inspection *found)
{
    heap_group total = inspection_heap_total(found);
    write_advice(out, found);
    row_begin_group(out, "allocator");
    row_text(out, "name", found->allocator);
    row_known(out, "used_bytes", AS_BYTES, total.arena > 0, total.used_bytes, "unknown");
    row_known(out, "used_blocks", AS_COUNT, total.arena > 0, total.used_blocks, "unknown");
    row_known(out, "free_bytes", AS_BYTES, found->is_walked, total.free_bytes, "unknown");
    row_known(out, "releasable_bytes", AS_BYTES,
              found->is_walked && inspection_rss_bytes(found) > 0, total.releasable_bytes,
              "unknown");
    row_texts(out, "advice", found->advice.items, found->advice.count);
    list_heap_groups(out, found, false);
    list_heap_groups(out, found, true);
    row_end_group(out);
}

/* Of the process that has the most. */
size_t section_resident(sheet *out)
{
    static const list_form BOTH = {.cut = CUT_NEVER, COLUMNS(PAGE_COLUMNS)};
    if (section_lacks_inspection(out, "resident memory"))
        return 0;
    const inspection *largest = NULL;
    FOR_EACH_CHOSEN (found, out->whole->profile, NULL)
        if (inspection_rss_bytes(found) > (largest != NULL ? inspection_rss_bytes(largest) : 0))
            largest = found;
    if (largest == NULL && (largest = profile_snapshot(out->whole->profile)) == NULL)
        return 0;
    if (inspection_rss_bytes(largest) > 0)
        write_split(out, largest);
    write_advice(out, largest);
    size_t longest = 1;
    list_begin(out, &BOTH);
    for (int pins = profile_snapshot(out->whole->profile) == NULL; pins >= 0; pins--) {
        SCOPED site_list sites =
            section_sites_described_by(out->whole, pins ? METRIC_PINNED : METRIC_UNTOUCHED);
        longest = number_max(longest, add_pages(out, largest, pins, &sites));
    }
    list_end(out, 0);
    for (int of_arenas = 1; of_arenas >= 0 && out->detailed && largest->is_walked; of_arenas--) {
        sheet_gap(out);
        list_heap_groups(out, largest, of_arenas);
    }
    return number_min(longest, out->most_rows);
}

/* ---- Each inspection */

static void add_inspection(sheet *out, const inspection *found)
{
    leak_totals lost = inspection_leak_totals(found);
    row_text(out, "name", found->name);
    if (!found->cause_is_inferred)
        row_text(out, "cause", inspection_cause_names[found->cause]);
    row_figure(out, "process", AS_NUMBER, found->process);
    cell_text(out, "command", "%s",
              section_command(&out->whole->profile->catalog.processes.items[found->process], 0));
    row_figure(out, "time_ns", AS_TIME, found->time_ns);
    row_figure(out, "pause_ns", AS_TIME, found->pause_ns);
    row_figure(out, "live_bytes", AS_BYTES, found->live_bytes);
    if (section_lacks_blocks(out, found))
        cell_spelt(out, "live_bytes", 0, "unknown");
    row_text(out, "unmeasured", found->unmeasured);
    row_known(out, "leaked_bytes", AS_BYTES, found->unmeasured == NULL, lost.bytes, "unknown");
    if (section_lacks_blocks(out, found) && lost.blocks == 0)
        cell_spelt(out, "leaked_bytes", 0, "unknown");
    row_known(out, "leaked_blocks", AS_COUNT, found->unmeasured == NULL, lost.blocks, "unknown");
    row_known(out, "suppressed_bytes", AS_BYTES, found->unmeasured == NULL, lost.suppressed_bytes,
              "unknown");
    row_texts(out, "notes", found->notes.items, found->notes.count);
    row_begin_group(out, "resident");
    uint64_t rss_bytes = inspection_rss_bytes(found);
    row_known(out, "total_bytes", AS_BYTES, rss_bytes > 0, rss_bytes, "unknown");
    for (resident_part part = 0; part < RESIDENT_PARTS; part++) {
        char key[32];
        snprintf(key, sizeof key, "%s_bytes", resident_part_names[part]);
        row_known(out, key, AS_BYTES, rss_bytes > 0, found->resident_bytes[part], "unknown");
    }
    row_end_group(out);
}

static void list_findings(sheet out, const inspection *found, const site_list *leaking_sites)
{
    out.most_rows = out.html != NULL ? sheet_top(out.whole, HTML_ROWS) : out.most_rows;
    if (found->unmeasured != NULL)
        write_unmeasured(&out, found);
    for (size_t i = 0; i < found->notes.count; i++)
        sheet_note(&out, "Note: ", "%s", found->notes.items[i]);
    if (out.html != NULL && found->is_chosen && found->unmeasured == NULL)
        point_to_fuller(&out, found);
    list_leaks(&out, found, leaking_sites);
    section_list_holders(&out, found, false);
    if (out.html != NULL)
        section_list_holders(&out, found, true);
    section_list_block_use(&out, found);
    list_resident_parts(&out, found);
    add_allocator(&out, found);
    list_pages(&out, found, true, &out.whole->sites);
    list_pages(&out, found, false, &out.whole->sites);
}

/* On the page the chosen inspections come first: those that leak most, and then the largest. */
static uint64_t interest_of(const inspection *found)
{
    uint64_t leaked_bytes = inspection_leak_totals(found).bytes;
    return !found->is_chosen  ? found->time_ns
           : leaked_bytes > 0 ? UINT64_C(3) << 62 | leaked_bytes
                              : UINT64_C(2) << 62 | found->live_bytes;
}

size_t section_inspections(sheet *out)
{
    static const list_form INSPECTIONS = {
        "inspections",
        "Inspections",
        "--show inspections --top 0",
        CUT_BUT_IN_JSON,
        COLUMNS({"INSPECTIONS", "name"}, {"process", "process"}, {"at", "time_ns"},
                {"pause", "pause_ns"}, {"live", "live_bytes"}, {"leaked", "leaked_bytes"},
                {"RSS", "resident.total_bytes"}),
        HTML_COLUMNS({"suppressed", "suppressed_bytes"}, {"command", "command"})};
    const report *whole = out->whole;
    const inspection *all = whole->profile->inspections.items;
    if (out->text != NULL && (!out->detailed || section_lacks_inspection(out, "this run")))
        return 0;
    SCOPED ranking order = ARRAY_RANK(
        whole->profile->inspections, out->html != NULL ? sheet_top(whole, HTML_INSPECTIONS) : 0,
        out->text != NULL || whole->options->inspection == NULL || item->is_chosen,
        out->html != NULL ? interest_of(item) : 0);

    bool shows_callers = out->html != NULL && order.count > 0;
    site_list sites =
        shows_callers ? section_sites_described_by(whole, METRIC_LEAKED) : whole->sites;
    list_begin(out, &INSPECTIONS);
    for (size_t i = 0; i < order.count && list_row(out); i++) {
        add_inspection(out, &all[order.items[i].index]);
        if (out->text == NULL)
            list_findings(*out, &all[order.items[i].index], &sites);
    }
    size_t shown = list_end(out, order.offered);
    if (shows_callers)
        ARRAY_FREE(sites);
    return shown;
}
