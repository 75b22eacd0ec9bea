/* The sections on the fields that hold the heap, and those that grew. */
#include "analyzer/inspect/holdings.h"
#include "analyzer/sections/sections.h"

/* Each step is as ".rows[] > 500 x Image from decode". */
static void write_path(json_writer *json, const report *whole, const ranked_holder *holder)
{
    json_begin_array(json, "path");
    for (size_t i = 0; i < holder->path_length; i++) {
        const holder_node *step = holder->path[i];
        SCOPED char *blocks = holdings_describe_blocks(step);
        SCOPED char *text =
            text_format("%s%s%s%s%s", step->member ?: "",
                        step->member != NULL && *step->member != '\0' ? " > " : "", blocks,
                        step->site != 0 ? " from " : "",
                        step->site != 0 ? report_site(whole, step->site)->function : "");
        json_string(json, NULL, text);
    }
    json_end_array(json);
}

static void add_growth(sheet *out, int64_t grown_bytes)
{
    row_signed(out, "grown_bytes", grown_bytes);
    const char *sign = grown_bytes < 0 ? "-" : grown_bytes > 0 ? "+" : "";
    cell_spelt(out, "grown_bytes", (double)grown_bytes, "%s%s", sign,
               format_bytes((uint64_t)imaxabs(grown_bytes)).text);
}

static void add_holder(sheet *out, const ranked_holder *holder)
{
    static const list_form SHARES = {.key = "sites"};
    const holder_node *node = holder->node;
    row_text(out, "root", node->root != NULL ? node->root : "");
    row_text(out, "kind", holder_kind_names[node->kind]);
    row_text(out, "file", node->file != NULL ? node->file : "");
    row_figure(out, "line", AS_NUMBER, node->line);
    row_figure(out, "held_bytes", AS_BYTES, node->held_bytes);
    row_figure(out, "held_blocks", AS_COUNT, node->held_blocks);
    if (holder->earlier != NULL)
        row_signed(out, "grown_bytes", holder->grown_bytes);
    write_path(out->json, out->whole, holder);
    SCOPED finding_list shares =
        by_site_shares(report_finder(out->whole), holder->found, holder->number);
    list_begin(out, &SHARES);
    for (size_t i = 0; i < shares.count && list_row(out); i++)
        section_finding_fields(out, &out->whole->sites, &shares.items[i], "bytes");
    list_end(out, shares.count);
}

/* JSON also has the roots of the tree of fields. */
static void list_roots(sheet *out, const inspection *only)
{
    static const list_form HOLDERS = {.key = "holders"};
    SCOPED holder_list holders = holdings_rank(report_finder(out->whole), only, false);
    list_begin(out, &HOLDERS);
    for (size_t i = 0; i < holders.count && list_row(out); i++)
        add_holder(out, &holders.items[i]);
    list_end(out, holders.count);
}

static bool is_asked_for(const sheet *out)
{
    return out->detailed || out->whole->options->has_top;
}

/* `node` is NULL for a root in which no blocks stand out. */
static void add_what(sheet *out, const holder_node *node, const holder_node *declared,
                     uint32_t site_id)
{
    SCOPED char *blocks = node != NULL ? holdings_describe_blocks(node) : NULL;
    row_source(out, declared->file, declared->line);
    if (node != NULL)
        cell_text(out, "what", "%s%s", node->kind == HOLDER_SHARED ? "shared: " : "", blocks);
    if (declared->file != NULL)
        cell_text(out, "where", "%s:%u", text_base_name(declared->file), declared->line);
    if (site_id == 0 || profile_snapshot(out->whole->profile) != NULL)
        return;
    const site *made = report_site(out->whole, site_id);
    cell_figure(out, "site", AS_SITE, site_id);
    const char *key = is_asked_for(out) ? "place" : declared->file == NULL ? "where" : NULL;
    if (key != NULL && out->html == NULL && made->line != 0)
        cell_text(out, key, "%s:%u", text_base_name(made->file), made->line);
    else if (key != NULL)
        cell_place(out, key, made->function, made->file, made->line, "");
}

static void add_field(sheet *out, const ranked_holder *field)
{
    const holder_node *node = field->node, *top = node, *declared = node;
    while (top->parent != 0) {
        top = &field->found->holders.items[top->parent - 1];
        declared = declared->file != NULL || member_stands_alone(declared->member) ? declared : top;
    }
    SCOPED char *expression = holdings_expression(field->found, node, NULL);
    while (text_ends_with(expression, "[]") && node->kind != HOLDER_SHARED && node->blocks > 1)
        expression[strlen(expression) - strlen("[]")] = '\0';
    row_text(out, "expression", expression);
    cell_name(out, "expression", expression, "", "");
    row_text(out, "kind", holder_kind_names[node->kind == HOLDER_SHARED ? node->kind : top->kind]);
    row_text(out, "type", node->container ?: node->type);
    row_known(out, "elements", AS_COUNT, node->container != NULL || node->blocks > 0,
              node->container ? node->elements : node->blocks, "");
    row_figure(out, "held_bytes", AS_BYTES, node->held_bytes);
    if (field->earlier != NULL)
        add_growth(out, field->grown_bytes);
    else
        row_null(out, "grown_bytes", "");
    row_text(out, "file", declared->file ?: "");
    row_figure(out, "line", AS_NUMBER, declared->line);
    SCOPED finding_list shares = by_site_shares(report_finder(out->whole), field->found,
                                                (uint32_t)(top - field->found->holders.items) + 1);
    bool is_whole = node->held_bytes == top->held_bytes && shares.count > 0;
    add_what(out, field->path_length > 0 ? field->path[0] : NULL, declared,
             is_whole                 ? shares.items[0].site
             : field->path_length > 0 ? field->path[field->path_length - 1]->site
                                      : 0);
    if (field->path_length > 0 && field->path[0] != node && field->path[0]->member != NULL &&
        *field->path[0]->member != '\0') {
        SCOPED char *blocks = holdings_describe_blocks(field->path[0]);
        SCOPED char *member = holdings_expression(field->found, field->path[0], NULL);
        cell_text(out, "what", "%s in %s", blocks, member);
    }
}

