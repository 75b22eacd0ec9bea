/* Flame graphs of seeded random stacks, against sums over the stacks themselves. */
#include "analyzer/query/flame.h"
#include "common/base/number.h"
#include "tests/support/drawn_profile.h"

enum { STACKS = 300, DEEPEST = 6 };

typedef struct {
    report *whole;
    stack_tree tree;
} weighed_profile;

static weighed_profile weigh(profile *drawn)
{
    static const report_options options;
    weighed_profile self = {.whole = report_from_profile(drawn, &options)};
    self.tree = stack_tree_build(self.whole, BY_FUNCTION, METRIC_KINDS, 0);
    stack_tree_weigh(&self.tree, METRIC_ALLOCATED);
    return self;
}

static void free_weighed(weighed_profile *self, profile *drawn)
{
    stack_tree_free(&self->tree);
    report_destroy(self->whole);
    profile_free(drawn);
}

/* A stack is a letter for each function, root first. */
typedef struct {
    char letters[DEEPEST + 1];
    uint64_t bytes;
} lettered_stack;

static void draw_stacks(profile *drawn, uint64_t dice, lettered_stack stacks[STACKS])
{
    drawn_start(drawn);
    for (lettered_stack *one = stacks; one < stacks + STACKS; one++) {
        char text[4 * DEEPEST + 1];
        *one = (lettered_stack){.bytes = 1 + number_scramble(dice++) % 1000};
        for (size_t i = 0, depth = 1 + number_scramble(dice++) % DEEPEST; i < depth; i++) {
            one->letters[i] = (char)('a' + number_scramble(dice++) % 4);
            snprintf(text + 4 * i, 5, "%c:1 ", one->letters[i]);
        }
        drawn_origin(drawn, "/a.c", text, (cost){.calls = 1, .bytes = one->bytes});
    }
}

static uint64_t bytes_under(const flame_graph *graph, uint32_t id, const lettered_stack *stacks,
                            bool inverted)
{
    uint64_t bytes = 0;
    for (const lettered_stack *one = stacks; one < stacks + STACKS; one++) {
        size_t length = strlen(one->letters);
        bool matches = graph->boxes.items[id].depth <= length;
        for (const flame_box *box = &graph->boxes.items[id]; matches && box->depth > 0;
             box = &graph->boxes.items[box->parent])
            matches =
                one->letters[inverted ? length - box->depth : box->depth - 1] == box->function[0];
        bytes += matches ? one->bytes : 0;
    }
    return bytes;
}

/* Checks that each box is its own amount and its children's, and returns the named boxes. */
static size_t check_sums(const flame_graph *graph)
{
    size_t named = 0;
    for (uint32_t id = 0; id < graph->boxes.count; id++) {
        uint64_t sum = graph->boxes.items[id].self.value;
        for (uint32_t child = id + 1; child < graph->boxes.count; child++)
            sum +=
                graph->boxes.items[child].parent == id ? graph->boxes.items[child].total.value : 0;
        assert_int_equal(sum, graph->boxes.items[id].total.value);
        assert_int_equal(graph->boxes.items[id].function == NULL,
                         graph->boxes.items[id].merged > 0);
        named += id > 0 && graph->boxes.items[id].function != NULL;
    }
    return named;
}

static void pruning_keeps_every_figure_exact_both_ways_up(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        profile drawn;
        lettered_stack stacks[STACKS];
        draw_stacks(&drawn, seed << 32, stacks);
        weighed_profile one = weigh(&drawn);
        for (int inverted = 0; inverted < 2; inverted++) {
            size_t most_boxes = 1 + seed * seed * 3;
            flame_graph graph = flame_make(&one.tree, (flame_bounds){inverted, most_boxes, 0});
            size_t named = check_sums(&graph);
            uint64_t narrowest = UINT64_MAX, widest_merged = 0;
            for (uint32_t id = 0; id < graph.boxes.count; id++) {
                const flame_box *box = &graph.boxes.items[id];
                if (box->function == NULL) {
                    widest_merged = number_max(widest_merged, box->total.value / box->merged);
                    continue;
                }
                narrowest = number_min(narrowest, box->total.value);
                assert_int_equal(box->total.value, bytes_under(&graph, id, stacks, inverted));
            }
            assert_true(named == most_boxes || (named < most_boxes && widest_merged == 0));
            assert_true(widest_merged <= narrowest);
            flame_free(&graph);
        }
        free_weighed(&one, &drawn);
    }
}

