/* The source frames of addresses, from one file's DWARF. Only what a look-up passes is indexed. */
#pragma once

#include "common/model/catalog.h"
#include "common/symbols/dwarf_variables.h"
#include "common/symbols/elf_file.h"

enum { MAX_INLINED_FRAMES = 128 };

typedef struct dwarf_index dwarf_index;

/* `file` describes the module at `path`. Returns NULL if the DWARF cannot be read. `file` and
 * `strings` must outlive the index. */
dwarf_index *dwarf_index_create(const elf_file *file, const char *path, string_pool *strings);
void dwarf_index_destroy(dwarf_index *self);

Dwarf *dwarf_index_dwarf(const dwarf_index *self);

/* Whether a look-up has met a unit whose .dwo file or package is missing. */
bool dwarf_index_lacks_split_unit(const dwarf_index *self);

/* See elf_file_is_readable. */
bool dwarf_index_is_readable(const dwarf_index *self);

/* Fills `out`, innermost first, and returns how many frames there are: 0 if DWARF does not cover
 * the address. A frame may lack any of its parts. */
size_t dwarf_index_find(dwarf_index *self, uint64_t address, frame out[MAX_INLINED_FRAMES]);

/* Finds the entry of the frame at `depth` among those: a function, or an inlined call. */
bool dwarf_index_function(dwarf_index *self, uint64_t address, size_t depth, Dwarf_Die *out);

/* Finds the class that the expression `new` at `address` constructs, if its constructor is what the
 * instruction at `site` calls at `target`; or, with a `target` of 0, if it is inlined. */
bool dwarf_index_constructed(dwarf_index *self, uint64_t address, uint64_t site, uint64_t target,
                             Dwarf_Die *out);

/* "app::Row*", or NULL for a type without a name that users would know. */
const char *dwarf_index_type_name(dwarf_index *self, Dwarf_Die type);

/* Finds the entry of the variable that starts at an address. */
bool dwarf_index_variable(dwarf_index *self, uint64_t start, bool is_thread_local,
                          Dwarf_Die *entry);

/* Finds the definition of a struct or a class, unless two of different sizes have that name. */
bool dwarf_index_type(dwarf_index *self, const char *qualified, Dwarf_Die *out);

/* An entry's qualified name or NULL; and its file and line, as far as they are known. */
const char *dwarf_index_name(dwarf_index *self, Dwarf_Die *entry);
frame dwarf_index_declared(dwarf_index *self, Dwarf_Die *entry);
