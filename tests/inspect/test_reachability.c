/* Leaks and holders of random heaps, against a model that tries every block's removal. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "common/base/number.h"
#include "recorder/reach/holders.h"
#include "recorder/reach/lost.h"

enum { MOST_BLOCKS = 48, ROOTS = 4, ROOT_WORDS = 2, SLOT_WORDS = 6, NODES = MOST_BLOCKS + ROOTS };
#define BASE ((uint64_t)0x550000000000)

/* Block N has origin N + 1, and lies at the start of slot N. The roots follow the slots. */
typedef struct {
    uint32_t count;
    uint64_t sizes[MOST_BLOCKS], memory[MOST_BLOCKS * SLOT_WORDS + ROOTS * ROOT_WORDS];
    bool points[NODES][NODES];
} model;

typedef struct {
    block_census census;
    heap_scan scan;
    inspection found;
    holder_groups groups;
} result;

static uint64_t draw(uint64_t *seed, uint64_t limit)
{
    return number_scramble(++*seed) % limit;
}

static void make_heap(model *self, uint64_t seed)
{
    *self = (model){.count = 1 + (uint32_t)draw(&seed, MOST_BLOCKS)};
    uint64_t density = 1 + draw(&seed, 9);
    for (uint32_t i = 0; i < self->count; i++)
        self->sizes[i] = 9 + draw(&seed, SLOT_WORDS * 8 - 8);
    for (size_t word = 0; word < COUNT_OF(self->memory); word++) {
        bool in_root = word >= (size_t)MOST_BLOCKS * SLOT_WORDS;
        size_t source = in_root
                            ? MOST_BLOCKS + (word - (size_t)MOST_BLOCKS * SLOT_WORDS) / ROOT_WORDS
                            : word / SLOT_WORDS;
        uint64_t target = draw(&seed, self->count), offset = draw(&seed, 3) * draw(&seed, 24);
        if (!in_root && draw(&seed, 10) >= density)
            continue;
        self->memory[word] = BASE + target * SLOT_WORDS * 8 + offset;
        if (offset <= self->sizes[target] &&
            (in_root || (word % SLOT_WORDS + 1) * 8 <= self->sizes[source]))
            self->points[source][target] = true;
    }
}

static void visit(const model *self, size_t node, size_t removed, bool *seen)
{
    if (node == removed || seen[node])
        return;
    seen[node] = true;
    for (size_t target = 0; target < self->count; target++)
        if (self->points[node][target])
            visit(self, target, removed, seen);
}

static void reach_without(const model *self, size_t removed, bool *seen)
{
    memset(seen, 0, NODES);
    for (size_t root = MOST_BLOCKS; root < NODES; root++)
        visit(self, root, removed, seen);
}

static void take_roots(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    result *self = context;
    for (size_t i = 0, word = (address - BASE) / 8; i < count; i++, word++) {
        uint32_t target = census_find(&self->census, words[i]);
        if (word >= (size_t)MOST_BLOCKS * SLOT_WORDS && target != CENSUS_NONE)
            scan_add_root_edge(
                &self->scan,
                (root_edge){(uint32_t)(word - (size_t)MOST_BLOCKS * SLOT_WORDS) / ROOT_WORDS,
                            target},
                false);
    }
}

static void analyse(result *self, const uint64_t *memory, size_t words, const uint32_t *likeness)
{
    self->scan = (heap_scan){.census = &self->census};
    census_index(&self->census);
    for (size_t at = 0; at < words; at += 37) /* in pieces that cut through blocks */
        scan_words(&self->scan, BASE + at * 8, memory + at, number_min(37, words - at), take_roots,
                   self);
    uint8_t *fates = scan_finish(&self->scan, ROOTS);
    graph reversed = graph_reverse(&self->scan.edges);
    lost_find(&self->census, &self->scan.edges, &reversed, fates, NULL, NULL, &self->found);
    dominator_tree tree = graph_dominators(&self->scan.edges, &reversed);
    self->groups.likeness = likeness;
    holders_find(&self->census, &tree, &self->groups, &self->found);
    dominator_tree_free(&tree);
    graph_free(&reversed);
    free(fates);
}

static void free_result(result *self)
{
    census_free(&self->census);
    inspection_free(&self->found);
    holder_groups_free(&self->groups);
}

