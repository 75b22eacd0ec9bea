/* A .dwp package: the .dwo files of split DWARF joined into one, with an index of their parts. */
#pragma once

#include "common/debuginfo/dwarf_file.h"

/* Columns of the index. Versions 2 and 5 number the first three alike. */
enum { PART_INFO = 1, PART_ABBREV = 3, PART_STR_OFFSETS = 6, PART_RNGLISTS = 8, PART_KINDS };

typedef struct {
    uint32_t offset, size;
} package_part;

/* Looks a unit up in .debug_cu_index. Parts that it lacks are empty. They are not checked against
 * the sizes of their sections. */
bool package_find_parts(debug_section index, uint64_t unit_id, package_part out[PART_KINDS]);

/* Opens the unit that belongs to `skeleton`, a unit of `module`, as a file of its own. libdw does
 * not know its skeleton, so it gives ranges with a base of 0 where they are relative to the unit's
 * lowest address. A .dwo file serves as a package of one unit. Both files must outlive `out`. */
bool package_open_unit(const dwarf_file *package, const dwarf_file *module, Dwarf_Die *skeleton,
                       dwarf_file *out, Dwarf_Die *unit);
