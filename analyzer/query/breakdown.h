/* Exact totals of a metric by function and by module, over whole stacks. */
#pragma once

#include "analyzer/query/stack_tree.h"

typedef struct {
    const char *name; /* the text of a call_name */
    uint32_t number;  /* its place among the names of the tree */
    const char *path; /* of the module; for a function, of the first that was seen to hold it */
    uint64_t self;    /* of the stacks that end in it, or in a runtime module that it calls */
    uint64_t total;   /* of the stacks that hold it, however often */
    uint64_t self_before, total_before; /* in the base of a diff */
} breakdown_row;

typedef ARRAY(breakdown_row) breakdown;

/* The rows of a weighed tree, ranked by total, or in a diff by change. The caller frees them. */
breakdown breakdown_of_tree(stack_tree *tree);

breakdown breakdown_of_tags(const report *whole); /* the same for --by tag:KEY */

/* Drops the empty rows, and ranks the others. */
breakdown breakdown_rank(breakdown rows);
