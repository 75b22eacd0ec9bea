/* The boxes of a flame graph: a tree of stacks, cut down to a bounded size without losing any of
 * the total. */
#pragma once

#include "analyzer/query/stack_tree.h"

enum { FLAME_MAX_DEPTH = 250 };

typedef struct {
    uint32_t parent, depth;
    const char *function; /* NULL in a box that stands for merged branches */
    uint32_t name;        /* the function's place among the tree's names */
    uint32_t merged;      /* how many branches */
    bool own;             /* the user's own code */
    stack_amount self, total;
} flame_box;

typedef struct {
    bool inverted;        /* the innermost functions are at the root */
    size_t most_boxes;    /* not counting the merged ones */
    uint64_t least_share; /* a box is at least the root's width divided by this; 0 for any */
} flame_bounds;

typedef struct {
    bool inverted;
    /* In drawing order: depth first, the widest child first, and merged branches last. Item 0 is a
     * root with the name "". The names last as long as the report. */
    ARRAY(flame_box) boxes;
    uint32_t *homes; /* by stack of the tree, if it has any width: the box in which it ends */
} flame_graph;

/* Keeps the widest boxes, and merges the other children of each into one more. */
flame_graph flame_make(stack_tree *tree, flame_bounds bounds);
void flame_free(flame_graph *self);

/* Which merged boxes hold each function, so that a search can mark them. */
typedef ARRAY(uint32_t) box_list;
typedef ARRAY(box_list) flame_marks; /* by name of the tree */

/* Gives the `most_marks` that stand for the largest amounts, and then one for each function that is
 * still nowhere in the graph. `graph` was made from `tree`. */
flame_marks flame_marks_find(const stack_tree *tree, const flame_graph *graph, size_t most_marks);
void flame_marks_free(flame_marks *self);
