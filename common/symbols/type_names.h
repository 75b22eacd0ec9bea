/* The names of types as a user writes them, the same for each compiler and standard library. */
#pragma once

#include "common/base/base.h"

/* Whether a qualified name is of a standard library, of tokio, or of a crate of locks, cells or
 * channels. */
bool type_name_is_library(const char *qualified);

/* Drops those libraries' namespaces, their default arguments and `const`: "map<int, string>",
 * "Vec<app::Row>", "Row*". The caller frees the result. */
char *type_name_simplify(const char *qualified);

/* For a narrow column: a long name loses its scopes, and then its innermost arguments, as in
 * "map<string, basic_json<...>>". The caller frees the result. */
char *type_name_shorten(const char *name);

/* The part of a name after its scopes. */
const char *type_name_last(const char *qualified);

/* The first argument of a template's name. The caller frees it. */
char *type_name_first_argument(const char *name);

/* A variable's demangled symbol, less what the compiler or a macro added. The caller frees it. */
char *variable_name_simplify(const char *symbol);

/* "run::job" for a local variable of app::Worker::run(int), or of a closure in it. The caller frees
 * it. */
char *variable_name_in(const char *function, const char *variable);
