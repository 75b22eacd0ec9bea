/* How long the blocks of groups of origins lived, and the most that each group held at once.
 * It takes a replay, but no table of live blocks. */
#pragma once

#include "analyzer/query/report.h"

/* A block that is never freed lives until its process or the period ends. One from before the
 * stored events lives from the first of them. The maxima of several files are added, as their
 * peaks are. */
typedef struct {
    uint64_t blocks, total_us;      /* the blocks that were seen, and the sum of their lifetimes */
    uint64_t max_bytes, max_blocks; /* at the first instant of the most bytes */
} lifetimes;

/* `group_ids` gives each origin a group from 1 and below `group_count`, or 0 to leave it out.
 * `out` is by group and starts as zeroes. `*peak_time_ns` is when they all together held most. */
bool lifetimes_find(const report *whole, const uint32_t *group_ids, size_t group_count,
                    lifetimes *out, uint64_t *peak_time_ns, error *failure);
