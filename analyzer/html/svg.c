/* A flame graph as one SVG file. It is whole as an image; opened as a page, its script adds zoom
 * and search. */

#include "analyzer/html/html.h"
#include "analyzer/query/flame.h"

/* In pixels. page/svg/flame.js reads the width of the graph from the root's box. */
enum { IMAGE_WIDTH = 1200, MARGIN = 16, HEADING = 72, FOOTING = 36, ROW = 18, PADDING = 4 };
enum { GRAPH_WIDTH = IMAGE_WIDTH - 2 * MARGIN, MOST_BOXES = 6000, LEAST_SHARE = 10 * GRAPH_WIDTH };
enum { HEADING_LETTERS = 150, TITLE_LETTERS = 1000, SHADES = 5, MOST_FUNCTIONS = 10000 };
static const double LETTER_WIDTH = 6.7;

typedef struct {
    FILE *out;
    const report *whole;
    const metric_facts *facts;
    stack_amount total;
} drawing;

/* Writes the user's text as XML, cut to a number of characters. */
static void write_text(FILE *out, const char *text, size_t most_letters)
{
    SCOPED char *safe = text_copy_safe(text);
    char *last = safe, *end = safe;
    uint32_t letter;
    for (size_t count = 0; *end != '\0' && count < most_letters; count++) {
        last = end;
        end += number_max(text_decode(end, &letter), 1);
    }
    bool is_cut = *end != '\0';
    if (is_cut)
        *last = '\0';
    text_write_xml(out, safe);
    fputs(is_cut ? "…" : "", out);
}

static quantity figure(const drawing *self, const report *side, uint64_t value)
{
    return spell_figure(side, spell_type(self->facts->kind, self->facts->is_bytes), value);
}

static void write_amount(const drawing *self, stack_amount amount)
{
    fputs(figure(self, self->whole, amount.value).text, self->out);
    if (!self->facts->is_bytes)
        fprintf(self->out, " %s", self->facts->unit);
    if (self->whole->base == NULL)
        return;
    uint64_t change = number_distance(amount.value, amount.before);
    if (change == 0)
        fputs(", unchanged", self->out);
    else
        fprintf(self->out, ", %s%s from %s", amount.value > amount.before ? "+" : "-",
                figure(self, self->whole, change).text,
                figure(self, self->whole->base, amount.before).text);
}

/* The class of a box: by its change in a diff, and otherwise by whose code it is. */
static void write_colour(const drawing *self, const flame_box *box)
{
    stack_amount amount = box->total;
    if (self->whole->base != NULL && amount.value != amount.before) {
        double share = (double)number_min(amount.value, amount.before) /
                       (double)number_max(amount.value, amount.before);
        fprintf(self->out, "%s%d", amount.value > amount.before ? "more" : "less",
                (int)number_min((uint64_t)((1 - share) * SHADES), SHADES - 1));
    } else if (self->whole->base != NULL || box->depth == 0) {
        fputs("plain", self->out);
    } else if (box->function == NULL) {
        fputs("merged", self->out);
    } else {
        uint32_t hash = 0;
        for (const char *letter = box->function; *letter != '\0'; letter++)
            hash = hash * 31 + (unsigned char)*letter;
        fprintf(self->out, "%s%" PRIu32, box->own ? "own" : "library", hash % SHADES);
    }
}

static void write_box(const drawing *self, const flame_box *box, uint64_t start)
{
    FILE *out = self->out;
    char merged[64];
    snprintf(merged, sizeof merged, "[%s small branch%s merged]", format_count(box->merged).text,
             box->merged == 1 ? "" : "es");
    const char *name = box->depth == 0 ? "all" : box->function ?: merged;
    double scale = GRAPH_WIDTH / (double)self->total.width;
    double x = MARGIN + (double)start * scale, width = (double)box->total.width * scale;
    unsigned y = HEADING + box->depth * ROW;

    fputs("<g class=\"", out);
    write_colour(self, box);
    fprintf(out, "\" data-value=\"%" PRIu64 "\"%s><title>", box->total.value,
            box->function == NULL ? " data-merged=\"\"" : "");
    write_text(out, name, TITLE_LETTERS);
    fputs(" (", out);
    write_amount(self, box->total);
    if (self->whole->base == NULL)
        fprintf(out, ", %.2f%%", 100 * (double)box->total.value / (double)self->total.value);
    fprintf(out, ")</title><rect x=\"%.4f\" y=\"%u\" width=\"%.4f\" height=\"%d\" rx=\"2\"/>", x, y,
            width, ROW - 1);
    fprintf(out, "<text x=\"%.1f\" y=\"%u\">", x + PADDING, y + ROW - 6);
    double room = (width - 2 * PADDING) / LETTER_WIDTH;
    if (room >= 3)
        write_text(out, name, (size_t)number_min((uint64_t)room, TITLE_LETTERS));
    fputs("</text></g>\n", out);
}

