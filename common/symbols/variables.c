#include "common/symbols/variables.h"

#include "common/symbols/debug_file.h"
#include "common/symbols/demangle.h"
#include "common/symbols/range_table.h"

struct variable_table {
    elf_file binary, debug; /* closed unless the table opened them itself */
    elf_symbols symbols;
    range_table globals, thread_locals; /* items are indexes of symbols */
};

variable_table *variables_create(const elf_symbols *symbols)
{
    variable_table *self = memory_allocate(1, sizeof *self);
    self->symbols = *symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        const Elf64_Sym *symbol = &symbols->entries[i];
        int kind = ELF64_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name != 0 &&
            (kind == STT_OBJECT || kind == STT_TLS))
            range_table_add(kind == STT_TLS ? &self->thread_locals : &self->globals,
                            symbol->st_value, symbol->st_value + symbol->st_size, i);
    }
    range_table_sort(&self->globals);
    range_table_sort(&self->thread_locals);
    return self;
}

variable_table *variables_open(const char *path, const char *wanted_build_id)
{
    elf_file binary, debug = {0};
    if (!elf_file_open(&binary, path))
        return NULL;
    elf_symbols symbols;
    if (strcmp(binary.id.text, wanted_build_id) != 0 ||
        !(elf_file_symbols(&binary, SHT_SYMTAB, &symbols) ||
          (debug_file_open(&debug, &binary, path) &&
           elf_file_symbols(&debug, SHT_SYMTAB, &symbols)) ||
          elf_file_symbols(&binary, SHT_DYNSYM, &symbols))) {
        elf_file_close(&debug);
        elf_file_close(&binary);
        return NULL;
    }
    variable_table *self = variables_create(&symbols);
    self->binary = binary;
    self->debug = debug;
    return self;
}

void variables_close(variable_table *self)
{
    if (self == NULL)
        return;
    ARRAY_FREE(self->globals);
    ARRAY_FREE(self->thread_locals);
    elf_file_close(&self->debug);
    elf_file_close(&self->binary);
    free(self);
}

static const range *find(const variable_table *self, uint64_t address, bool is_thread_local)
{
    if (self == NULL)
        return NULL;
    return range_table_find(is_thread_local ? &self->thread_locals : &self->globals, address);
}

bool variables_find(const variable_table *self, uint64_t address, bool is_thread_local,
                    uint64_t *start, uint64_t *size)
{
    const range *found = find(self, address, is_thread_local);
    if (found == NULL)
        return false;
    *start = found->start;
    *size = found->end - found->start;
    return true;
}

bool variables_find_function(const variable_table *self, const char *name, uint64_t *address)
{
    for (size_t i = 0; self != NULL && i < self->symbols.count; i++) {
        const Elf64_Sym *symbol = &self->symbols.entries[i];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            strcmp(elf_symbols_string(&self->symbols, symbol->st_name), name) == 0) {
            *address = symbol->st_value;
            return true;
        }
    }
    return false;
}

char *variables_name(const variable_table *self, uint64_t address, bool is_thread_local)
{
    const range *found = find(self, address, is_thread_local);
    if (found == NULL)
        return NULL;
    return demangle_symbol(
        elf_symbols_string(&self->symbols, self->symbols.entries[found->item].st_name));
}
