#include "common/symbols/variables.h"

#include "common/symbols/demangle.h"
#include "common/symbols/range_table.h"

struct variable_table {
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

void variables_close(variable_table *self)
{
    if (self == NULL)
        return;
    ARRAY_FREE(self->globals);
    ARRAY_FREE(self->thread_locals);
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
