/* A graph grows from its root: the widest box that waits is kept, and its children start to wait.
 * So the narrow branches, which are nearly all of a large tree, are never looked into. Inverted,
 * all of them would be far more than the profile holds. */
#include "analyzer/query/flame.h"

enum { LOOK_AHEAD = 16 };

typedef struct {
    flame_box box;
    uint32_t call;         /* upright: the one that it stands for */
    uint32_t first, count; /* inverted: its climbers */
    bool kept;
    uint32_t first_kept, last_kept, next_kept; /* its children and its sibling, widest first */
    uint32_t place, rest_place;                /* in the result: its own, and its merged box's */
    stack_amount rest;                         /* of the children that were not kept */
} candidate;

/* A stack on its way from its innermost call to its outermost. */
typedef struct {
    uint64_t width;
    uint32_t stack, call;
} climber;

typedef struct {
    const stack_tree *tree;
    uint32_t *homes; /* by stack: a candidate */
    ARRAY(candidate) candidates;
    ARRAY(uint32_t) waiting; /* a binary heap of candidates */

    climber *climbers, *moved;
    uint32_t *next_boxes;    /* like `climbers` */
    uint32_t *boxes_by_name; /* the last candidate of each name */
} grower;

static void add_amount(stack_amount *sum, stack_amount part)
{
    sum->value += part.value;
    sum->before += part.before;
    sum->width += part.width;
}

static bool comes_before(const grower *self, uint32_t first, uint32_t second)
{
    uint64_t first_width = self->candidates.items[first].box.total.width;
    uint64_t second_width = self->candidates.items[second].box.total.width;
    return first_width != second_width ? first_width > second_width : first < second;
}

