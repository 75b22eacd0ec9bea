/* Who points to whom. No function here recurses, so a list may be of any length. */
#pragma once

#include "common/base/base.h"

typedef ARRAY(uint32_t) node_list;

/* The edges of node N lead to targets[first[N]] up to targets[first[N + 1]]. */
typedef struct {
    node_list first; /* one longer than there are nodes */
    node_list targets;
} graph;

static inline void node_list_add(node_list *self, uint32_t node)
{
    if (self->count < self->capacity)
        self->items[self->count++] = node;
    else
        *ARRAY_PUSH(*self) = node;
}

static inline uint32_t graph_node_count(const graph *self)
{
    return (uint32_t)self->first.count - 1;
}

/* Gives `mark` to a node and to all that it leads to, as far as their marks are 0. Adds them to
 * `reached`, each after one that points to it. */
void graph_flood(const graph *self, uint32_t start, uint8_t *marks, uint8_t mark,
                 node_list *reached);

/* The same nodes, with every edge turned round. */
graph graph_reverse(const graph *self);
void graph_free(graph *self);

/* The nodes that the last one leads to, numbered in the order of a depth-first search from it. A
 * node's dominator is the nearest through which all paths to it pass, and has a lower number. */
typedef struct {
    uint32_t count;
    uint32_t *nodes, *dominators; /* by number */
    uint32_t *branches; /* by number: the child of the last node under which the search found it */
} dominator_tree;

/* Frees `self` as soon as it can, to save memory. */
dominator_tree graph_dominators(graph *self, const graph *reversed);
void dominator_tree_free(dominator_tree *self);
