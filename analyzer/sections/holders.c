/* The sections on who holds the heap, and whose holdings grew. */
#include "analyzer/inspect/holdings.h"
#include "analyzer/sections/sections.h"
#include "common/base/number.h"
#include "common/base/text.h"

enum { HTML_SITES_OF_A_HOLDER = 5 };

static void add_allocator(sheet *out, uint32_t site_id)
{
    if (site_id == 0)
        return;
    const site *where = report_site(out->whole, site_id);
    cell_figure(out, "site", AS_SITE, site_id);
    cell_place(out, "place", where->function, where->file, where->line, "");
}

/* "cache.rows[]  app.c:7 > 500 x Image": the root, and the end of the path. */
static void add_holder_name(sheet *out, const ranked_holder *holder)
{
    const holder_node *node = holder->node;
    const char *member = holder->path_length > 0 ? holder->path[0]->member : NULL;
    SCOPED char *name =
        text_format("%s%s%s", node->kind == HOLDER_SHARED ? "shared, via " : "",
                    node->root != NULL ? node->root : "?", member != NULL ? member : "");
    SCOPED text_builder rest;
    text_begin(&rest);
    if (node->file != NULL && node->kind != HOLDER_SHARED)
        fprintf(rest.out, "  %s:%u", text_base_name(node->file), node->line);
    if (holder->path_length > 0) {
        SCOPED char *blocks = holdings_describe_blocks(holder->path[holder->path_length - 1]);
        fprintf(rest.out, " %s %s", holder->path_length > 1 ? ">>" : ">", blocks);
    }
    cell_name(out, "holder", name, text_finish(&rest), "");
}

/* Each step is as ".rows[] > 500 x Image from decode". */
static void write_path(json_writer *json, const report *whole, const ranked_holder *holder)
{
    json_begin_array(json, "path");
    for (size_t i = 0; i < holder->path_length; i++) {
        const holder_node *step = holder->path[i];
        SCOPED char *blocks = holdings_describe_blocks(step);
        SCOPED char *text =
            text_format("%s%s%s%s%s", step->member != NULL ? step->member : "",
                        step->member != NULL ? " > " : "", blocks, step->site != 0 ? " from " : "",
                        step->site != 0 ? report_site(whole, step->site)->function : "");
        json_string(json, NULL, text);
    }
    json_end_array(json);
}

static void add_holder(sheet *out, const ranked_holder *holder)
{
    static const list_form SHARES = {.key = "sites"};
    const holder_node *node = holder->node;
    row_text(out, "root", node->root != NULL ? node->root : "");
    row_text(out, "kind", holder_kind_name(node->kind));
    row_text(out, "file", node->file != NULL ? node->file : "");
    row_figure(out, "line", AS_NUMBER, node->line);
    row_figure(out, "held_bytes", AS_BYTES, node->held_bytes);
    row_figure(out, "held_blocks", AS_COUNT, node->held_blocks);
    if (holder->earlier != NULL)
        row_signed(out, "grown_bytes", holder->grown_bytes);
    if (out->json != NULL)
        write_path(out->json, out->whole, holder);

    SCOPED finding_list shares =
        by_site_shares(report_finder(out->whole), holder->found, holder->number);
    size_t most = out->html != NULL ? HTML_SITES_OF_A_HOLDER : SIZE_MAX;
    list_begin(out, &SHARES);
    for (size_t i = 0; i < number_min(shares.count, most) && list_row(out); i++)
        section_finding_fields(out, &out->whole->sites, &shares.items[i], "bytes");
    list_end(out, shares.count);
    if (!sheet_is_json(out))
        add_holder_name(out, holder);
    add_allocator(out, shares.count > 0 ? shares.items[0].site : 0);
}

static void add_step(sheet *out, const holder_node *step, size_t depth)
{
    SCOPED char *blocks = holdings_describe_blocks(step);
    list_aside(out);
    list_indent(out, depth);
    cell_figure(out, "held_bytes", AS_BYTES, step->held_bytes);
    cell_text(out, "holder", "%*s%s%s> %s", (int)depth, "",
              step->member != NULL ? step->member : "", step->member != NULL ? " " : "", blocks);
    add_allocator(out, step->site);
}

/* Text has the steps of the holder's path, and the page, which has `links`, all below it. */
static void add_steps(sheet *out, const ranked_holder *holder, const tree_link *links)
{
    for (size_t i = 0; out->text != NULL && holder->path_length > 1 && i < holder->path_length; i++)
        add_step(out, holder->path[i], i + 1);
    tree_walk walk = {holder->number, 0};
    while (links != NULL && tree_advance(links, &walk))
        add_step(out, &holder->found->holders.items[walk.node - 1], walk.depth);
}

size_t section_list_holders(sheet *out, const inspection *only, bool grown)
{
    static const list_form FORMS[] = {
        {"holders", "Held by", "--show holders --top 0", .is_folded = true,
         COLUMNS({"HELD BY", "process"}, {"bytes", "held_bytes"}, {"share", "share"},
                 {"holder", "holder"}, {"allocated at", "place"}),
         HTML_COLUMNS({"kind", "kind"})},
        {NULL, "Grew", "--show holders --top 0",
         COLUMNS({"GREW", "process"}, {"by", "grown_bytes"}, {"since", "since"},
                 {"holder", "holder"}, {"allocated at", "place"})}};
    SCOPED holder_list holders = holdings_rank(report_finder(out->whole), only);
    if (grown)
        holdings_keep_grown(&holders);
    SCOPED tree_link *links = out->html != NULL && !grown ? holdings_link(only) : NULL;
    bool is_asked_for = out->detailed || out->whole->options->has_top;
    bool has_several = only == NULL && section_count_chosen(out->whole->profile) > 1;
    list_begin(out, &FORMS[grown]);
    for (size_t i = 0; i < holders.count; i++) {
        const ranked_holder *holder = &holders.items[i];
        uint64_t bytes = grown ? (uint64_t)holder->grown_bytes : holder->node->held_bytes;
        if ((!is_asked_for && (grown || i > 0) && bytes < holder->found->live_bytes / 100) ||
            !list_row(out))
            break;
        add_holder(out, holder);
        if (has_several)
            cell_text(out, "process", "process %u", holder->found->process);
        cell_share(out, "share", bytes, holder->found->live_bytes);
        if (grown) {
            cell_spelt(out, "grown_bytes", (double)bytes, "+%s", format_bytes(bytes).text);
            cell_text(out, "since", "%s", holder->earlier->name);
        } else if (out->detailed) {
            add_steps(out, holder, links);
        }
    }
    size_t shown = list_end(out, is_asked_for ? holders.count : 0);
    if (shown > 0 && !grown && out->whole->filtered)
        sheet_line(out,
                   "  Holders are of the whole process: of the filters, only --process applies.");
    return shown;
}

size_t section_holders(sheet *out)
{
    return section_lacks_inspection(out, "holders") ? 0 : section_list_holders(out, NULL, false);
}

size_t section_grown_holders(sheet *out)
{
    return section_list_holders(out, NULL, true);
}