static void start_waiting(grower *self, uint32_t id)
{
    size_t at = self->waiting.count;
    ARRAY_EXTEND(self->waiting, at + 1);
    uint32_t *heap = self->waiting.items;
    for (; at > 0 && comes_before(self, id, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = id;
}

static uint32_t take_widest(grower *self)
{
    uint32_t *heap = self->waiting.items, widest = heap[0], last = heap[--self->waiting.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < self->waiting.count; at = child) {
        child +=
            child + 1 < self->waiting.count && comes_before(self, heap[child + 1], heap[child]);
        if (comes_before(self, last, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return widest;
}

static uint32_t add_candidate(grower *self, uint32_t parent, uint32_t call_id, uint64_t width)
{
    named_call call = self->tree->calls.items[call_id];
    flame_box box = {.parent = parent,
                     .depth = self->candidates.items[parent].box.depth + 1,
                     .function = self->tree->names.items[call.name].text,
                     .name = call.name,
                     .own = call.own,
                     .total.width = width};
    *ARRAY_PUSH(self->candidates) = (candidate){.box = box, .call = call_id};
    return (uint32_t)self->candidates.count - 1;
}

/* ---- Upright */

static void add_callees(grower *self, uint32_t parent)
{
    const named_call *calls = self->tree->calls.items;
    for (uint32_t id = calls[self->candidates.items[parent].call].first_child; id != 0;
         id = calls[id].next_sibling)
        if (self->tree->sums[id] > 0)
            add_candidate(self, parent, id, self->tree->sums[id]);
}

/* Finds the box in which each stack ends: that of its innermost call that is a candidate.
 * Overwrites the tree's sums. */
static void find_upright_homes(grower *self)
{
    const stack_tree *tree = self->tree;
    const uint64_t none = UINT64_MAX;
    for (size_t id = 1; id < tree->calls.count; id++)
        tree->sums[id] = tree->sums[id] > 0 ? none : 0;
    for (size_t id = 0; id < self->candidates.count; id++)
        tree->sums[self->candidates.items[id].call] = id;
    for (size_t id = 1; id < tree->calls.count; id++)
        if (tree->sums[id] == none)
            tree->sums[id] = tree->sums[tree->calls.items[id].parent];
    for (size_t i = 0; i < tree->stacks.count; i++)
        self->homes[i] = (uint32_t)tree->sums[tree->stacks.items[i]];
}

/* ---- Inverted */

static void start_climbing(grower *self)
{
    const stack_tree *tree = self->tree;
    candidate *root = &self->candidates.items[0];
    self->climbers = memory_resize(NULL, tree->stacks.count + 1, sizeof *self->climbers);
    for (uint32_t i = 0; i < tree->stacks.count; i++)
        if (self->tree->amounts[i].width > 0)
            self->climbers[root->count++] =
                (climber){self->tree->amounts[i].width, i, tree->stacks.items[i]};
    self->moved = memory_resize(NULL, root->count + 1, sizeof *self->moved);
    self->next_boxes = memory_resize(NULL, root->count + 1, sizeof *self->next_boxes);
    self->boxes_by_name = memory_allocate(tree->names.count, sizeof *self->boxes_by_name);
}

/* Moves a box's climbers up by one call, and sorts them by the child that this leads to. */
static void add_callers(grower *self, uint32_t parent)
{
    const named_call *calls = self->tree->calls.items;
    uint32_t first_child = (uint32_t)self->candidates.count, count = 0;
    uint32_t first = self->candidates.items[parent].first;
    for (uint32_t at = first, end = first + self->candidates.items[parent].count; at < end; at++) {
        climber one = self->climbers[at];
        /* A box's climbers are spread over the whole tree, so nearly each would miss the cache. */
        __builtin_prefetch(&calls[self->climbers[number_min(at + LOOK_AHEAD, end - 1)].call]);
        if (one.call == 0) {
            self->homes[one.stack] = parent;
            continue;
        }
        uint32_t *child = &self->boxes_by_name[calls[one.call].name];
        if (*child < first_child)
            *child = add_candidate(self, parent, one.call, 0);
        self->candidates.items[*child].box.total.width += one.width;
        self->candidates.items[*child].count++;
        self->next_boxes[count] = *child;
        self->moved[count++] = (climber){one.width, one.stack, calls[one.call].parent};
    }
    candidate *all = self->candidates.items;
    for (uint32_t id = first_child; id < self->candidates.count; id++)
        all[id].first = first += all[id].count;
    while (count-- > 0)
        self->climbers[--all[self->next_boxes[count]].first] = self->moved[count];
}

static void finish_climbing(grower *self)
{
    FOR_EACH_ID (const candidate, one, id, self->candidates)
        for (uint32_t i = 0; i < one->count && !one->kept; i++)
            self->homes[self->climbers[one->first + i].stack] = id;
    free(self->climbers);
    free(self->moved);
    free(self->next_boxes);
    free(self->boxes_by_name);
}

/* ---- Either way up */

static void keep(grower *self, uint32_t id)
{
    candidate *all = self->candidates.items, *parent = &all[all[id].box.parent];
    all[id].kept = true;
    if (id == 0)
        return;
    *(parent->last_kept != 0 ? &all[parent->last_kept].next_kept : &parent->first_kept) = id;
    parent->last_kept = id;
}

static void grow(grower *self, flame_bounds bounds)
{
    uint64_t width = 0;
    for (size_t i = 0; i < self->tree->stacks.count; i++)
        width += self->tree->amounts[i].width;
    uint64_t least_width = bounds.least_share > 0 ? width / bounds.least_share : 0;
    start_waiting(self, 0);
    for (size_t kept = 0; kept <= bounds.most_boxes && self->waiting.count > 0; kept++) {
        uint32_t id = take_widest(self), child = (uint32_t)self->candidates.count;
        keep(self, id);
        (bounds.inverted ? add_callers : add_callees)(self, id);
        for (; child < self->candidates.count; child++) {
            const flame_box *box = &self->candidates.items[child].box;
            if (box->depth <= FLAME_MAX_DEPTH && box->total.width >= least_width)
                start_waiting(self, child);
        }
    }
}

static void add_up(grower *self)
{
    candidate *all = self->candidates.items;
    for (size_t i = 0; i < self->tree->stacks.count; i++)
        add_amount(&all[self->homes[i]].box.self, self->tree->amounts[i]);
    for (size_t id = 0; id < self->candidates.count; id++)
        all[id].box.total = all[id].box.self;
    for (size_t id = self->candidates.count; id-- > 1;) {
        candidate *parent = &all[all[id].box.parent];
        add_amount(&parent->box.total, all[id].box.total);
        if (!all[id].kept) {
            parent->box.merged++;
            add_amount(&parent->rest, all[id].box.total);
        }
    }
}

static void put_in_order(grower *self, flame_graph *out)
{
    candidate *all = self->candidates.items;
    *ARRAY_PUSH(out->boxes) = all[0].box;
    for (uint32_t id = 0;;) {
        candidate *one = &all[id];
        out->boxes.items[one->place].merged = 0;
        if (one->first_kept != 0) {
            id = one->first_kept;
            one->first_kept = all[id].next_kept;
            all[id].place = (uint32_t)out->boxes.count;
            *ARRAY_PUSH(out->boxes) = all[id].box;
            out->boxes.items[all[id].place].parent = one->place;
            continue;
        }
        one->rest_place = (uint32_t)out->boxes.count;
        if (one->box.merged > 0)
            *ARRAY_PUSH(out->boxes) = (flame_box){.parent = one->place,
                                                  .depth = one->box.depth + 1,
                                                  .merged = one->box.merged,
                                                  .self = one->rest,
                                                  .total = one->rest};
        if (id == 0)
            break;
        id = one->box.parent;
    }
    for (size_t id = 1; id < self->candidates.count; id++)
        if (!all[id].kept)
            all[id].place = all[all[id].box.parent].rest_place;
    for (size_t i = 0; i < self->tree->stacks.count; i++)
        self->homes[i] = all[self->homes[i]].place;
}

flame_graph flame_make(stack_tree *tree, flame_bounds bounds)
{
    flame_graph graph = {.inverted = bounds.inverted,
                         .homes = memory_allocate(tree->stacks.count + 1, sizeof(uint32_t))};
    grower state = {.tree = tree, .homes = graph.homes};
    ARRAY_PUSH(state.candidates)->box.function = "";
    if (bounds.inverted) {
        start_climbing(&state);
        grow(&state, bounds);
        finish_climbing(&state);
    } else {
        stack_tree_sum(tree, offsetof(stack_amount, width));
        grow(&state, bounds);
        find_upright_homes(&state);
    }
    add_up(&state);
    put_in_order(&state, &graph);
    ARRAY_FREE(state.candidates);
    ARRAY_FREE(state.waiting);
    return graph;
}

void flame_free(flame_graph *self)
{
    ARRAY_FREE(self->boxes);
    free(self->homes);
}
