#include "common/symbols/symbol_table.h"

#include "common/symbols/demangle.h"

enum { MOST_FOLDED = 32 };

bool symbol_table_load(symbol_table *self, const elf_file *file, uint32_t type)
{
    *self = (symbol_table){0};
    if (!elf_file_symbols(file, type, &self->symbols))
        return false;
    ARRAY_RESERVE(self->functions, self->symbols.count);
    for (size_t i = 0; i < self->symbols.count; i++) {
        const Elf64_Sym *symbol = &self->symbols.entries[i];
        int kind = ELF64_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_name != 0 &&
            (kind == STT_FUNC || kind == STT_GNU_IFUNC || kind == STT_NOTYPE))
            range_table_add(&self->functions, symbol->st_value, symbol->st_value + symbol->st_size,
                            i);
    }
    range_table_sort(&self->functions);
    self->names = memory_allocate(self->functions.count, sizeof *self->names);
    return true;
}

void symbol_table_free(symbol_table *self)
{
    ARRAY_FREE(self->functions);
    free(self->names);
    *self = (symbol_table){0};
}

static const char *raw_name(const symbol_table *self, const range *function)
{
    return elf_symbols_string(&self->symbols, self->symbols.entries[function->item].st_name);
}

/* Lowest for the name that a programmer calls: strdup before __strdup, fopen before fopen64. */
static uint64_t obscurity(const symbol_table *self, const range *function)
{
    const char *name = raw_name(self, function);
    uint64_t is_local = ELF64_ST_BIND(self->symbols.entries[function->item].st_info) == STB_LOCAL;
    return is_local << 48 | (uint64_t)strspn(name, "_") << 32 | strcspn(name, "@");
}

/* C libraries give one function several names: a weak one, a versioned one, or one with an affix.
 * Inline functions of C++ are all weak. */
static bool is_alias(const symbol_table *self, const range *other, const range *function)
{
    const char *name = raw_name(self, other), *known = raw_name(self, function);
    unsigned char info = self->symbols.entries[other->item].st_info;
    if (other->end != function->end || ELF64_ST_TYPE(info) != STT_FUNC)
        return true;
    if (demangle_is_mangled(name))
        return false;
    size_t affix = strspn(name, "_");
    return ELF64_ST_BIND(info) == STB_WEAK || strchr(name, '@') != NULL ||
           ELF64_ST_BIND(self->symbols.entries[function->item].st_info) == STB_WEAK ||
           (affix > 0 && strstr(name, known) != NULL);
}

static const char *pooled_name(const symbol_table *self, const range *function,
                               string_pool *strings)
{
    return string_pool_take(strings, demangle_symbol(raw_name(self, function)));
}

/* The name of `best`, and those of the other functions from `first` to `last`. */
static const char *join_folded(const symbol_table *self, const range *best, const range *first,
                               const range *last, string_pool *strings)
{
    const char *names[MOST_FOLDED + 1] = {pooled_name(self, best, strings)};
    size_t count = 1;
    for (const range *other = first; other <= last && count <= MOST_FOLDED; other++) {
        if (is_alias(self, other, best))
            continue;
        names[count] = pooled_name(self, other, strings);
        size_t same = 0;
        while (names[same] != names[count])
            same++;
        count += same == count;
    }
    text_builder joined;
    text_begin(&joined);
    for (size_t i = 0; i < count; i++)
        fprintf(joined.out, "%s%s", i > 0 ? FOLDED_SEPARATOR : "",
                i < MOST_FOLDED ? names[i] : "...");
    return string_pool_take(strings, text_finish(&joined));
}

const char *symbol_table_find(symbol_table *self, uint64_t address, string_pool *strings)
{
    const range *last = range_table_find(&self->functions, address);
    if (last == NULL)
        return NULL;
    const char **name = &self->names[last - self->functions.items];
    if (*name == NULL) {
        const range *best = last, *first = last;
        while (first > self->functions.items && first[-1].start == last->start)
            if ((--first)->end >= last->end && obscurity(self, first) <= obscurity(self, best))
                best = first;
        *name = self->names_folded && first < last ? join_folded(self, best, first, last, strings)
                                                   : pooled_name(self, best, strings);
    }
    return **name != '\0' ? *name : NULL;
}
