/* The names of types as a user writes them, the same for each compiler and standard library. */
#ifndef COMMON_SYMBOLS_TYPE_NAMES_H
#define COMMON_SYMBOLS_TYPE_NAMES_H

#include <stdbool.h>

/* Whether a qualified name is of a standard library, or of a crate of locks, cells or channels. */
bool type_name_is_library(const char *qualified);

/* Drops those libraries' namespaces, their default arguments and `const`: "map<int, string>",
 * "Vec<app::Row>", "Row*". The caller frees the result. */
char *type_name_simplify(const char *qualified);

#endif
