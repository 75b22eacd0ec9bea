/* speedscope's own format: one sampled profile of the metric, with stacks merged by function. */
#include "analyzer/export/export.h"
#include "analyzer/query/stack_tree.h"
#include "analyzer/render/json_writer.h"

/* speedscope runs out of stack on a few thousand frames, so a deeper stack loses its middle. */
enum { FRAMES_AT_EACH_END = 500 };

enum { FRAME_OTHERS, FRAME_GAP, FIXED_FRAMES };

/* Returns the stacks, as far as --top allows. speedscope first shows samples in the
 * order of the file, so they come as in a flame graph, widest first. */
static ranking order_samples(stack_tree *tree, size_t limit)
{
    stack_tree_sum(tree, offsetof(stack_amount, value));
    SCOPED ranking widest = ARRAY_RANK(tree->calls, 0, place > 0, tree->sums[place]);
    SCOPED ranking kept = ARRAY_RANK(tree->stacks, limit, true, tree->amounts[place].value);

    /* A call's callees are laid out from its left edge, and what is left at the end is its own. */
    SCOPED uint64_t *edges = memory_allocate(tree->calls.count, sizeof *edges);
    FOR_EACH (const ranked, next, widest) {
        uint32_t parent = tree->calls.items[next->index].parent;
        edges[next->index] = edges[parent];
        edges[parent] += next->score;
    }
    ranking samples = {0};
    for (size_t i = 0; i < kept.count; i++)
        ranking_offer(&samples, kept.items[i].index,
                      UINT64_MAX - edges[tree->stacks.items[kept.items[i].index]]);
    ranking_finish(&samples);
    return samples;
}

static void write_frame(json_writer *json, const char *name, const char *file)
{
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    if (file[0] != '\0')
        json_string(json, "file", file);
    json_end_object(json);
}

/* Writes the table of frames. Returns each name's index in it; the caller frees the array. */
static uint32_t *write_frames(json_writer *json, const stack_tree *tree, const ranking *samples)
{
    const report *whole = tree->whole;
    const named_call *calls = tree->calls.items;
    uint32_t *numbers = memory_allocate(tree->names.count, sizeof *numbers), next = FIXED_FRAMES;
    write_frame(json, OTHER_STACKS_NAME, "");
    write_frame(json, "[frames left out]", "");
    for (size_t i = 0; i < samples->count; i++) {
        for (size_t id = tree->stacks.items[samples->items[i].index]; id; id = calls[id].parent) {
            const call_name *name = &tree->names.items[calls[id].name];
            if (numbers[calls[id].name] != 0)
                continue;
            numbers[calls[id].name] = next++;
            stack_frame first = {.file = ""};
            if (name->location != 0)
                first = stack_frame_at(&whole->profile->catalog, whole->index, name->location,
                                       name->frame_depth);
            write_frame(json, name->text, first.file);
        }
    }
    return numbers;
}

static void write_stack(json_writer *json, const named_call *calls, size_t id,
                        const uint32_t *numbers)
{
    uint32_t path[2 * FRAMES_AT_EACH_END + 1];
    size_t count = 0;
    for (; id != 0; id = calls[id].parent) {
        if (count < FRAMES_AT_EACH_END || calls[id].depth <= FRAMES_AT_EACH_END)
            path[count++] = numbers[calls[id].name];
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
    SCOPED name_list notes = export_notes(whole);
    SCOPED text_builder name;
    fprintf(text_begin(&name), "%s: %s", report_metric_title(whole, whole->metric).text,
            export_main_process(whole)->command);
    for (size_t i = 0; i < notes.count; i++)
        fprintf(name.out, " (%s)", notes.items[i]);
    json_string(json, "name", text_finish(&name));
}

bool render_speedscope(FILE *out, const report *whole, UNUSED error *failure)
{
    SCOPED_BY(stack_tree_free)
    stack_tree tree = stack_tree_build(whole, BY_FUNCTION, whole->metric, whole->options->site);
    SCOPED ranking samples = order_samples(&tree, whole->options->top);
    uint64_t others = tree.sums[0] - ARRAY_SUM(samples, tree.amounts[item->index].value);

    json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(&json, "exporter", "heapprof@" HEAPPROF_VERSION);
    json_string(&json, "name", export_main_process(whole)->command);
    json_begin_object(&json, "shared");
    json_begin_array(&json, "frames");
    SCOPED uint32_t *numbers = write_frames(&json, &tree, &samples);
    json_end_array(&json);
    json_end_object(&json);

    json_begin_array(&json, "profiles");
    json_begin_object(&json, NULL);
    json_string(&json, "type", "sampled");
    write_name(&json, whole);
    json_string(&json, "unit", metric_describe(whole->metric)->is_bytes ? "bytes" : "none");
    json_unsigned(&json, "startValue", 0);
    json_unsigned(&json, "endValue", tree.sums[0]);
    json_begin_array(&json, "samples");
    for (size_t i = 0; i < samples.count && !ferror(out); i++)
        write_stack(&json, tree.calls.items, tree.stacks.items[samples.items[i].index], numbers);
    if (others > 0) {
        json_begin_array(&json, NULL);
        json_unsigned(&json, NULL, FRAME_OTHERS);
        json_end_array(&json);
    }
    json_end_array(&json);
    json_begin_array(&json, "weights");
    for (size_t i = 0; i < samples.count; i++)
        json_unsigned(&json, NULL, tree.amounts[samples.items[i].index].value);
    if (others > 0)
        json_unsigned(&json, NULL, others);
    json_end_array(&json);
    json_end_object(&json);
    json_end_array(&json);
    json_end_object(&json);
    fputc('\n', out);

    return true;
}