static bool hides(const flame_graph *graph, uint32_t id, const lettered_stack *one, bool inverted,
                  char letter)
{
    size_t length = strlen(one->letters), shown = graph->boxes.items[id].depth - 1;
    char letters[DEEPEST + 1] = "";
    for (size_t i = 0; i < length; i++)
        letters[i] = one->letters[inverted ? length - 1 - i : i];
    bool matches = length > shown && strchr(letters + shown, letter) != NULL;
    for (uint32_t at = graph->boxes.items[id].parent; matches && at != 0;
         at = graph->boxes.items[at].parent)
        matches = letters[graph->boxes.items[at].depth - 1] == graph->boxes.items[at].function[0];
    for (uint32_t other = 1; matches && other < graph->boxes.count; other++)
        matches = graph->boxes.items[other].parent != graph->boxes.items[id].parent ||
                  graph->boxes.items[other].function == NULL ||
                  graph->boxes.items[other].function[0] != letters[shown];
    return matches;
}

/* With room for all marks, they are exact. With none, each function is still somewhere. */
static void check_marks(const flame_graph *graph, const box_list *marks, char letter,
                        const lettered_stack *stacks, size_t most_marks)
{
    bool is_somewhere = marks->count > 0;
    for (uint32_t id = 1; id < graph->boxes.count; id++) {
        const char *name = graph->boxes.items[id].function;
        bool is_hidden = false, is_marked = false;
        for (size_t i = 0; i < STACKS && name == NULL; i++)
            is_hidden |= hides(graph, id, &stacks[i], graph->inverted, letter);
        for (size_t i = 0; i < marks->count; i++)
            is_marked |= marks->items[i] == id;
        assert_true(is_marked == is_hidden || (is_hidden && most_marks == 0));
        is_somewhere |= name != NULL && name[0] == letter;
    }
    assert_true(is_somewhere);
}

static void merged_boxes_know_the_functions_that_they_hide(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        profile drawn;
        lettered_stack stacks[STACKS];
        draw_stacks(&drawn, seed << 32, stacks);
        weighed_profile one = weigh(&drawn);
        flame_bounds bounds = {seed % 2, 1 + seed / 4 * (seed / 4), 0};
        size_t most_marks = seed / 2 % 2 * 1000;
        flame_graph graph = flame_make(&one.tree, bounds);
        flame_marks marks = flame_marks_find(&one.tree, &graph, most_marks);
        assert_int_equal(marks.count, 5);
        for (size_t name = 1; name < marks.count; name++)
            check_marks(&graph, &marks.items[name], one.tree.names.items[name].text[0], stacks,
                        most_marks);
        flame_marks_free(&marks);
        flame_free(&graph);
        free_weighed(&one, &drawn);
    }
}

static void a_very_deep_stack_ends_in_a_merged_branch(void **state)
{
    (void)state;
    char text[4 * 1000 + 1];
    for (size_t i = 0; i < 1000; i++)
        snprintf(text + 4 * i, 5, "f:1 ");
    profile drawn;
    drawn_start(&drawn);
    drawn_origin(&drawn, "/a.c", text, (cost){.calls = 1, .bytes = 77});
    weighed_profile one = weigh(&drawn);
    for (int inverted = 0; inverted < 2; inverted++) {
        flame_graph graph = flame_make(&one.tree, (flame_bounds){inverted, 1000, 0});
        assert_int_equal(check_sums(&graph), FLAME_MAX_DEPTH);
        assert_int_equal(graph.boxes.items[graph.boxes.count - 1].merged, 1);
        assert_int_equal(graph.boxes.items[graph.boxes.count - 1].self.value, 77);
        flame_free(&graph);
    }
    free_weighed(&one, &drawn);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pruning_keeps_every_figure_exact_both_ways_up),
        cmocka_unit_test(merged_boxes_know_the_functions_that_they_hide),
        cmocka_unit_test(a_very_deep_stack_ends_in_a_merged_branch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
