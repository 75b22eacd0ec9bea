/* The patterns of --library, which name code to be folded as a dependency. */
#pragma once

#include "common/base/base.h"

/* Whether the pattern is whole parts of a path: "vendor" and "vendor/json" match
 * "/src/vendor/json/parse.c". A library may lack its "lib", its ".so" and its version. */
bool library_matches_path(const char *pattern, const char *path);

/* Whether the pattern is the leading scopes of a short name, or with a wildcard all of it. */
bool library_matches_name(const char *pattern, const char *short_name);
