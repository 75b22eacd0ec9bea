/* A tree of numbered nodes, walked depth first without recursion. Node 0 is above all others. */
#pragma once

#include "common/base/base.h"

/* A tree is an array of these, by node. All zeroes has no links. */
typedef struct {
    uint32_t parent, first_child, next_sibling;
} tree_link;

/* Makes `node` the first child of `parent`. */
static inline void tree_prepend(tree_link *tree, uint32_t parent, uint32_t node)
{
    tree[node].parent = parent;
    tree[node].next_sibling = tree[parent].first_child;
    tree[parent].first_child = node;
}

/* Start one at the node whose descendants are wanted, with depth 0. */
typedef struct {
    uint32_t node, depth;
} tree_walk;

/* Moves to the next descendant. Returns false when there is none. */
static inline bool tree_advance(const tree_link *tree, tree_walk *at)
{
    if (tree[at->node].first_child != 0) {
        *at = (tree_walk){tree[at->node].first_child, at->depth + 1};
        return true;
    }
    for (; at->depth > 0 && tree[at->node].next_sibling == 0; at->depth--)
        at->node = tree[at->node].parent;
    at->node = tree[at->node].next_sibling;
    return at->depth > 0;
}
