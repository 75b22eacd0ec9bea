#include "common/symbols/dwarf_variables.h"

#include <ctype.h>
#include <dwarf.h>

/* Bounds what damaged DWARF, whose references may form a loop, can cost. */
enum { MOST_NESTING = 64 };

void dwarf_variables_free(dwarf_variables *self)
{
    ARRAY_FREE(self->entries);
    ARRAY_FREE(self->globals);
    ARRAY_FREE(self->thread_locals);
}

/* The constant that an operation pushes, which DWARF 5 may keep in a table of addresses. */
static bool read_operand(Dwarf_Attribute *place, const Dwarf_Op *operation, uint64_t *out)
{
    Dwarf_Attribute indexed;
    switch (operation->atom) {
    case DW_OP_addr:
    case DW_OP_const4u:
    case DW_OP_const8u:
        *out = operation->number;
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return dwarf_getlocation_attr(place, operation, &indexed) == 0 &&
               dwarf_formaddr(&indexed, out) == 0;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return dwarf_getlocation_attr(place, operation, &indexed) == 0 &&
               dwarf_formudata(&indexed, out) == 0;
    default:
        return false;
    }
}

static void add_variable(dwarf_variables *self, Dwarf_Die *entry)
{
    Dwarf_Attribute place;
    Dwarf_Op *operations;
    size_t count;
    uint64_t start;
    if (dwarf_attr(entry, DW_AT_location, &place) == NULL ||
        dwarf_getlocation(&place, &operations, &count) != 0 || count == 0 ||
        !read_operand(&place, &operations[0], &start))
        return;
    bool is_thread_local = count == 2 && (operations[1].atom == DW_OP_form_tls_address ||
                                          operations[1].atom == DW_OP_GNU_push_tls_address);
    if (count > 1 && !is_thread_local)
        return;
    range_table_add(is_thread_local ? &self->thread_locals : &self->globals, start, start + 1,
                    self->entries.count);
    *ARRAY_PUSH(self->entries) = *entry;
}

static void add_variables_in(dwarf_variables *self, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die child;
    if (nesting > MOST_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable)
            add_variable(self, &child);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
                 (self->searches > 1 && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)))
            add_variables_in(self, &child, nesting + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static void search_further(dwarf_variables *self)
{
    self->searches++;
    self->entries.count = self->globals.count = self->thread_locals.count = 0;
    Dwarf_Die die, split;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(self->dwarf, unit, &unit, NULL, &type, &die, &split) == 0;)
        if (type == DW_UT_compile || (type == DW_UT_skeleton && split.addr != NULL))
            add_variables_in(self, type == DW_UT_compile ? &die : &split, 0);
    range_table_sort(&self->globals);
    range_table_sort(&self->thread_locals);
}

bool dwarf_variables_find(dwarf_variables *self, uint64_t start, bool is_thread_local,
                          Dwarf_Die *out)
{
    const range_table *table = is_thread_local ? &self->thread_locals : &self->globals;
    const range *found;
    while ((found = range_table_find(table, start)) == NULL && self->searches < 2)
        search_further(self);
    if (found != NULL)
        *out = self->entries.items[found->item];
    return found != NULL;
}

bool dwarf_type_of(Dwarf_Die *entry, Dwarf_Die *out)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), out) != NULL;
}

/* Returns the tag of a type without its typedefs and qualifiers, or 0. */
static int peel(Dwarf_Die *type)
{
    return dwarf_peel_type(type, type) == 0 ? dwarf_tag(type) : 0;
}

static bool is_record(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

/* Returns 0 for a type without a size, such as an array without bounds. */
static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size_bytes;
    return dwarf_aggregate_size(type, &size_bytes) == 0 ? size_bytes : 0;
}

/* Such names are reserved for the compiler and the standard libraries. */
static bool is_reserved(const char *name)
{
    return name[0] == '_' &&
           (name[1] == '_' || (isupper((unsigned char)name[1]) && name[2] == '_'));
}

