#include "recorder/reach/graph.h"

#define NO_NUMBER UINT32_MAX

void graph_flood(const graph *self, uint32_t start, uint8_t *marks, uint8_t mark,
                 node_list *reached)
{
    if (marks[start] != 0)
        return;
    size_t next = reached->count;
    marks[start] = mark;
    node_list_add(reached, start);
    for (; next < reached->count; next++) {
        const uint32_t *first = &self->first.items[reached->items[next]];
        for (uint32_t edge = first[0]; edge < first[1]; edge++) {
            uint32_t target = self->targets.items[edge];
            if (marks[target] == 0) {
                marks[target] = mark;
                node_list_add(reached, target);
            }
        }
    }
}

graph graph_reverse(const graph *self)
{
    graph out = {0};
    uint32_t count = graph_node_count(self);
    ARRAY_EXTEND(out.first, count + 1);
    ARRAY_EXTEND(out.targets, self->targets.count);
    for (size_t edge = 0; edge < self->targets.count; edge++)
        out.first.items[self->targets.items[edge]]++;
    for (uint32_t node = 0; node < count; node++)
        out.first.items[node + 1] += out.first.items[node];
    for (uint32_t node = 0; node < count; node++)
        for (uint32_t edge = self->first.items[node]; edge < self->first.items[node + 1]; edge++)
            out.targets.items[--out.first.items[self->targets.items[edge]]] = node;
    return out;
}

void graph_free(graph *self)
{
    ARRAY_FREE(self->first);
    ARRAY_FREE(self->targets);
}

/* The working state of Lengauer and Tarjan's algorithm, by number. Simpler ones take quadratic time
 * on a long list whose items are also in a table. */
typedef struct {
    uint32_t *numbers;   /* by node */
    uint32_t *ancestors; /* at first the parent in the search; path compression moves it up */
    uint32_t *semi, *best;
    node_list path;
} dominator_search;

static uint32_t *new_numbers(uint32_t count)
{
    return memory_resize(NULL, count, sizeof(uint32_t));
}

static void number_nodes(dominator_search *self, const graph *edges, dominator_tree *tree)
{
    uint32_t top = graph_node_count(edges) - 1, *next_edge = self->semi;
    memset(self->numbers, 0xff, (top + (size_t)1) * sizeof *self->numbers);
    self->numbers[top] = self->ancestors[0] = 0;
    tree->nodes[0] = tree->branches[0] = top;
    tree->count = 1;
    next_edge[0] = edges->first.items[top];
    for (uint32_t at = 0;;) {
        if (next_edge[at] == edges->first.items[tree->nodes[at] + 1]) {
            if (at == 0)
                return;
            at = self->ancestors[at];
            continue;
        }
        uint32_t target = edges->targets.items[next_edge[at]++];
        if (self->numbers[target] != NO_NUMBER)
            continue;
        uint32_t number = self->numbers[target] = tree->count++;
        tree->nodes[number] = target;
        tree->branches[number] = at == 0 ? target : tree->branches[at];
        self->ancestors[number] = at;
        next_edge[number] = edges->first.items[target];
        at = number;
    }
}

/* Of `number` and its ancestors above `done`, the one with the lowest semidominator. */
static uint32_t evaluate(dominator_search *self, uint32_t number, uint32_t done)
{
    if (number <= done)
        return number;
    for (uint32_t at = number; self->ancestors[at] > done; at = self->ancestors[at])
        node_list_add(&self->path, at);
    while (self->path.count > 0) {
        uint32_t at = self->path.items[--self->path.count], above = self->ancestors[at];
        if (self->semi[self->best[above]] < self->semi[self->best[at]])
            self->best[at] = self->best[above];
        self->ancestors[at] = self->ancestors[above];
    }
    return self->best[number];
}

/* Until its dominator is set, a node's place there links the nodes with the same semidominator. */
static void find_dominators(dominator_search *self, const graph *reversed, dominator_tree *tree)
{
    uint32_t *waiting = memory_allocate(tree->count, sizeof *waiting), *found = tree->dominators;
    for (uint32_t number = 0; number < tree->count; number++)
        self->semi[number] = self->best[number] = number;
    for (uint32_t number = tree->count; number-- > 0;) {
        for (uint32_t next = waiting[number], at; (at = next) != 0;) {
            uint32_t lowest = evaluate(self, at, number);
            next = found[at];
            found[at] = self->semi[lowest] < number ? lowest : number;
        }
        const uint32_t *first = &reversed->first.items[tree->nodes[number]];
        for (uint32_t edge = first[0]; edge < first[1]; edge++) {
            uint32_t source = self->numbers[reversed->targets.items[edge]];
            uint32_t semi =
                source != NO_NUMBER ? self->semi[evaluate(self, source, number)] : number;
            if (semi < self->semi[number])
                self->semi[number] = semi;
        }
        found[number] = waiting[self->semi[number]];
        waiting[self->semi[number]] = number;
    }
    found[0] = 0;
    for (uint32_t number = 1; number < tree->count; number++)
        if (found[number] != self->semi[number])
            found[number] = found[found[number]];
    free(waiting);
}

dominator_tree graph_dominators(graph *self, const graph *reversed)
{
    uint32_t count = graph_node_count(self);
    dominator_tree tree = {0, new_numbers(count), new_numbers(count), new_numbers(count)};
    dominator_search search = {
        new_numbers(count), new_numbers(count), new_numbers(count), new_numbers(count), {0}};
    number_nodes(&search, self, &tree);
    graph_free(self);
    find_dominators(&search, reversed, &tree);
    free(search.numbers);
    free(search.ancestors);
    free(search.semi);
    free(search.best);
    ARRAY_FREE(search.path);
    return tree;
}

void dominator_tree_free(dominator_tree *self)
{
    free(self->nodes);
    free(self->dominators);
    free(self->branches);
}
