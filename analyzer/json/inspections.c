/* The JSON of inspections. */
#include "analyzer/inspect/holdings.h"
#include "analyzer/json/json.h"
#include "common/base/text.h"

typedef enum { ROWS_LEAKS, ROWS_PINS, ROWS_PLAIN } row_kind;

static bool has_room(size_t row, size_t top)
{
    return top == 0 || row < top;
}

static void write_findings(json_writer *json, const char *key, const report *whole,
                           finding_list rows, row_kind kind, size_t top)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < rows.count && has_room(i, top); i++) {
        const site_finding *row = &rows.items[i];
        const site *where = &whole->sites.items[row->site - 1];
        json_begin_object(json, NULL);
        json_unsigned(json, "site", row->site);
        json_string(json, "function", where->function);
        json_string(json, "file", where->file);
        json_unsigned(json, "line", where->line);
        json_unsigned(json, kind == ROWS_PINS ? "pinned_bytes" : "bytes", row->bytes);
        json_unsigned(json, "blocks", row->blocks);
        if (kind == ROWS_PINS)
            json_unsigned(json, "block_bytes", row->block_bytes);
        if (kind == ROWS_LEAKS) {
            json_unsigned(json, "direct_bytes", row->direct_bytes);
            json_unsigned(json, "direct_blocks", row->direct_blocks);
            json_unsigned(json, "keeps_alive_bytes", row->kept_bytes);
        }
        json_end_object(json);
    }
    json_end_array(json);
    ARRAY_FREE(rows);
}

static void write_holder(json_writer *json, const report *whole, const ranked_holder *row,
                         size_t top)
{
    const holder_node *node = row->node;
    json_begin_object(json, NULL);
    json_string(json, "root", node->root != NULL ? node->root : "");
    json_string(json, "kind", holder_kind_name(node->kind));
    json_string(json, "file", node->file != NULL ? node->file : "");
    json_unsigned(json, "line", node->line);
    json_unsigned(json, "held_bytes", node->held_bytes);
    json_unsigned(json, "held_blocks", node->held_blocks);
    if (row->earlier != NULL)
        json_signed(json, "grown_bytes", row->grown_bytes);
    json_begin_array(json, "path");
    for (size_t i = 0; i < row->path_length; i++) {
        char *step = report_describe_step(whole, row->path[i]);
        json_string(json, NULL, step);
        free(step);
    }
    json_end_array(json);
    write_findings(json, "sites", whole,
                   by_site_shares(report_finder(whole), row->found, row->number), ROWS_PLAIN, top);
    json_end_object(json);
}

static void write_resident(json_writer *json, const inspection *found)
{
    json_begin_object(json, "resident");
    json_unsigned(json, "total_bytes", inspection_rss_bytes(found));
    for (resident_part part = 0; part < RESIDENT_PARTS; part++) {
        char key[32];
        snprintf(key, sizeof key, "%s_bytes", resident_part_name(part));
        json_unsigned(json, key, found->resident_bytes[part]);
    }
    json_end_object(json);
}

static void write_if_measured(json_writer *json, const char *key, const inspection *found,
                              uint64_t value)
{
    if (found->unmeasured == NULL)
        json_unsigned(json, key, value);
    else
        json_null(json, key);
}

void json_inspection_facts(json_writer *json, const inspection *found)
{
    json_string(json, "name", found->name);
    if (!found->cause_is_inferred)
        json_string(json, "cause", inspection_cause_names[found->cause]);
    json_unsigned(json, "process", found->process);
    json_unsigned(json, "time_ns", found->time_ns);
    json_unsigned(json, "pause_ns", found->pause_ns);
    json_unsigned(json, "live_bytes", found->live_bytes);
    json_string(json, "unmeasured", found->unmeasured);
    leak_totals lost = inspection_leak_totals(found);
    write_if_measured(json, "leaked_bytes", found, lost.bytes);
    write_if_measured(json, "leaked_blocks", found, lost.blocks);
    write_if_measured(json, "suppressed_bytes", found, lost.suppressed_bytes);
    json_begin_array(json, "notes");
    for (size_t i = 0; i < found->notes.count; i++)
        json_string(json, NULL, found->notes.items[i]);
    json_end_array(json);
    write_resident(json, found);
}

static void write_spans(json_writer *json, const profile *whole, const inspection *found,
                        size_t top)
{
    span_leak_list spans = by_span_leaks(whole, found);
    json_begin_array(json, "leaking_spans");
    for (size_t i = 0; i < spans.count && has_room(i, top); i++) {
        json_begin_object(json, NULL);
        json_span_path(json, "path", &whole->catalog, spans.items[i].span);
        json_unsigned(json, "bytes", spans.items[i].bytes);
        json_unsigned(json, "blocks", spans.items[i].blocks);
        json_end_object(json);
    }
    json_end_array(json);
    ARRAY_FREE(spans);
}

void json_inspections(json_writer *json, const report *whole, size_t top)
{
    site_finder sites = report_finder(whole);
    json_begin_array(json, "inspections");
    for (size_t i = 0; i < whole->profile->inspections.count; i++) {
        const inspection *found = &whole->profile->inspections.items[i];
        if (whole->options->inspection != NULL && !found->is_chosen)
            continue;
        json_begin_object(json, NULL);
        json_inspection_facts(json, found);
        write_findings(json, "leaks", whole, by_site_leaks(sites, found), ROWS_LEAKS, top);
        write_spans(json, whole->profile, found, top);
        holder_list holders = holdings_rank(sites, found);
        json_begin_array(json, "holders");
        for (size_t row = 0; row < holders.count && has_room(row, top); row++)
            write_holder(json, whole, &holders.items[row], top);
        json_end_array(json);
        ARRAY_FREE(holders);
        write_findings(json, "pins", whole, by_site_pins(sites, found), ROWS_PINS, top);
        write_findings(json, "untouched", whole, by_site_untouched(sites, found), ROWS_PLAIN, top);
        json_end_object(json);
    }
    json_end_array(json);
}
