#include "recorder/patch/entry_points.h"

#include "common/debuginfo/dwarf_file.h"
#include "common/symbols/debug_file.h"

/* Reading this many symbols takes about a millisecond, for which the program may be waiting. */
enum { FEW_SYMBOLS = 30000, PREFETCHED_SYMBOLS = 8 };

typedef struct {
    entry_list *out;
    uint32_t suspects; /* the allocators whose `import` the module has */
    bool is_sanitized;
} symbol_search;

static entry_point point_of(const Elf64_Sym *symbol, const char *name, allocator_function meaning)
{
    entry_point point = {symbol->st_value, symbol->st_size, meaning,
                         ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC, ""};
    snprintf(point.name, sizeof point.name, "%s", name);
    return point;
}

static void note_import(symbol_search *self, const Elf64_Sym *symbol, const char *name)
{
    for (int id = 0; known_allocators[id].name != NULL; id++)
        if (known_allocators[id].import != NULL && strcmp(name, known_allocators[id].import) == 0)
            self->suspects |= 1U << id;
    allocator_function meaning;
    if (!allocator_names_find(name, &meaning) || meaning.allocator == ALLOCATOR_OPERATORS)
        return;
    self->out->imports_blocks |= meaning.shape.size != 0;
    bool passes_shim = meaning.allocator != ALLOCATOR_LIBC || text_starts_with(name, "__libc_");
    bool is_interface =
        meaning.role == ROLE_UNFOLLOWED ||
        (meaning.is_entry && meaning.role != ROLE_STAND_IN &&
         meaning.shape.action != PATCH_IS_INTERNAL && meaning.shape.action != PATCH_FREES);
    /* A weak import only asks whether something is there. */
    if (passes_shim && is_interface && ELF64_ST_BIND(symbol->st_info) != STB_WEAK)
        *ARRAY_PUSH(self->out->imports) = point_of(symbol, name, meaning);
}

static void note_function(symbol_search *self, const Elf64_Sym *symbol, const char *name)
{
    entry_list *out = self->out;
    allocator_function meaning = {.role = ROLE_OTHER};
    bool is_listed = allocator_names_find(name, &meaning);
    if (meaning.is_entry && !meaning.is_clone)
        *ARRAY_PUSH(out->points) = point_of(symbol, name, meaning);
    else if (is_listed)
        *ARRAY_PUSH(out->others) = point_of(symbol, name, meaning);
    if (meaning.role == ROLE_SLOW_PATH || (meaning.role == ROLE_PROOF && !meaning.is_clone))
        out->held |= 1U << meaning.allocator;
    if (name[0] == 'P' && out->python == PYTHON_NONE && strcmp(name, "PyObject_Malloc") == 0)
        out->python = PYTHON_ORDINARY;
    if (name[0] == '_' && name[1] == 'P' && strcmp(name, "_Py_DecRefShared") == 0)
        out->python = PYTHON_FREE_THREADED;
    self->is_sanitized |=
        name[0] == '_' && name[1] == '_' && strcmp(name, "__interceptor_malloc") == 0;
}

/* A second pass over the symbols, made only for a module that holds an allocator. */
static void add_private_functions(entry_list *out, const elf_symbols *symbols)
{
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = elf_symbols_string(symbols, symbols->entries[i].st_name);
        if (allocator_names_is_private(name))
            *ARRAY_PUSH(out->others) =
                point_of(&symbols->entries[i], name, (allocator_function){.role = ROLE_OTHER});
    }
}

/* Returns whether the table has private functions, which `strip -x` leaves out. */
static bool read_symbols(symbol_search *self, const elf_file *file, uint32_t table)
{
    elf_symbols symbols;
    elf_file_symbols(file, table, &symbols);
    bool has_private = false;
    for (size_t i = 0; i < symbols.count; i++) {
        const Elf64_Sym *symbol = &symbols.entries[i];
        if (i + PREFETCHED_SYMBOLS < symbols.count) /* the names are in no order */
            __builtin_prefetch(elf_symbols_string(&symbols, symbol[PREFETCHED_SYMBOLS].st_name));
        const char *name = elf_symbols_string(&symbols, symbol->st_name);
        int type = ELF64_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx == SHN_UNDEF && table == SHT_DYNSYM)
            note_import(self, symbol, name);
        else if (symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC))
            note_function(self, symbol, name);
        has_private |= type == STT_FUNC && ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    }
    if (self->out->held != 0)
        add_private_functions(self->out, &symbols);
    return has_private;
}

/* Whether the bytes from `start` to `end` have an allocator's signature around the word at `word`.
 */