static bool is_rust_generic(Dwarf_Die *type)
{
    Dwarf_Die unit;
    const char *name = dwarf_diename(type);
    return name != NULL && dwarf_diecu(type, &unit, NULL, NULL) != NULL &&
           dwarf_srclang(&unit) == DW_LANG_Rust && (strchr(name, '<') || !strcmp(name, "String"));
}

static bool is_open_array(Dwarf_Die type)
{
    return peel(&type) == DW_TAG_array_type && size_of(&type) == 0;
}

/* Finds the member or base class that holds `*offset`, which becomes an offset in that. Of several,
 * it takes the largest: an empty class shares its place with the next member. */
static bool find_member(Dwarf_Die *record, uint64_t *offset, Dwarf_Die *out)
{
    Dwarf_Die child, type;
    uint64_t best_size = 0, best_start = 0;
    for (bool more = dwarf_child(record, &child) == 0; more;
         more = dwarf_siblingof(&child, &child) == 0) {
        Dwarf_Attribute place;
        Dwarf_Word start;
        if (dwarf_formudata(dwarf_attr(&child, DW_AT_data_member_location, &place), &start) != 0 ||
            start > *offset || !dwarf_type_of(&child, &type))
            continue;
        uint64_t size_bytes = is_open_array(type) ? UINT64_MAX : size_of(&type);
        if (*offset - start < size_bytes && size_bytes > best_size) {
            *out = child;
            best_size = size_bytes;
            best_start = start;
        }
    }
    *offset -= best_start;
    return best_size > 0;
}

bool dwarf_type_follow(Dwarf_Die type, uint64_t offset, FILE *path, Dwarf_Die *target)
{
    bool is_hidden = false;
    for (int nesting = 0; nesting < MOST_NESTING; nesting++) {
        int tag = peel(&type);
        Dwarf_Die member;
        if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type)
            return offset == 0 && dwarf_type_of(&type, target);
        if (tag == DW_TAG_array_type) {
            uint64_t item_bytes = dwarf_type_of(&type, &type) ? size_of(&type) : 0;
            if (item_bytes == 0)
                return false;
            offset %= item_bytes;
            fputs(is_hidden ? "" : "[]", path);
            continue;
        }
        if (!is_record(tag) || !find_member(&type, &offset, &member))
            return false;
        const char *name = dwarf_diename(&member);
        is_hidden |= is_rust_generic(&type) || (name != NULL && is_reserved(name));
        if (name != NULL && !is_hidden)
            fprintf(path, ".%s", name);
        if (!dwarf_type_of(&member, &type))
            return false;
    }
    return false;
}

static bool ends_with_open_array(Dwarf_Die record)
{
    Dwarf_Die member;
    uint64_t beyond = size_of(&record);
    return is_record(peel(&record)) && find_member(&record, &beyond, &member);
}

bool dwarf_type_fits(Dwarf_Die type, uint64_t bytes, uint64_t blocks, uint64_t *stride_bytes)
{
    uint64_t size_bytes = size_of(&type);
    *stride_bytes = 0;
    if (size_bytes == 0 || blocks == 0 || bytes / blocks < size_bytes)
        return false;
    if (bytes == blocks * size_bytes || ends_with_open_array(type))
        return true;
    *stride_bytes = size_bytes;
    return bytes % size_bytes == 0 && (blocks == 1 || peel(&type) == DW_TAG_pointer_type);
}

const char *dwarf_type_name(Dwarf_Die type)
{
    const char *alias = dwarf_tag(&type) == DW_TAG_typedef ? dwarf_diename(&type) : NULL;
    if (!is_record(peel(&type)))
        return NULL;
    const char *name = dwarf_diename(&type) != NULL ? dwarf_diename(&type) : alias;
    if (name != NULL && name[0] == '_')
        name = alias != NULL && alias[0] != '_' && strcmp(alias, "value_type") != 0 ? alias : NULL;
    return name;
}
