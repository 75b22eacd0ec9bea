/* Symbols as their source spells them. */
#pragma once

#include "common/base/base.h"

/* Whether a name has the form of a C++ or Rust symbol. */
bool demangle_is_mangled(const char *symbol);

/* Drops a symbol's version and the suffix of a compiler's clone (".cold", ".isra.0"), and demangles
 * what is left if it can. The caller frees the result. */
char *demangle_symbol(const char *symbol);
