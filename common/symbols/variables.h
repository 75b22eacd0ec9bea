/* The variables of an ELF symbol table, by address. An address is one of the ELF file or, with
 * `is_thread_local`, an offset in the module's block of thread-local storage. */
#pragma once

#include "common/symbols/elf_file.h"

typedef struct variable_table variable_table;

/* `symbols` must outlive the table. The other functions take NULL for a table without variables. */
variable_table *variables_create(const elf_symbols *symbols);

void variables_close(variable_table *self);

/* Finds the extent of the variable that holds `address`. */
bool variables_find(const variable_table *self, uint64_t address, bool is_thread_local,
                    uint64_t *start, uint64_t *size);

/* Finds a function that the module defines, by its symbol. */
bool variables_find_function(const variable_table *self, const char *name, uint64_t *address);

/* Its demangled name, which the caller frees; or NULL. */
char *variables_name(const variable_table *self, uint64_t address, bool is_thread_local);
