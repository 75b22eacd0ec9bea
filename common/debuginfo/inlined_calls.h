/* Tells whether the compiler has inlined certain functions into others. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/base.h"

typedef bool function_filter(const char *symbol);

/* Searches the unit that holds `address` for a function that the filter rejects, into which one
 * that it accepts was inlined. Sets `*caller` to the former's name, or to NULL. Returns false if
 * `dwarf` is NULL, or does not describe the functions of that unit. */
bool inlined_calls_find_caller(Dwarf *dwarf, uint64_t address, function_filter *accepts,
                               const char **caller);