static bool has_signature(const char *start, const char *word, const char *end, int allocator)
{
    const char *before = known_allocators[allocator].signature[0];
    const char *after = known_allocators[allocator].signature[1], *rest = word + strlen("malloc");
    return (size_t)(word - start) >= strlen(before) && (size_t)(end - rest) >= strlen(after) &&
           memcmp(word - strlen(before), before, strlen(before)) == 0 &&
           memcmp(rest, after, strlen(after)) == 0;
}

static uint32_t find_signatures(const elf_file *binary, uint32_t suspects)
{
    /* BOLT keeps the original constants under another name. */
    Elf_Scn *section =
        section_named(binary->elf, ".bolt.org.rodata") ?: section_named(binary->elf, ".rodata");
    const Elf_Data *constants = suspects != 0 ? elf_rawdata(section, NULL) : NULL;
    if (constants == NULL || constants->d_buf == NULL)
        return 0;
    const char *start = constants->d_buf, *end = start + constants->d_size;
    uint32_t found = 0;
    for (const char *at = start;
         (at = memmem(at, (size_t)(end - at), "malloc", strlen("malloc"))) != NULL; at++)
        for (int id = 0; suspects >> id != 0; id++)
            found |= (uint32_t)(suspects >> id & 1 && has_signature(start, at, end, id)) << id;
    return found;
}

/* A function with several names is hooked by the first: a new before a malloc, a free before a
 * delete. */
static int rank(const entry_point *point)
{
    patch_action action = point->meaning.shape.action;
    return action == PATCH_ALLOCATES_OR_THROWS ? 0 : action != PATCH_DELETES ? 1 : 2;
}

static int compare_points(const void *left_point, const void *right_point)
{
    const entry_point *left = left_point, *right = right_point;
    return number_order(left->address, right->address) ?: rank(left) - rank(right) ?: strcmp(right->name, left->name);
}

static void keep_held_points(entry_list *self)
{
    entry_point *points = self->points.items;
    ARRAY_SORT(self->points, compare_points);
    ARRAY_KEEP(self->points,
               self->held >> item->meaning.allocator & 1 &&
                   (kept_count == 0 || points[kept_count - 1].address != item->address));
}

void entry_points_find(entry_list *out, const elf_file *binary, const char *path,
                       symbol_sources sources)
{
    *out = (entry_list){0};
    symbol_search search = {.out = out};
    read_symbols(&search, binary, SHT_DYNSYM);
    out->exported = out->held;
    out->hidden = out->exported == 0 ? find_signatures(binary, search.suspects) : 0;
    GElf_Shdr table;
    if (sources != READ_EXPORTS && elf_file_section(binary, SHT_SYMTAB, &table) != NULL &&
        (sources == READ_ALL || table.sh_size <= FEW_SYMBOLS * sizeof(Elf64_Sym)))
        out->has_symbols = read_symbols(&search, binary, SHT_SYMTAB);
    SCOPED_BY(elf_file_close) elf_file debug = {0};
    if (!out->has_symbols && sources == READ_ALL && debug_file_open(&debug, binary, path))
        out->has_symbols = read_symbols(&search, &debug, SHT_SYMTAB);
    out->held = search.is_sanitized ? 0 : out->held | 1 << ALLOCATOR_OPERATORS;
    keep_held_points(out);
}

void entry_points_free(entry_list *self)
{
    ARRAY_FREE(self->points);
    ARRAY_FREE(self->others);
    ARRAY_FREE(self->imports);
}

const entry_point *entry_points_at(const entry_list *self, uint64_t address)
{
    size_t count = SEARCH_UP_TO(self->points, address, address);
    return count > 0 && self->points.items[count - 1].address == address
               ? &self->points.items[count - 1]
               : NULL;
}

uint64_t entry_points_other(const entry_list *self, function_role role)
{
    const entry_point *found =
        ARRAY_FIND(self->others, item->meaning.role == role && !item->meaning.is_clone);
    return found != NULL ? found->address : 0;
}

/* Only a known allocator's function is trusted, since a home-made malloc may have just a stub. If a
 * module has two, neither is used. */
uint64_t entry_points_usable_size(const entry_list *self, const entry_point *point)
{
    uint64_t found = 0;
    for (size_t i = 0; i < self->others.count && self->held >> FIRST_NAMED_ALLOCATOR != 0; i++) {
        const entry_point *other = &self->others.items[i];
        if (other->meaning.role != ROLE_USABLE_SIZE || other->meaning.is_clone ||
            other->is_indirect || other->meaning.allocator != point->meaning.allocator)
            continue;
        if (found != 0 && found != other->address)
            return 0;
        found = other->address;
    }
    return found;
}
