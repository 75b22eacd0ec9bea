/* A report's stacks, and those of its base, merged by the name of each call's function or module.
 * It is built once and weighed for each metric, since building costs many times more. */
#pragma once

#include "analyzer/query/report.h"

typedef struct {
    /* A function as folded output names it. A module's file name, or its path where two modules
     * share a name. It is in the pool of the report's catalog. */
    const char *text;
    const char *path;               /* of the first module that was seen to hold it */
    uint32_t location, frame_depth; /* of its first frame; 0 if only the base has one */
    bool own;                       /* the user's own code, anywhere */
} call_name;

typedef struct {
    uint32_t parent, first_child, next_sibling; /* or 0 */
    uint32_t name;
    uint32_t depth : 30;
    uint32_t own : 1;
    uint32_t outermost : 1; /* no caller has its name, so a recursion counts only here */
} named_call;

typedef struct {
    uint64_t value;
    uint64_t before; /* in the base of a diff */
    /* The value; in a diff, each stack's higher figure, so that what went away is drawn too. */
    uint64_t width;
} stack_amount;

typedef struct {
    const report *whole;
    breakdown_key key;
    ARRAY(call_name) names;   /* item 0 is the root's, "" */
    ARRAY(named_call) calls;  /* item 0 is the root; a parent comes before its children */
    ARRAY(uint32_t) stacks;   /* the call in which each ends */
    uint32_t *origin_ends[2]; /* by origin of the report and of its base: a stack plus 1, or 0 */
    stack_amount *amounts;    /* by stack: the result of the last stack_tree_weigh */
    uint64_t *sums;           /* by call: the result of the last stack_tree_sum */
} stack_tree;

/* Takes the stacks that have any of one metric, and weighs them by it; or with METRIC_KINDS those
 * that have any cost, unweighed. With `only_site` above 0, it takes only that site's, and in the
 * base those of the same function's site. */
stack_tree stack_tree_build(const report *whole, breakdown_key key, metric which,
                            uint32_t only_site);
void stack_tree_free(stack_tree *self);

/* Fills `amounts` with the figures of a metric. */
void stack_tree_weigh(stack_tree *self, metric which);

/* Fills `sums` with what the stacks through each call have of one field of stack_amount. */
void stack_tree_sum(stack_tree *self, size_t field_offset);
