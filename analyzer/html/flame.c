/* The data of the HTML report's flame graphs: one for each metric, each way up, with the exact
 * totals that a search gives. */
#include "analyzer/query/flame.h"
#include "analyzer/html/html.h"

/* All graphs together have at most ALL_BOXES. With their merged branches, that is about 2 MB. */
enum { ALL_BOXES = 100000, MOST_BOXES = 8000, MOST_TOTALS = 10000 };

typedef struct {
    id_map numbers;
    name_list names;
} name_numbers;

static uint64_t place_of(name_numbers *known, const char *name)
{
    return INDEX_BY_KEY(known->names, known->numbers, (uintptr_t)name, name);
}

/* A box is its depth, its name, and its own amounts. The name is twice its place among the names,
 * plus 1 for the user's own code; or below 0, a number of merged branches. */
static void write_boxes(sheet *self, const flame_graph *graph, name_numbers *known)
{
    json_writer *json = self->json;
    json_begin_array(json, "boxes");
    FOR_EACH_ID (const flame_box, box, id, graph->boxes) {
        json_unsigned(json, NULL, box->depth);
        if (box->function != NULL)
            json_unsigned(json, NULL, 2 * place_of(known, box->function) + box->own);
        else
            json_signed(json, NULL, -(int64_t)box->merged);
        json_unsigned(json, NULL, box->self.value);
        if (self->whole->base != NULL) {
            json_unsigned(json, NULL, box->self.before);
            json_unsigned(json, NULL, box->self.width);
        }
    }
    json_end_array(json);
}

/* "hiding" has, for each function in turn, the merged boxes that hold it and then a 0. */
static void write_graph(sheet *self, stack_tree *tree, const breakdown *functions,
                        flame_bounds bounds, name_numbers *known)
{
    json_writer *json = self->json;
    SCOPED_BY(flame_free) flame_graph graph = flame_make(tree, bounds);
    SCOPED_BY(flame_marks_free)
    flame_marks marks = flame_marks_find(tree, &graph, bounds.most_boxes);
    json_begin_object(json, bounds.inverted ? "inverted" : "upright");
    write_boxes(self, &graph, known);
    json_begin_array(json, "hiding");
    for (size_t i = 0; i < functions->count; i++) {
        FOR_EACH (const uint32_t, box, marks.items[functions->items[i].number])
            json_unsigned(json, NULL, *box);
        json_unsigned(json, NULL, 0);
    }
    json_end_array(json);
    json_end_object(json);
}

/* A row is its name's place, its own amount and its total, and in a diff its total before. Drops
 * the rows that there is no room for. */
static void write_totals(sheet *self, const char *key, breakdown *rows, name_numbers *known)
{
    json_writer *json = self->json;
    json_begin_object(json, key);
    json_unsigned(json, "count", rows->count);
    rows->count = number_min(rows->count, MOST_TOTALS);
    json_begin_array(json, "rows");
    FOR_EACH (const breakdown_row, row, *rows) {
        json_unsigned(json, NULL, place_of(known, row->name));
        json_unsigned(json, NULL, row->self);
        json_unsigned(json, NULL, row->total);
        if (self->whole->base != NULL)
            json_unsigned(json, NULL, row->total_before);
    }
    json_end_array(json);
    json_end_object(json);
}

/* In a diff, a metric that one run did not measure would look all new or all gone. */
static bool has_graph(const report *whole, metric which)
{
    return which == whole->metric ||
           (html_offers(whole, which) && (whole->base == NULL || report_compares(whole, which)));
}

static void write_graphs(sheet *self, size_t most_boxes, name_numbers *known)
{
    uint32_t only_site = self->whole->options->site;
    SCOPED_BY(stack_tree_free)
    stack_tree by_function = stack_tree_build(self->whole, BY_FUNCTION, METRIC_KINDS, only_site);
    SCOPED_BY(stack_tree_free)
    stack_tree by_module = stack_tree_build(self->whole, BY_MODULE, METRIC_KINDS, only_site);
    json_begin_object(self->json, "flames");
    for (metric which = 0; which < METRIC_KINDS; which++) {
        if (!has_graph(self->whole, which))
            continue;
        stack_tree_weigh(&by_function, which);
        stack_tree_weigh(&by_module, which);
        SCOPED breakdown functions = breakdown_of_tree(&by_function);
        SCOPED breakdown modules = breakdown_of_tree(&by_module);
        json_begin_object(self->json, metric_describe(which)->name);
        write_totals(self, "functions", &functions, known);
        write_totals(self, "modules", &modules, known);
        write_graph(self, &by_function, &functions, (flame_bounds){false, most_boxes, 0}, known);
        write_graph(self, &by_function, &functions, (flame_bounds){true, most_boxes, 0}, known);
        json_end_object(self->json);
    }
    json_end_object(self->json);
}

void html_flame_fields(sheet *self)
{
    size_t graph_count = 0;
    for (metric which = 0; which < METRIC_KINDS; which++)
        graph_count += has_graph(self->whole, which) ? 2 : 0;
    size_t most_boxes = graph_count * MOST_BOXES > ALL_BOXES ? ALL_BOXES / graph_count : MOST_BOXES;
    if (self->whole->base != NULL)
        most_boxes = most_boxes * 2 / 3; /* a box of a diff has more figures */

    name_numbers known = {0};
    write_graphs(self, most_boxes, &known);
    row_texts(self, "flame_names", known.names.items, known.names.count);
    id_map_free(&known.numbers);
    ARRAY_FREE(known.names);
}
