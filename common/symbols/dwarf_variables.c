#include "common/symbols/dwarf_variables.h"

/* Bounds what damaged DWARF, whose references may form a loop, can cost. */
enum { MOST_NESTING = 64 };

void dwarf_variables_free(dwarf_variables *self)
{
    ARRAY_FREE(self->units);
    ARRAY_FREE(self->types);
    ARRAY_FREE(self->last_of_stem);
    id_map_free(&self->stems);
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
    if (nesting > MOST_NESTING)
        return;
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable)
            add_variable(self, &child);
        else if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
                 (self->searches > 1 && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block)))
            add_variables_in(self, &child, nesting + 1);
    }
}

static void search_further(dwarf_variables *self)
{
    self->searches++;
    self->entries.count = self->globals.count = self->thread_locals.count = 0;
    FOR_EACH (Dwarf_Die, unit, self->units)
        add_variables_in(self, unit, 0);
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

static uint64_t stem_key(const char *name)
{
    return number_hash_bytes(0, name, strcspn(name, "<"));
}

static void add_types_in(dwarf_variables *self, Dwarf_Die *parent, int nesting)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        bool is_record = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
        const char *name = is_record ? dwarf_diename(&child) : NULL;
        if (name != NULL && dwarf_hasattr(&child, DW_AT_byte_size)) {
            uint32_t *last = ITEM_BY_KEY(self->last_of_stem, self->stems, stem_key(name), 0);
            *ARRAY_PUSH(self->types) = (defined_type){child, *last};
            *last = (uint32_t)self->types.count;
        }
        /* Names that start with "_" are the standard libraries' own. */
        if (nesting < MOST_NESTING && (tag == DW_TAG_namespace || (name != NULL && name[0] != '_')))
            add_types_in(self, &child, nesting + 1);
    }
}

uint32_t dwarf_variables_last_type(dwarf_variables *self, const char *name)
{
    for (; self->typed_units < self->units.count; self->typed_units++)
        add_types_in(self, &self->units.items[self->typed_units], 0);
    uint32_t number = id_map_find(&self->stems, stem_key(name));
    return number != 0 ? self->last_of_stem.items[number - 1] : 0;
}
