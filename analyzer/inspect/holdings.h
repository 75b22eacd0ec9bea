/* Holders and fields as people read them: ranked, each with the path to where its bytes gather, and
 * with what it held at its process's inspection before. */
#pragma once

#include "analyzer/inspect/by_site.h"
#include "common/base/tree.h"

enum { HOLDING_MAX_STEPS = 16 };

typedef struct {
    const inspection *found;
    uint32_t number; /* of its node */
    const holder_node *node;
    const holder_node *path[HOLDING_MAX_STEPS]; /* of blocks; a shared holder is its own first */
    size_t path_length;
    const inspection *earlier; /* or NULL */
    int64_t grown_bytes;       /* since then */
} ranked_holder;

typedef ARRAY(ranked_holder) holder_list;

/* The recorder keeps blocks of different stacks apart. Joins the steps below one parent that have
 * the same site, member and type. */
void holdings_join_alike(site_finder sites, inspection *found);

/* Of one inspection, or with NULL of all that are chosen; largest first. The caller frees it.
 * Fields are the holders, but a single object gives way to its members if they hold nearly all. */
holder_list holdings_rank(site_finder sites, const inspection *only, bool as_fields);

/* By how much each node has grown since `earlier`, by number. The caller frees the result. */
int64_t *holdings_growth(site_finder sites, const inspection *found, const inspection *earlier);

/* "server->queue[].body", or with a `start` above `node` the part after that. "(...)" stands for
 * blocks without a name, except at the end. The caller frees it. */
char *holdings_expression(const inspection *found, const holder_node *node,
                          const holder_node *start);

/* The nodes by number, with the child that holds most first. The caller frees the result. */
tree_link *holdings_link(const inspection *found);

/* Keeps only the holders that grew, and ranks them by their growth. */
void holdings_keep_grown(holder_list *self);

/* "deque of 500 Image", "500 x Image", or where the type is not known "500 blocks". The caller
 * frees it. */
char *holdings_describe_blocks(const holder_node *node);
