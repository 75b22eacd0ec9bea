/* What DWARF says of variables and their types. Addresses are as in variables.h. */
#pragma once

#include <elfutils/libdw.h>

#include "common/symbols/range_table.h"

/* Starts as all zeroes but for `dwarf`. Only as much is indexed as the look-ups need. */
typedef struct {
    Dwarf *dwarf;
    int searches; /* 1 once the units' own variables are indexed, 2 with those of functions */
    ARRAY(Dwarf_Die) entries;
    range_table globals, thread_locals; /* of each variable's first byte; items index `entries` */
} dwarf_variables;

void dwarf_variables_free(dwarf_variables *self);

/* Finds the entry of the variable that starts at an address. */
bool dwarf_variables_find(dwarf_variables *self, uint64_t start, bool is_thread_local,
                          Dwarf_Die *out);

/* The type of a variable or a member, or what a pointer points to. */
bool dwarf_type_of(Dwarf_Die *entry, Dwarf_Die *out);

/* Writes the way from an object of `type` to what lies `offset` bytes into it, as ".rows[].next".
 * The insides of the standard libraries' types are left out. Returns whether a typed pointer lies
 * there, and if so gives the type that it points to. */
bool dwarf_type_follow(Dwarf_Die type, uint64_t offset, FILE *path, Dwarf_Die *target);

/* Whether `blocks` blocks of `bytes` in all are objects of `type`, or one array of them. Gives the
 * size of an element in `*stride_bytes`, which is 0 unless they are an array. A pointer may have
 * been cast, or point into the middle of a block, so only a size that fits confirms its type. */
bool dwarf_type_fits(Dwarf_Die type, uint64_t bytes, uint64_t blocks, uint64_t *stride_bytes);

/* The name of a struct or class, or NULL if it is none, or is a standard library's own. */
const char *dwarf_type_name(Dwarf_Die type);