/* A row below a field. Blocks without a name are told by their distance from the field. */
static void add_step(sheet *out, const ranked_holder *field, const holder_node *step, size_t depth)
{
    unsigned pointers = 0;
    for (const holder_node *at = step; at != field->node; pointers++)
        at = &field->found->holders.items[at->parent - 1];
    SCOPED char *rest = step->member != NULL
                            ? holdings_expression(field->found, step, field->node)
                            : text_format("behind %u pointer%s", pointers, spell_plural(pointers));
    list_aside(out);
    list_indent(out, depth);
    cell_figure(out, "held_bytes", AS_BYTES, step->held_bytes);
    cell_text(out, "expression", "%*s%s", 2 * (int)depth, "", rest);
    add_what(out, step, step, step->site);
}

/* The first screen has the end of the field's path, --show holders all that has a twentieth of the
 * field, and the page everything. */
static void add_steps(sheet *out, const ranked_holder *field)
{
    if (!out->detailed) {
        if (field->path_length > 1)
            add_step(out, field, field->path[field->path_length - 1], 1);
        return;
    }
    SCOPED tree_link *links = holdings_link(field->found);
    SCOPED int64_t *grown = field->earlier != NULL ? holdings_growth(report_finder(out->whole),
                                                                     field->found, field->earlier)
                                                   : NULL;
    for (tree_walk walk = {field->number, 0}; tree_advance(links, &walk);) {
        const holder_node *step = &field->found->holders.items[walk.node - 1];
        uint32_t next = links[walk.node].first_child;
        const holder_node *largest = &field->found->holders.items[(next ?: walk.node) - 1];
        bool only_leads_on =
            next != 0 && largest->member != NULL && largest->held_bytes > step->held_bytes / 10 * 9;
        if (out->html == NULL &&
            (step->held_bytes < field->node->held_bytes / 20 || only_leads_on ||
             (step == field->path[0] && step->held_bytes == field->node->held_bytes)))
            continue;
        add_step(out, field, step, out->html != NULL ? walk.depth : 1);
        if (grown != NULL && out->html != NULL)
            add_growth(out, grown[walk.node]);
    }
}

size_t section_list_holders(sheet *out, const inspection *only, bool grown)
{
    static const list_form FORMS[] = {
        {"fields", "Held by", "--show holders --top 0", .is_folded = true,
         COLUMNS({"HELD BY", "process"}, {"bytes", "held_bytes"}, {"share", "share"},
                 {"field", "expression"}, {"what", "what"}, {"where", "where"},
                 {"allocated at", "place"}),
         HTML_COLUMNS({"grew by", "grown_bytes"}, {"kind", "kind"})},
        {NULL, "Grew", "--show holders --top 0",
         COLUMNS({"GREW", "process"}, {"by", "grown_bytes"}, {"since", "since"},
                 {"field", "expression"}, {"what", "what"}, {"where", "where"},
                 {"allocated at", "place"})}};
    if (sheet_is_json(out) && !grown)
        list_roots(out, only);
    SCOPED holder_list fields = holdings_rank(report_finder(out->whole), only, true);
    if (grown)
        holdings_keep_grown(&fields);
    bool has_several = only == NULL && section_count_chosen(out->whole->profile) > 1;
    bool lists_all = is_asked_for(out) || sheet_is_json(out);
    list_begin(out, &FORMS[grown]);
    for (size_t i = 0; i < fields.count; i++) {
        const ranked_holder *field = &fields.items[i];
        uint64_t bytes = grown ? (uint64_t)field->grown_bytes : field->node->held_bytes;
        if ((!lists_all && (grown || i > 0) && bytes < field->found->live_bytes / 100) ||
            !list_row(out))
            break;
        add_field(out, field);
        if (has_several)
            cell_text(out, "process", "process %u", field->found->process);
        if (section_lacks_blocks(out, field->found))
            cell_spelt(out, "share", 0, "unknown");
        else
            cell_share(out, "share", bytes, field->found->live_bytes);
        if (grown) {
            cell_text(out, "since", "%s",
                      field->earlier == out->whole->profile->base_snapshot
                          ? text_base_name(out->whole->options->diff_base)
                          : field->earlier->name);
        } else if (!sheet_is_json(out)) {
            add_steps(out, field);
        }
    }
    size_t shown = list_end(out, lists_all ? fields.count : 0);
    if (shown > 0 && !grown && out->whole->filtered)
        sheet_line(out,
                   "  Holders are of the whole process: of the filters, only --process applies.");
    if (!grown)
        section_note_limits(out, only);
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
