/* What DWARF says of the type that a function allocates or constructs. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/base.h"

/* Each takes a function or an inlined call. The first is for a generic function that allocates for
 * its type argument, such as make_unique, Box::new or an allocator's `allocate`. The second fails
 * for any function but a constructor. */
bool allocated_type_of_generic(Dwarf_Die function, Dwarf_Die *out);
bool allocated_type_of_constructor(Dwarf_Die function, Dwarf_Die *out);

/* Replaces a standard library's node or control block by what it holds; in a map, by the value. */
void allocated_type_unwrap(Dwarf_Die *type);
