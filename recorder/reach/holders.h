/* Condenses the dominator tree to one that a person can read. Does no I/O. */
#pragma once

#include "common/model/inspection.h"
#include "recorder/reach/scan.h"

/* What a holder_node was made from, as nodes of the graph. */
typedef struct {
    uint32_t node;      /* a root, or the first of its blocks */
    uint32_t dominator; /* of that node */
    uint32_t root;      /* one that reaches it */
} holder_example;

typedef ARRAY(holder_example) example_list;

/* Fills in the shares, and each holder_node's parent, figures and origin; and its kind unless it is
 * a root. `examples` gets an item for each. Blocks are alike if their origins have the same
 * `likeness`. */
void holders_find(const block_census *census, const dominator_tree *tree, const uint32_t *likeness,
                  inspection *out, example_list *examples);
