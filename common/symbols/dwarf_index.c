#include "common/symbols/dwarf_index.h"

#include "common/debuginfo/allocated_type.h"
#include "common/debuginfo/package.h"
#include "common/symbols/debug_file.h"
#include "common/symbols/dwarf_names.h"
#include "common/symbols/type_names.h"

enum { MOST_NESTING = 256 };

/* How far a scope's entries have been searched for the scopes inside it. */
typedef enum { SEARCH_NONE, SEARCH_SHALLOW, SEARCH_DEEP } search_depth;

/* A compilation unit, a function in it, or an inlined call in either a function or another call. */
typedef struct {
    Dwarf_Die die, contents; /* `contents` differs only for a split unit */
    bool lacks_contents;
    Dwarf_Addr range_base; /* of its unit, where libdw does not know that */
    range_table inner;     /* items are indexes of scopes */
    search_depth searched;
    uint64_t dropped_end; /* the highest address of inner scopes that the linker dropped */
} scope;

struct dwarf_index {
    dwarf_file own, shared, package;
    elf_file shared_file, package_file;
    ARRAY(dwarf_file) split_files; /* packaged units, and the .dwo files that hold some */
    ARRAY(Elf *) packed_files;     /* those .dwo files as they were read */
    bool has_skeletons, lacks_split_unit;
    uint64_t code_start, tls_start;
    range_table units;
    ARRAY(scope) scopes;
    dwarf_names names;
    dwarf_variables variables;
};

static uint64_t find_start(Elf *elf, uint64_t flag)
{
    uint64_t start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;)
        if (gelf_getshdr(section, &header) != NULL && (header.sh_flags & flag) != 0 &&
            header.sh_addr < start)
            start = header.sh_addr;
    return start;
}

/* Code that the linker dropped is left at address 0, from where it may reach over real code.
 * Returns how far it does. */
static uint64_t add_scope(dwarf_index *self, range_table *table, Dwarf_Die *die,
                          Dwarf_Addr range_base)
{
    size_t before = table->count;
    Dwarf_Addr base = 0, start, end;
    bool has_list = range_base != 0 && dwarf_hasattr(die, DW_AT_ranges);
    uint64_t dropped_end = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        Dwarf_Addr shift = has_list && base == 0 ? range_base : 0;
        if (start + shift >= self->code_start)
            range_table_add(table, start + shift, end + shift, self->scopes.count);
        else
            dropped_end = end;
    }
    if (table->count > before)
        *ARRAY_PUSH(self->scopes) =
            (scope){.die = *die, .contents = *die, .range_base = range_base};
    return dropped_end;
}

/* Not by the unit's type: libdw takes a skeleton of DWARF 4 that has children for a split unit. */
static bool is_skeleton(Dwarf_Die *unit)
{
    return dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name);
}

/* .debug_aranges would be quicker, but clang leaves it out, so a program may have it in part. */
static void add_units(dwarf_index *self)
{
    Dwarf_Die die;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(self->own.dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
        if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_split_compile) {
            add_scope(self, &self->units, &die, 0);
            self->has_skeletons |= is_skeleton(&die);
        }
    }
    range_table_sort(&self->units);
}

dwarf_index *dwarf_index_create(const elf_file *file, const char *path, string_pool *strings)
{
    dwarf_index *self = memory_allocate(1, sizeof *self);
    self->names.strings = strings;
    bool readable = dwarf_file_open(&self->own, file->elf) &&
                    debug_file_open_shared(&self->shared_file, self->own.dwarf, file);
    if (readable && self->shared_file.elf != NULL) {
        readable = dwarf_file_open(&self->shared, self->shared_file.elf);
        dwarf_setalt(self->own.dwarf, self->shared.dwarf);
    }
    if (!readable) {
        dwarf_index_destroy(self);
        return NULL;
    }
    self->code_start = find_start(file->elf, SHF_EXECINSTR);
    self->tls_start = find_start(file->elf, SHF_TLS);
    add_units(self);
    if (self->has_skeletons && debug_file_open_package(&self->package_file, file, path))
        dwarf_file_unpack(&self->package, self->package_file.elf);
    return self;
}

