/* One site whole: its stacks and spans, and from a replay the sizes and lifetimes of its blocks. */
#pragma once

#include "analyzer/query/groups.h"
#include "analyzer/query/report.h"
#include "common/sites/stacks.h"

enum { SIZE_CLASSES = 65, LIFETIME_CLASSES = 8 };

typedef struct {
    uint64_t calls, bytes;
    uint64_t smallest_bytes, largest_bytes;
} size_class;

typedef struct {
    const site *site;
    metric metric;          /* the report's, or if the site has none of that, one that it has */
    stack_cost_list stacks; /* of the metric's kind, highest first */
    group_list spans;       /* the innermost ones, by bytes */

    size_class sizes[SIZE_CLASSES];       /* each holds sizes up to a power of two */
    uint64_t lifetimes[LIFETIME_CLASSES]; /* freed blocks, by lifetime_bound_ns */
    uint64_t unfreed_blocks;
} site_detail;

/* The lifetimes of a class are below its bound. The last has UINT64_MAX. */
uint64_t lifetime_bound_ns(size_t class_index);

/* `folded` is passed to stacks_merge_alike. Free `*out` even after a failure. */
bool site_detail_find(const report *whole, uint32_t site_id, bool folded, site_detail *out,
                      error *failure);
void site_detail_free(site_detail *self);