static void check_leaks(const model *heap_model, const inspection *found)
{
    bool live[NODES], leads[MOST_BLOCKS][NODES] = {0};
    uint64_t bytes[MOST_BLOCKS] = {0}, heads[MOST_BLOCKS] = {0}, cycles[MOST_BLOCKS] = {0};
    reach_without(heap_model, NODES, live);
    for (size_t i = 0; i < found->leaks.count; i++) {
        bytes[found->leaks.items[i].origin - 1] += found->leaks.items[i].bytes;
        heads[found->leaks.items[i].origin - 1] += found->leaks.items[i].direct_blocks;
        cycles[found->leaks.items[i].origin - 1] += found->leaks.items[i].cycles;
    }
    for (size_t i = 0; i < heap_model->count; i++)
        visit(heap_model, i, NODES, leads[i]);
    for (size_t i = 0; i < heap_model->count; i++) {
        bool is_head = !live[i], is_in_cycle = false;
        for (size_t j = 0; j < heap_model->count; j++) {
            is_head &= !leads[j][i] || (leads[i][j] && i <= j); /* the first origin of a cycle */
            is_in_cycle |= i != j && leads[j][i] && leads[i][j];
        }
        assert_int_equal(bytes[i], live[i] ? 0 : heap_model->sizes[i]);
        assert_int_equal(heads[i], is_head);
        assert_int_equal(cycles[i], is_head && is_in_cycle);
    }
}

/* What a node holds is what its removal would free. The holders share out all that is reached. */
static void check_holders(const model *heap_model, const result *got)
{
    bool live[NODES], left[NODES];
    uint64_t reached_bytes = 0, held_bytes = 0, shared_out_bytes = 0;
    reach_without(heap_model, NODES, live);
    for (size_t i = 0; i < heap_model->count; i++)
        reached_bytes += live[i] ? heap_model->sizes[i] : 0;
    for (size_t i = 0; i < got->groups.all.count; i++) {
        holder_group example = got->groups.all.items[i];
        if (example.kept == 0)
            continue;
        const holder_node *holder = &got->found.holders.items[example.kept - 1];
        size_t node = example.node < heap_model->count
                          ? example.node
                          : example.node - heap_model->count + MOST_BLOCKS;
        uint64_t freed_bytes = 0;
        reach_without(heap_model, node, left);
        for (size_t j = 0; j < heap_model->count; j++)
            freed_bytes += live[j] && !left[j] ? heap_model->sizes[j] : 0;
        assert_int_equal(holder->held_bytes, freed_bytes);
        held_bytes += holder->parent == 0 ? holder->held_bytes : 0;
        memset(left, 0, sizeof left);
        visit(heap_model, example.root - heap_model->count + MOST_BLOCKS, NODES, left);
        assert_true(left[node]);
    }
    for (size_t i = 0; i < got->found.shares.count; i++)
        shared_out_bytes += got->found.shares.items[i].bytes;
    assert_int_equal(held_bytes, reached_bytes);
    assert_int_equal(shared_out_bytes, reached_bytes);
}

static void leaks_and_holders_equal_the_naive_model(void **state)
{
    (void)state;
    uint32_t likeness[MOST_BLOCKS + 1];
    for (uint32_t i = 0; i <= MOST_BLOCKS; i++)
        likeness[i] = 2 * i + 1;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        static model heap_model;
        result got = {0};
        make_heap(&heap_model, seed << 20);
        for (uint32_t i = heap_model.count; i-- > 0;)
            *ARRAY_PUSH(got.census.blocks) =
                (live_block){.start = BASE + (uint64_t)i * SLOT_WORDS * 8,
                             .size = heap_model.sizes[i],
                             .origin = i + 1};
        analyse(&got, heap_model.memory, COUNT_OF(heap_model.memory), likeness);
        check_leaks(&heap_model, &got.found);
        check_holders(&heap_model, &got);
        free_result(&got);
    }
}

/* Each list is far deeper than a stack would allow a recursion to go. */
static void long_lists_are_one_step_and_one_lost_cycle(void **state)
{
    (void)state;
    enum { LENGTH = 400000, FIRST = MOST_BLOCKS * SLOT_WORDS + ROOTS * ROOT_WORDS };
    size_t words = FIRST + 4 * (size_t)LENGTH;
    uint64_t *memory = memory_allocate(words, sizeof *memory);
    result got = {0};
    memory[FIRST - 1] = BASE + FIRST * sizeof *memory;
    for (size_t i = 0; i < 2 * (size_t)LENGTH; i++) {
        size_t word = FIRST + 2 * i, next = i == 2 * LENGTH - 1 ? FIRST + 2 * LENGTH : word + 2;
        memory[word] = i != LENGTH - 1 ? BASE + next * 8 : 0;
        memory[word + 1] = i % LENGTH != 0 ? BASE + (word - 2) * 8 : 0;
        *ARRAY_PUSH(got.census.blocks) =
            (live_block){.start = BASE + word * 8, .size = 16, .origin = 1};
    }
    analyse(&got, memory, words, (uint32_t[]){0, 1});
    assert_int_equal(got.found.holders.count, 2);
    assert_int_equal(got.found.holders.items[1].blocks, LENGTH);
    assert_int_equal(got.found.leaks.count, 1);
    assert_int_equal(got.found.leaks.items[0].blocks, LENGTH);
    assert_int_equal(got.found.leaks.items[0].direct_blocks, 1);
    free_result(&got);
    free(memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaks_and_holders_equal_the_naive_model),
        cmocka_unit_test(long_lists_are_one_step_and_one_lost_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