void dwarf_index_destroy(dwarf_index *self)
{
    if (self == NULL)
        return;
    ARRAY_FREE_WITH(self->scopes, ARRAY_FREE(item->inner));
    ARRAY_FREE(self->units);
    dwarf_variables_free(&self->variables);
    dwarf_names_free(&self->names);
    while (self->split_files.count > 0)
        dwarf_file_close(&self->split_files.items[--self->split_files.count]);
    ARRAY_FREE(self->split_files);
    ARRAY_FREE_WITH(self->packed_files, elf_end(*item));
    dwarf_file_close(&self->package);
    dwarf_file_close(&self->own);
    dwarf_file_close(&self->shared);
    elf_file_close(&self->package_file);
    elf_file_close(&self->shared_file);
    free(self);
}

bool dwarf_index_is_readable(const dwarf_index *self)
{
    return elf_file_is_readable(&self->shared_file) && elf_file_is_readable(&self->package_file);
}

Dwarf *dwarf_index_dwarf(const dwarf_index *self)
{
    return self->own.dwarf;
}

bool dwarf_index_lacks_split_unit(const dwarf_index *self)
{
    return self->lacks_split_unit;
}

typedef struct {
    int wanted_tag;
    search_depth depth;
    Dwarf_Addr range_base;
    range_table found;
    uint64_t dropped_end;
} search;

static bool may_hold_scopes(const search *self, int tag)
{
    if (self->wanted_tag == DW_TAG_inlined_subroutine)
        return tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    return self->depth == SEARCH_DEEP || tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static void search_children(dwarf_index *self, search *job, Dwarf_Die *parent, int nesting)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == job->wanted_tag)
            job->dropped_end =
                number_max(job->dropped_end, add_scope(self, &job->found, &child, job->range_base));
        if (nesting < MOST_NESTING && may_hold_scopes(job, tag))
            search_children(self, job, &child, nesting + 1);
    }
}

static bool find_in_package(dwarf_index *self, const dwarf_file *package, scope *unit)
{
    dwarf_file packaged;
    Dwarf_Die split;
    if (package->elf == NULL ||
        !package_open_unit(package, &self->own, &unit->die, &packaged, &split))
        return false;
    *ARRAY_PUSH(self->split_files) = packaged;
    unit->contents = split;
    dwarf_lowpc(&unit->die, &unit->range_base);
    return true;
}

/* libdw does not read a .dwo file that is packed with zstd. It is read whole, since a program may
 * have more of them than a process has descriptors. */
static bool find_in_packed_file(dwarf_index *self, scope *unit)
{
    const char *name =
        dwarf_text_of(&unit->die, DW_AT_dwo_name) ?: dwarf_text_of(&unit->die, DW_AT_GNU_dwo_name);
    const char *folder = dwarf_text_of(&unit->die, DW_AT_comp_dir);
    if (name == NULL || folder == NULL)
        return false;
    SCOPED char *path = text_format("%s/%s", *name == '/' ? "" : folder, name);
    int descriptor = open_regular_file(path);
    if (descriptor < 0)
        return false;
    Elf *elf = *ARRAY_PUSH(self->packed_files) = elf_begin(descriptor, ELF_C_READ, NULL);
    elf_cntl(elf, ELF_C_FDREAD);
    close(descriptor);
    dwarf_file unpacked;
    dwarf_file_unpack(&unpacked, elf);
    *ARRAY_PUSH(self->split_files) = unpacked;
    return find_in_package(self, &unpacked, unit);
}

/* With split DWARF, the binary has only a skeleton of each unit, and a .dwo file or a package has
 * the rest. Sets where the unit's entries are. */
static void find_contents(dwarf_index *self, scope *unit)
{
    Dwarf_Die split = {0};
    unit->contents = unit->die;
    if (!is_skeleton(&unit->die) || find_in_package(self, &self->package, unit))
        return;
    if (dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 &&
        split.addr != NULL) {
        unit->contents = split;
    } else if (!find_in_packed_file(self, unit)) {
        self->lacks_split_unit = true;
        unit->lacks_contents = dwarf_haschildren(&unit->die) <= 0;
    }
}

static const range *find_inner(dwarf_index *self, size_t outer, int tag, search_depth depth,
                               uint64_t address)
{
    if (self->scopes.items[outer].searched < depth) {
        if (tag == DW_TAG_subprogram && self->scopes.items[outer].searched == SEARCH_NONE)
            find_contents(self, &self->scopes.items[outer]);
        search job = {tag, depth, .range_base = self->scopes.items[outer].range_base};
        Dwarf_Die die = self->scopes.items[outer].contents;
        search_children(self, &job, &die, 0);
        range_table_sort(&job.found);
        ARRAY_FREE(self->scopes.items[outer].inner);
        self->scopes.items[outer].inner = job.found;
        self->scopes.items[outer].searched = depth;
        self->scopes.items[outer].dropped_end = job.dropped_end;
    }
    return range_table_find(&self->scopes.items[outer].inner, address);
}

