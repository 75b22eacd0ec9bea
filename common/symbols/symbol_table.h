/* The functions of an ELF symbol table, by address. */
#pragma once

#include "common/model/catalog.h"
#include "common/symbols/elf_file.h"
#include "common/symbols/range_table.h"

/* All zeroes is an empty table. */
typedef struct {
    elf_symbols symbols;
    range_table functions;
    bool names_folded;  /* set it after loading, to have every function that shares an address */
    const char **names; /* by item of `functions`; each is made when first asked for */
} symbol_table;

/* Reads SHT_SYMTAB or SHT_DYNSYM. Returns false if there is none. `file` must outlive the table. */
bool symbol_table_load(symbol_table *self, const elf_file *file, uint32_t type);
void symbol_table_free(symbol_table *self);

/* The demangled name of the function that holds `address`, or NULL. Of several names for it, the
 * public one; with `names_folded`, each that is another function, joined by FOLDED_SEPARATOR.
 * `strings` must be the same pool on each call. */
const char *symbol_table_find(symbol_table *self, uint64_t address, string_pool *strings);