static void write_heading(const drawing *self)
{
    FILE *out = self->out;
    const report *whole = self->whole;
    const run_catalog *catalog = &whole->profile->catalog;
    fprintf(out, "<text class=\"heading\" x=\"%d\" y=\"30\">", MARGIN);
    fprintf(out, "%s: ", report_metric_title(whole, whole->metric).text);
    write_amount(self, self->total);
    fprintf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"52\">", MARGIN);

    text_builder line;
    text_begin(&line);
    if (whole->profile->run.sample_bytes > 0)
        fprintf(line.out, "Estimates, sampled once in %s · ",
                format_bytes(whole->profile->run.sample_bytes).text);
    if (whole->profile->warnings.count > 0)
        fprintf(line.out, "%zu warning%s in the text report · ", whole->profile->warnings.count,
                spell_plural(whole->profile->warnings.count));
    if (whole->options->site != 0)
        fprintf(line.out, "Site %" PRIu32 " · ", whole->options->site);
    if (whole->filtered) {
        fputs("Only", line.out);
        section_write_filters(line.out, &whole->options->filter);
        fputs(" · ", line.out);
    }
    if (catalog->processes.count > 1 && catalog->processes.items[1].command != NULL)
        fputs(catalog->processes.items[1].command, line.out);
    SCOPED char *text = text_finish(&line);
    write_text(out, text, HEADING_LETTERS);
    fputs("</text>\n", out);
}

static void write_legend(const drawing *self, unsigned y)
{
    static const char *const KEYS[2][3][2] = {
        {{"own2", "your code"}, {"library2", "libraries"}, {"merged", "merged"}},
        {{"more3", "more"}, {"less3", "less"}, {"plain", "unchanged"}}};
    for (int i = 0; i < 3; i++) {
        const char *const *key = KEYS[self->whole->base != NULL][i];
        int x = IMAGE_WIDTH - MARGIN - (3 - i) * 90;
        fprintf(self->out,
                "<circle class=\"%s\" cx=\"%d\" cy=\"%u\" r=\"5\"/>"
                "<text class=\"note\" x=\"%d\" y=\"%u\">%s</text>\n",
                key[0], x + 5, y - 4, x + 15, y, key[1]);
    }
}

/* What a search needs: each function's exact amounts, and the merged boxes that hold it. */
static void write_functions(FILE *out, stack_tree *tree, const flame_graph *graph)
{
    SCOPED breakdown rows = breakdown_of_tree(tree);
    SCOPED_BY(flame_marks_free) flame_marks marks = flame_marks_find(tree, graph, MOST_BOXES);
    fputs("<metadata id=\"functions\">\n", out);
    for (size_t i = 0; i < number_min(rows.count, MOST_FUNCTIONS); i++) {
        const box_list *boxes = &marks.items[rows.items[i].number];
        fprintf(out, "<function self=\"%" PRIu64 "\" total=\"%" PRIu64 "\" boxes=\"",
                rows.items[i].self, rows.items[i].total);
        for (size_t at = 0; at < boxes->count; at++)
            fprintf(out, "%s%" PRIu32, at > 0 ? " " : "", boxes->items[at]);
        fputs("\">", out);
        write_text(out, rows.items[i].name, TITLE_LETTERS);
        fputs("</function>\n", out);
    }
    fputs("</metadata>\n", out);
}

bool render_svg(FILE *out, const report *whole, UNUSED error *failure)
{
    SCOPED_BY(stack_tree_free)
    stack_tree tree = stack_tree_build(whole, BY_FUNCTION, whole->metric, whole->options->site);
    SCOPED_BY(flame_free)
    flame_graph graph = flame_make(&tree, (flame_bounds){false, MOST_BOXES, LEAST_SHARE});
    drawing self = {out, whole, metric_describe(whole->metric), graph.boxes.items[0].total};
    uint64_t depth = ARRAY_MAX(graph.boxes, item->depth);
    unsigned height = HEADING + ((unsigned)depth + 1) * ROW + FOOTING;

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
            "viewBox=\"0 0 %d %u\">\n<style><![CDATA[\n%s]]></style>\n"
            "<rect class=\"paper\" width=\"100%%\" height=\"100%%\"/>\n",
            IMAGE_WIDTH, height, IMAGE_WIDTH, height, SVG_STYLE);
    write_heading(&self);
    write_legend(&self, height - 14);
    if (self.total.width == 0) {
        fprintf(out, "<text class=\"note\" x=\"%d\" y=\"%d\">Nothing to draw.</text>\n", MARGIN,
                HEADING + ROW);
    } else {
        uint64_t starts[FLAME_MAX_DEPTH + 3] = {0}; /* of the next box at each depth */
        fputs("<g id=\"boxes\">\n", out);
        FOR_EACH (const flame_box, box, graph.boxes) {
            write_box(&self, box, starts[box->depth]);
            starts[box->depth + 1] = starts[box->depth];
            starts[box->depth] += box->total.width;
        }
        fputs("</g>\n", out);
        write_functions(out, &tree, &graph);
        fprintf(out, "<script><![CDATA[\n%s]]></script>\n", SVG_SCRIPT);
    }
    fputs("</svg>\n", out);
    return true;
}
