/* What DWARF says of variables and their types. Addresses are as in variables.h. */
#pragma once

#include "common/base/id_map.h"
#include "common/debuginfo/dwarf_file.h"
#include "common/symbols/range_table.h"

typedef struct {
    Dwarf_Die entry;
    uint32_t before; /* the number of the one before it with the same name, or 0 */
} defined_type;

/* Starts as all zeroes but for `units`. Only as much is indexed as the look-ups need. */
typedef struct {
    ARRAY(Dwarf_Die) units;
    ARRAY(defined_type) types; /* structs and classes, numbered from 1 */
    ARRAY(uint32_t) last_of_stem;
    id_map stems;
    size_t typed_units;
    int searches; /* 1 once the units' own variables are indexed, 2 with those of functions */
    ARRAY(Dwarf_Die) entries;
    range_table globals, thread_locals; /* of each variable's first byte; items index `entries` */
} dwarf_variables;

void dwarf_variables_free(dwarf_variables *self);

/* Finds the entry of the variable that starts at an address. */
bool dwarf_variables_find(dwarf_variables *self, uint64_t start, bool is_thread_local,
                          Dwarf_Die *out);

/* The number of the last of `types` that has this name, with any scope and any template arguments;
 * or 0. */
uint32_t dwarf_variables_last_type(dwarf_variables *self, const char *name);
