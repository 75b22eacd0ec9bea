/* The names of the functions and files that DWARF describes. Each is worked out once. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/string_pool.h"

/* Starts as all zeroes but for `strings`, which owns the names that are returned. */
typedef struct {
    string_pool *strings;
    /* Keyed by where libdw holds the thing. Unlike an offset, that also tells apart the files of
     * split DWARF and dwz. */
    id_map functions, files, parent_numbers;
    ARRAY(const char *) names; /* of functions and files */
    ARRAY(struct known_parent) parents;
} dwarf_names;

void dwarf_names_free(dwarf_names *self);

/* The qualified name of a function or of an inlined call's function, or NULL. */
const char *dwarf_names_function(dwarf_names *self, Dwarf_Die *function);

/* A name from the line table of `unit`, joined with its compilation directory and with no "." or
 * ".." left in it. NULL gives NULL. */
const char *dwarf_names_file(dwarf_names *self, Dwarf_Die *unit, const char *file);
