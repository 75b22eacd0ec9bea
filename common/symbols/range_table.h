/* Finds which of many address ranges holds an address. */
#pragma once

#include "common/base/base.h"

typedef struct {
    uint64_t start, end; /* `end` is outside the range */
    size_t item;         /* the caller's number for it */
} range;

typedef ARRAY(range) range_table;

/* An empty range is left out. */
void range_table_add(range_table *self, uint64_t start, uint64_t end, size_t item);

/* Sorts by start. Ranges that start together keep their order. */
void range_table_sort(range_table *self);

/* Returns the last range of a sorted table that holds `address`, or NULL. Ranges are expected to
 * be disjoint, but for duplicates and a few that nest. */
const range *range_table_find(const range_table *self, uint64_t address);