static void place_at_address(dwarf_index *self, Dwarf_Die *unit, uint64_t address, frame *out)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row != NULL && dwarf_lineno(row, &line) == 0) {
        out->file = dwarf_names_file(&self->names, unit, dwarf_linesrc(row, NULL, NULL));
        out->line = (uint32_t)line;
    }
}

static void place_at_call(dwarf_index *self, Dwarf_Die *unit, Dwarf_Die *call, frame *out)
{
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (!dwarf_number_of(call, DW_AT_call_file, &file) ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    out->file = dwarf_names_file(&self->names, unit, dwarf_filesrc(files, file, NULL, NULL));
    if (dwarf_number_of(call, DW_AT_call_line, &line))
        out->line = (uint32_t)line;
}

/* The scopes that hold an address, as indexes: its unit, then its function and inlined calls. */
typedef struct {
    size_t unit, items[MAX_INLINED_FRAMES], count;
    const range *next; /* a further call that did not fit */
} scope_chain;

static bool find_chain(dwarf_index *self, uint64_t address, scope_chain *out)
{
    const range *unit = range_table_find(&self->units, address);
    if (unit == NULL)
        return false;
    /* Most functions are directly in the unit or a namespace. Every entry of the unit is read only
     * if that quick search fails. */
    const range *next =
        find_inner(self, unit->item, DW_TAG_subprogram, SEARCH_SHALLOW, address)
            ?: find_inner(self, unit->item, DW_TAG_subprogram, SEARCH_DEEP, address);
    for (out->count = 0; next != NULL && out->count < MAX_INLINED_FRAMES;) {
        out->items[out->count++] = next->item;
        next = find_inner(self, next->item, DW_TAG_inlined_subroutine, SEARCH_SHALLOW, address);
    }
    out->unit = unit->item;
    out->next = next;
    /* Without the unit's entries, the line could be that of an inlined function and be given the
     * wrong name. */
    return !self->scopes.items[unit->item].lacks_contents;
}

size_t dwarf_index_find(dwarf_index *self, uint64_t address, frame out[MAX_INLINED_FRAMES])
{
    scope_chain chain;
    if (!find_chain(self, address, &chain))
        return 0;
    Dwarf_Die unit = self->scopes.items[chain.unit].die;
    size_t count = chain.count;
    out[0] = (frame){0};
    /* Where code that the linker dropped overlaps real code, libdw mixes the lines of both. Giving
     * no line is better than giving a wrong one. */
    if (chain.next != NULL)
        place_at_call(self, &unit, &self->scopes.items[chain.next->item].die, &out[0]);
    else if (address >= self->scopes.items[chain.unit].dropped_end)
        place_at_address(self, &unit, address, &out[0]);
    for (size_t depth = 0; depth < count; depth++) {
        Dwarf_Die *die = &self->scopes.items[chain.items[count - 1 - depth]].die;
        out[depth].function = dwarf_names_function(&self->names, die);
        if (depth + 1 < count) {
            out[depth + 1] = (frame){0};
            place_at_call(self, &unit, die, &out[depth + 1]);
        }
    }
    return count > 0 ? count : 1;
}

bool dwarf_index_function(dwarf_index *self, uint64_t address, size_t depth, Dwarf_Die *out)
{
    scope_chain chain;
    if (!find_chain(self, address, &chain) || depth >= chain.count)
        return false;
    *out = self->scopes.items[chain.items[chain.count - 1 - depth]].die;
    return true;
}

/* A line and a column as one number, or 0 if the column is not known. */
static uint64_t column_at(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line, column;
    return dwarf_lineno(row, &line) == 0 && dwarf_linecol(row, &column) == 0 && column > 0
               ? id_pair((uint32_t)line, (uint32_t)column)
               : 0;
}

bool dwarf_index_constructed(dwarf_index *self, uint64_t address, uint64_t site, uint64_t target,
                             Dwarf_Die *out)
{
    scope_chain chain;
    if (!find_chain(self, address, &chain) || chain.count == 0)
        return false;
    Dwarf_Die unit = self->scopes.items[chain.unit].die;
    uint64_t wanted = column_at(&unit, address);
    if (wanted == 0)
        return false;
    /* GCC gives the constructor the place of its `new`, and clang that of the word after it. */
    wanted += strstr(dwarf_text_of(&unit, DW_AT_producer) ?: "", "clang") ? strlen("new ") : 0;
    if (target != 0)
        return column_at(&unit, site) == wanted && find_chain(self, target, &chain) &&
               chain.count > 0 &&
               allocated_type_of_constructor(self->scopes.items[chain.items[0]].die, out);
    FOR_EACH (const range, inlined, self->scopes.items[chain.items[chain.count - 1]].inner) {
        Dwarf_Die call = self->scopes.items[inlined->item].die;
        Dwarf_Word line, column;
        if (dwarf_number_of(&call, DW_AT_call_line, &line) &&
            dwarf_number_of(&call, DW_AT_call_column, &column) && (line << 32 | column) == wanted &&
            allocated_type_of_constructor(call, out))
            return true;
    }
    return false;
}

const char *dwarf_index_type_name(dwarf_index *self, Dwarf_Die type)
{
    int stars = 0;
    while (dwarf_peel_type(&type, &type) == 0 && dwarf_diename(&type) == NULL && stars < 3 &&
           dwarf_tag(&type) == DW_TAG_pointer_type && dwarf_type_of(&type, &type))
        stars++;
    const char *own = dwarf_diename(&type);
    if (own == NULL || own[0] == '_')
        return NULL;
    SCOPED char *name = type_name_simplify(dwarf_names_function(&self->names, &type));
    return string_pool_take(self->names.strings, text_format("%s%.*s", name, stars, "***"));
}

/* A unit may have data and no code, so these are more than `self->units`. */
static dwarf_variables *all_units(dwarf_index *self)
{
    scope found = {0};
    bool is_listed = self->variables.units.count > 0;
    for (Dwarf_CU *unit = NULL; !is_listed && dwarf_get_units(self->own.dwarf, unit, &unit, NULL,
                                                              NULL, &found.die, NULL) == 0;) {
        find_contents(self, &found);
        if (found.contents.addr != NULL)
            *ARRAY_PUSH(self->variables.units) = found.contents;
    }
    return &self->variables;
}

bool dwarf_index_variable(dwarf_index *self, uint64_t start, bool is_thread_local, Dwarf_Die *entry)
{
    /* With split DWARF, GCC gives a thread-local variable's address in the file, not its offset. */
    return dwarf_variables_find(all_units(self), start, is_thread_local, entry) ||
           (is_thread_local && self->has_skeletons &&
            dwarf_variables_find(all_units(self), self->tls_start + start, true, entry));
}

const char *dwarf_index_name(dwarf_index *self, Dwarf_Die *entry)
{
    return dwarf_names_function(&self->names, entry);
}

bool dwarf_index_type(dwarf_index *self, const char *qualified, Dwarf_Die *out)
{
    SCOPED char *wanted = type_name_simplify(qualified);
    Dwarf_Die *found = NULL;
    for (uint32_t number = dwarf_variables_last_type(all_units(self), type_name_last(qualified));
         number != 0; number = self->variables.types.items[number - 1].before) {
        Dwarf_Die *entry = &self->variables.types.items[number - 1].entry;
        if (found != NULL && dwarf_bytesize(entry) == dwarf_bytesize(found))
            continue;
        SCOPED char *name = type_name_simplify(dwarf_index_name(self, entry) ?: "");
        if (strcmp(name, wanted) == 0 && found != NULL) /* two files mean different things by it */
            return false;
        found = strcmp(name, wanted) == 0 ? entry : found;
    }
    if (found != NULL)
        *out = *found;
    return found != NULL;
}

frame dwarf_index_declared(dwarf_index *self, Dwarf_Die *entry)
{
    frame declared = {0};
    /* Not dwarf_decl_file: in libdw 0.188 it takes file 0 for none, but in DWARF 5 that is one. */
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Files *files;
    Dwarf_Die unit;
    int line;
    if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &file) == 0 &&
        dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) != NULL &&
        dwarf_getsrcfiles(&unit, &files, NULL) == 0 && dwarf_decl_line(entry, &line) == 0) {
        declared.file =
            dwarf_names_file(&self->names, &unit, dwarf_filesrc(files, file, NULL, NULL));
        declared.line = (uint32_t)line;
    }
    return declared;
}
