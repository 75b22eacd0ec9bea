#include "recorder/types/owners.h"

typedef struct {
    uint32_t source, target, step;
} waiting_edge;

/* What is asked of the target of every edge. One byte a node stays in the cache. */
typedef struct {
    uint8_t claim : 3, is_reached : 1, is_reached_weakly : 1, is_reached_unnamed : 1;
} node_state;

typedef struct {
    const heap_types *types;
    node_state *states;
    first_owner *owners;
    uint32_t round;
    node_list waiting;
    ARRAY(waiting_edge) weak, unnamed;
    graph kept;
} flood;

typedef void edge_taker(flood *self, uint32_t source, typed_edge edge);

/* A word of memory that has no type may be a plain pointer. In a typed object it is less. */
static void take_edges(flood *self, uint32_t source, edge_taker *take)
{
    const graph *all = self->types->view->edges;
    const typed_edge *typed = self->types->edges.items;
    for (uint32_t at = self->types->nodes[source].last_edge; at != 0; at = typed[at].next)
        take(self, source, typed[at]);
    claim_strength claim = self->types->nodes[source].is_whole ? CLAIM_LOOSE : CLAIM_POINTER;
    for (uint32_t i = all->first.items[source]; i < all->first.items[source + 1]; i++)
        take(self, source, (typed_edge){all->targets.items[i], .claim = claim});
}

static bool is_strong(const flood *self, typed_edge edge)
{
    return edge.claim >= self->states[edge.target].claim;
}

static void reach(flood *self, uint32_t source, uint32_t target, uint32_t step)
{
    uint32_t root = self->owners[source].round != 0 ? self->owners[source].root : target;
    self->owners[target] = (first_owner){source, step, root, self->round, false};
    self->states[target].is_reached = true;
    node_list_add(&self->waiting, target);
}

static void offer(flood *self, uint32_t source, typed_edge edge)
{
    first_owner *owner = &self->owners[edge.target];
    if (!is_strong(self, edge)) {
        if (!self->states[edge.target].is_reached)
            *ARRAY_PUSH(self->weak) = (waiting_edge){source, edge.target, edge.step};
    } else if (owner->round == 0 && edge.step == 0) {
        if (!self->states[edge.target].is_reached_unnamed)
            *ARRAY_PUSH(self->unnamed) = (waiting_edge){source, edge.target, 0};
        self->states[edge.target].is_reached_unnamed = true;
    } else if (owner->round == 0) {
        reach(self, source, edge.target, edge.step);
    } else if (owner->source == source && edge.step != 0 && edge.step != owner->step) {
        owner->has_other_step = true;
        owner->step = edge.step; /* the first member comes last */
    }
}

/* A block is named by the first way to it, so an edge without a name waits for all others. */
static void spread(flood *self)
{
    for (size_t next = 0;; next++) {
        for (size_t i = 0; i < self->waiting.count; i++)
            take_edges(self, self->waiting.items[i], offer);
        self->waiting.count = 0;
        if (next == self->unnamed.count)
            break;
        waiting_edge edge = self->unnamed.items[next];
        if (!self->states[edge.target].is_reached)
            reach(self, edge.source, edge.target, 0);
    }
    self->unnamed.count = 0;
    self->round++;
}

static void spread_weakly(flood *self)
{
    for (size_t i = 0; i < self->weak.count; i++) {
        waiting_edge edge = self->weak.items[i];
        if (!self->states[edge.target].is_reached) {
            self->states[edge.target].is_reached_weakly = true;
            reach(self, edge.source, edge.target, edge.step);
            spread(self);
        }
    }
    self->weak.count = 0;
}

static void keep(flood *self, uint32_t source, typed_edge edge)
{
    const first_owner *owner = &self->owners[edge.target];
    if (is_strong(self, edge)
            ? owner->source == source || owner->round == self->owners[source].round
            : self->states[edge.target].is_reached_weakly && owner->source == source)
        node_list_add(&self->kept.targets, edge.target);
}

graph owners_find(const heap_types *types, const uint8_t *turns, first_owner *owners)
{
    uint32_t first_root = (uint32_t)types->view->census->blocks.count;
    uint32_t top = graph_node_count(types->view->edges) - 1;
    SCOPED node_state *states = memory_allocate(top + 1, sizeof *states);
    for (uint32_t node = 0; node < first_root; node++)
        states[node].claim = types->nodes[node].claim;
    flood self = {types, states, owners, .round = 1};
    for (root_turn turn = TURN_FIRST; turn <= TURN_STACK; turn++) {
        for (uint32_t node = first_root; node < top; node++) {
            if (turns[node - first_root] == turn)
                reach(&self, top, node, 0);
            if (turn == TURN_LOCAL && self.waiting.count > 0)
                spread(&self);
        }
        spread(&self);
        if (turn != TURN_FIRST)
            spread_weakly(&self);
    }
    ARRAY_FREE(self.waiting);
    ARRAY_FREE(self.weak);
    ARRAY_FREE(self.unnamed);
    node_list_add(&self.kept.first, 0);
    for (uint32_t node = 0; node <= top; node++) {
        if (owners[node].round != 0 || node == top)
            take_edges(&self, node, keep);
        node_list_add(&self.kept.first, (uint32_t)self.kept.targets.count);
    }
    return self.kept;
}
