/* speedscope's own format: one sampled profile of the metric, with stacks merged by function. */
#include "analyzer/export/export.h"
#include "analyzer/render/json_writer.h"
#include "common/base/id_map.h"
#include "common/base/text.h"

/* speedscope runs out of stack on a few thousand frames, so a deeper stack loses its middle. */
enum { FRAMES_AT_EACH_END = 500 };

enum { FRAME_OTHERS, FRAME_GAP, FIXED_FRAMES };

/* Starts `*out` with the nodes that have a figure of their own, as far as --top allows. speedscope
 * first shows samples in the order of the file, so they come as in a flame graph, widest first. */
static void order_samples(const call_tree *tree, size_t limit, ranking *out)
{
    ranking widest = {0}, kept = {.limit = limit};
    for (size_t node = 1; node < tree->count; node++) {
        ranking_offer(&widest, node, tree->items[node].total);
        if (tree->items[node].self > 0)
            ranking_offer(&kept, node, tree->items[node].self);
    }
    ranking_finish(&widest);
    ranking_finish(&kept);

    /* A node's callees are laid out from its left edge, and what is left at the end is its own. */
    uint64_t *edges = memory_allocate(tree->count, sizeof *edges);
    for (size_t i = 0; i < widest.count; i++) {
        const call_node *node = &tree->items[widest.items[i].index];
        edges[widest.items[i].index] = edges[node->parent];
        edges[node->parent] += node->total;
    }
    *out = (ranking){0};
    for (size_t i = 0; i < kept.count; i++)
        ranking_offer(out, kept.items[i].index, UINT64_MAX - edges[kept.items[i].index]);
    ranking_finish(out);
    free(edges);
    ranking_free(&kept);
    ranking_free(&widest);
}

static const char *file_of(const report *whole, const call_node *node)
{
    const run_catalog *catalog = &whole->profile->catalog;
    return node->location != 0
               ? stack_frame_at(catalog, whole->index, node->location, node->frame_depth).file
               : "";
}

static void write_frame(json_writer *json, const char *name, const char *file)
{
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    if (file[0] != '\0')
        json_string(json, "file", file);
    json_end_object(json);
}

/* Writes the table of frames. Returns each node's index in it, as an array that the caller frees.
 */
static uint32_t *write_frames(json_writer *json, const report *whole, const call_tree *tree,
                              const ranking *samples)
{
    uint32_t *numbers = memory_allocate(tree->count, sizeof *numbers);
    id_map frames = {0};
    write_frame(json, OTHER_STACKS_NAME, "");
    write_frame(json, "[frames left out]", "");
    for (size_t i = 0; i < samples->count; i++) {
        size_t id = samples->items[i].index;
        for (; id != 0 && numbers[id] == 0; id = tree->items[id].parent) {
            const call_node *node = &tree->items[id];
            uint32_t next = (uint32_t)frames.count + FIXED_FRAMES;
            numbers[id] = id_map_add(&frames, (uintptr_t)node->function, next);
            if (numbers[id] == next)
                write_frame(json, node->function, file_of(whole, node));
        }
    }
    id_map_free(&frames);
    return numbers;
}

static void write_stack(json_writer *json, const call_tree *tree, size_t id,
                        const uint32_t *numbers)
{
    uint32_t path[2 * FRAMES_AT_EACH_END + 1];
    size_t count = 0;
    for (; id != 0; id = tree->items[id].parent) {
        if (count < FRAMES_AT_EACH_END || tree->items[id].depth <= FRAMES_AT_EACH_END)
            path[count++] = numbers[id];
        else if (count == FRAMES_AT_EACH_END)
            path[count++] = FRAME_GAP;
    }
    json_begin_array(json, NULL);
    while (count > 0)
        json_unsigned(json, NULL, path[--count]);
    json_end_array(json);
}

/* The name is all the text that speedscope shows, so it carries the notes. */
static void write_name(json_writer *json, const report *whole)
{
    name_list notes = export_notes(whole);
    text_builder name;
    fprintf(text_begin(&name), "%s: %s", report_metric_title(whole, whole->metric).text,
            export_main_process(whole)->command);
    for (size_t i = 0; i < notes.count; i++)
        fprintf(name.out, " (%s)", notes.items[i]);
    char *text = text_finish(&name);
    json_string(json, "name", text);
    free(text);
    ARRAY_FREE(notes);
}

bool render_speedscope(FILE *out, const report *whole, error *failure)
{
    (void)failure;
    call_tree tree = {0};
    ranking samples;
    call_tree_build(whole->profile, whole->index, whole->metric, whole->options->site, NULL, &tree);
    order_samples(&tree, whole->options->top, &samples);
    uint64_t others = tree.items[0].total;
    for (size_t i = 0; i < samples.count; i++)
        others -= tree.items[samples.items[i].index].self;

    json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(&json, "exporter", "heapprof@" HEAPPROF_VERSION);
    json_string(&json, "name", export_main_process(whole)->command);
    json_begin_object(&json, "shared");
    json_begin_array(&json, "frames");
    uint32_t *numbers = write_frames(&json, whole, &tree, &samples);
    json_end_array(&json);
    json_end_object(&json);

    json_begin_array(&json, "profiles");
    json_begin_object(&json, NULL);
    json_string(&json, "type", "sampled");
    write_name(&json, whole);
    json_string(&json, "unit", metric_describe(whole->metric)->is_bytes ? "bytes" : "none");
    json_unsigned(&json, "startValue", 0);
    json_unsigned(&json, "endValue", tree.items[0].total);
    json_begin_array(&json, "samples");
    for (size_t i = 0; i < samples.count && !ferror(out); i++)
        write_stack(&json, &tree, samples.items[i].index, numbers);
    if (others > 0) {
        json_begin_array(&json, NULL);
        json_unsigned(&json, NULL, FRAME_OTHERS);
        json_end_array(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "weights");
    for (size_t i = 0; i < samples.count; i++)
        json_unsigned(&json, NULL, tree.items[samples.items[i].index].self);
    if (others > 0)
        json_unsigned(&json, NULL, others);
    json_end_array(&json);
    json_end_object(&json);
    json_end_array(&json);
    json_end_object(&json);
    fputc('\n', out);

    free(numbers);
    ranking_free(&samples);
    ARRAY_FREE(tree);
    return true;
}
