/* How a name or path in a filter or a budget picks span paths.
 *
 * A pattern is names joined by "/", with "\/" and "\\" for those characters in a name. It matches
 * the end of a path, in whole names; a leading "/" anchors it at the outermost span. A span whose
 * own name is the very text of the pattern, such as "GET /users", matches too. */
#ifndef COMMON_MODEL_SPAN_MATCH_H
#define COMMON_MODEL_SPAN_MATCH_H

#include "common/base/error.h"
#include "common/model/catalog.h"

/* Whether `pattern` matches the path of `span` itself; not the spans inside it. 0 never matches. */
bool span_matches(const run_catalog *catalog, uint32_t span, const char *pattern);

/* Whether any span matches. If none does, the error is like
 * `no span named "prase" (did you mean "parse"?)`. */
bool span_pattern_check(const run_catalog *catalog, const char *pattern, error *failure);

#endif
