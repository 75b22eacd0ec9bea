/* Condenses the dominator tree to one that a person can read. Does no I/O. */
#pragma once

#include "common/model/inspection.h"
#include "recorder/reach/scan.h"

/* What types tell of a block. All zeroes is nothing, and the block then goes by its origin. */
typedef struct {
    uint64_t way;  /* stands for the members that lead to it from its dominator */
    uint64_t sort; /* stands for its type. Below a block of its sort it continues a list or tree. */
    uint64_t elements;
    bool is_container; /* it is the first block of one */
    bool is_part;      /* of the same thing as its dominator */
} block_role;

/* Blocks that are alike and have their dominators in one group; or a root. Group 0 is above all. */
typedef struct {
    uint32_t parent, holder, depth; /* `holder` is the topmost group above it */
    uint32_t node, dominator;       /* in the graph: the root or the first block, and above it */
    uint32_t root;                  /* one that reaches that node */
    uint32_t contents;              /* the first block of a container in it, or else `node` */
    uint32_t kept;                  /* its holder_node's number, or 0 */
    uint32_t likeness, blocks, held_blocks;
    uint64_t sort, elements, bytes, held_bytes;
} holder_group;

/* The caller sets the first three. */
typedef struct {
    const uint32_t *likeness; /* by origin; untyped blocks are alike if this is */
    block_role (*describe)(void *context, uint32_t block, uint32_t dominator); /* or NULL */
    void *context;
    ARRAY(holder_group) all;
    uint32_t *of_block; /* 0 for one that no root reaches */
} holder_groups;

/* Fills in the shares, and each holder_node's parent, figures and origin. */
void holders_find(const block_census *census, const dominator_tree *tree, holder_groups *groups,
                  inspection *out);
void holder_groups_free(holder_groups *self);
