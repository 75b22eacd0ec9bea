/* How a name or path in a filter or a budget picks span paths.
 *
 * A pattern is names joined by "/", with "\/" and "\\" for those characters in a name. It matches
 * the end of a path, in whole names; a leading "/" anchors it at the outermost span. A span whose
 * own name is the very text of the pattern, such as "GET /users", matches too. */
#pragma once

#include "common/model/catalog.h"

typedef ARRAY(uint32_t) span_id_list;

/* Finds the matches without a look at every span, so that a budget for each takes linear time. */
typedef struct {
    const run_catalog *catalog;
    uint32_t *order;      /* all spans, sorted by their names from the innermost outwards */
    span_id_list matches; /* of the last search, by id */
    size_t misses;        /* searches that found nothing */
} span_index;

/* `catalog` must outlive the index. */
span_index span_index_make(const run_catalog *catalog);
void span_index_free(span_index *self);

/* The spans whose own path matches. The result lasts until the next search. */
const span_id_list *span_index_find(span_index *self, const char *pattern);

/* Fails with an error like `no span named "prase" (did you mean "parse"?)`. */
bool span_pattern_refuse(const run_catalog *catalog, const char *pattern, error *failure);
