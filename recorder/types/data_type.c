#include "recorder/types/data_type.h"

#include <fnmatch.h>

#include "common/symbols/type_names.h"

/* Bounds what damaged DWARF, whose references may form a loop, can cost. */
enum { MOST_NESTING = 100 };

void type_table_free(type_table *self)
{
    for (size_t i = 0; i < self->all.count; i++) {
        ARRAY_FREE(self->all.items[i]->members);
        free(self->all.items[i]->container);
        free(self->all.items[i]);
    }
    ARRAY_FREE(self->all);
    id_map_free(&self->numbers);
}

/* Drops typedefs and qualifiers, and returns the tag of what is left, or 0 for void. */
static int peel(Dwarf_Die *type)
{
    Dwarf_Attribute signature;
    if (dwarf_peel_type(type, type) != 0)
        return 0;
    if (dwarf_attr(type, DW_AT_signature, &signature) != NULL)
        dwarf_formref_die(&signature, type);
    return dwarf_tag(type);
}

static bool is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

/* A struct without a name has that of its typedef. */
static char *spell(dwarf_index *dwarf, Dwarf_Die entry, int nesting)
{
    Dwarf_Die type = entry;
    int tag = peel(&type);
    if (tag == 0 || nesting > MOST_NESTING)
        return memory_copy_text("void");
    if (dwarf_diename(&type) == NULL && (is_pointer(tag) || tag == DW_TAG_array_type)) {
        SCOPED char *inner = dwarf_type_of(&type, &type) ? spell(dwarf, type, nesting + 1) : NULL;
        return text_format("%s%s", inner ?: "void", is_pointer(tag) ? "*" : "[]");
    }
    for (Dwarf_Die next = entry; dwarf_diename(&type) == NULL && nesting++ < MOST_NESTING &&
                                 dwarf_type_of(&next, &next) && next.addr != type.addr;)
        entry = dwarf_tag(&next) == DW_TAG_typedef ? next : entry;
    return memory_copy_text(dwarf_index_name(dwarf, dwarf_diename(&type) ? &type : &entry)
                                ?: "(lambda or unnamed type)");
}

static data_type *read_type(type_table *table, module_reader *reader, Dwarf_Die entry, int nesting);

static data_type *type_of(const data_type *owner, Dwarf_Die *entry, int nesting)
{
    Dwarf_Die type;
    return dwarf_type_of(entry, &type) ? read_type(owner->table, owner->reader, type, nesting + 1)
                                       : NULL;
}

/* Fails for a member that has no fixed bytes of its own: a bit field or a virtual base. */
static bool read_member(data_type *self, Dwarf_Die *entry, int nesting, type_member *out)
{
    *out = (type_member){string_pool_add(self->table->strings, dwarf_diename(entry)),
                         type_of(self, entry, nesting), .entry = *entry};
    return out->type != NULL && out->type->is_finished && !dwarf_hasattr(entry, DW_AT_bit_size) &&
           (dwarf_number_of(entry, DW_AT_data_member_location, &out->offset) ||
            self->kind == TYPE_UNION);
}

static void read_variants(data_type *self, Dwarf_Die *part, int nesting)
{
    self->kind = TYPE_VARIANTS;
    FOR_EACH_CHILD (child, part) {
        type_member variant;
        Dwarf_Die inner;
        if (dwarf_tag(&child) == DW_TAG_member) {
            read_member(self, &child, nesting, &self->tag);
        } else if (dwarf_child(&child, &inner) == 0 &&
                   read_member(self, &inner, nesting, &variant)) {
            variant.has_tag = dwarf_number_of(&child, DW_AT_discr_value, &variant.tag);
            self->has_pointers |= variant.type->has_pointers;
            *ARRAY_PUSH(self->members) = variant;
        }
    }
}

static void read_members(data_type *self, int nesting)
{
    uint64_t packed_bytes = 0;
    bool may_reorder = self->kind == TYPE_RECORD && !self->is_library && !self->is_rust;
    FOR_EACH_CHILD (child, &self->entry) {
        int tag = dwarf_tag(&child);
        type_member member;
        if (tag == DW_TAG_variant_part)
            read_variants(self, &child, nesting);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        bool is_placed = read_member(self, &child, nesting, &member);
        may_reorder &= is_placed && !dwarf_hasattr(&child, DW_AT_alignment) &&
                       (member.type->size_bytes > 0 || member.type->is_open);
        if (!is_placed)
            continue;
        const data_type *inner = member.type;
        bool is_vptr = member.name != NULL && text_starts_with(member.name, "_vptr");
        self->is_polymorphic |= is_vptr || (tag == DW_TAG_inheritance && inner->is_polymorphic);
        self->has_pointers |= inner->has_pointers && !is_vptr;
        self->is_open = inner->is_open;
        self->alignment = number_max(self->alignment, inner->alignment);
        packed_bytes += inner->size_bytes - inner->padding_bytes;
        if (!is_vptr)
            *ARRAY_PUSH(self->members) = member;
    }
    if (may_reorder && packed_bytes > 0)
        self->padding_bytes =
            number_less(self->size_bytes, align_up(packed_bytes, self->alignment));
}

static void read_layout(data_type *self, int tag, int nesting)
{
    uint64_t size_bytes;
    if (dwarf_aggregate_size(&self->entry, &size_bytes) == 0)
        self->size_bytes = size_bytes;
    if (is_pointer(tag)) {
        Dwarf_Die target;
        self->kind = TYPE_POINTER;
        self->size_bytes = self->alignment = sizeof(uint64_t);
        self->has_pointers =
            !dwarf_type_of(&self->entry, &target) || peel(&target) != DW_TAG_subroutine_type;
    } else if (tag == DW_TAG_array_type && !dwarf_hasattr(&self->entry, DW_AT_data_location)) {
        const data_type *element = self->target = type_of(self, &self->entry, nesting);
        if (element == NULL || !element->is_finished || element->size_bytes == 0)
            return;
        self->kind = TYPE_ARRAY;
        self->is_open = self->size_bytes == 0 && !self->is_rust;
        self->alignment = element->alignment;
        self->has_pointers = element->has_pointers;
        self->padding_bytes = self->size_bytes / element->size_bytes * element->padding_bytes;
    } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
               tag == DW_TAG_union_type) {
        self->kind = tag == DW_TAG_union_type ? TYPE_UNION : TYPE_RECORD;
        /* Of a type that is only declared, anything may be true. */
        if (dwarf_hasattr(&self->entry, DW_AT_declaration)) {
            self->has_pointers = self->is_polymorphic = true;
            self->is_declared_only = self->size_bytes == 0;
            self->alignment = sizeof(uint64_t);
        }
        read_members(self, nesting);
        /* libstdc++ keeps a variant's value in an array of bytes. */
        self->has_pointers |= self->is_library && text_starts_with(self->name, "__aligned_membuf<");
        self->is_open |=
            self->is_counted && fnmatch("*<@(str|\\[*([!;]))>", self->name, FNM_EXTMATCH) == 0;
    } else {
        self->alignment = number_max(number_min(self->size_bytes, sizeof(long double)), 1);
    }
    uint64_t alignment;
    if (dwarf_number_of(&self->entry, DW_AT_alignment, &alignment) && alignment > 0)
        self->alignment = alignment;
}

data_type *type_table_add(type_table *self, const char *qualified)
{
    data_type *type = *ARRAY_PUSH(self->all) = memory_allocate(1, sizeof *type);
    const char *name = string_pool_take(self->strings, type_name_simplify(qualified));
    *type = (data_type){.qualified = string_pool_add(self->strings, qualified),
                        name,
                        .alignment = 1,
                        .table = self};
    /* A pair's members are the user's to name. Rust's slices are structs that start with a sign. */
    type->is_library = (type_name_is_library(qualified) && !text_starts_with(name, "pair<")) ||
                       qualified[0] == '&' || qualified[0] == '*';
    type->is_counted =
        type->is_library && fnmatch("@(ArcInner|RcInner|RcBox)<*", name, FNM_EXTMATCH) == 0;
    if (!type->is_library && *type_name_last(qualified) == '{')
        type->scope = string_pool_take(self->strings, variable_name_in(qualified, ""));
    return type;
}

static data_type *read_type(type_table *table, module_reader *reader, Dwarf_Die entry, int nesting)
{
    Dwarf_Die type = entry, unit;
    int tag = peel(&type);
    if (tag == 0 || nesting > MOST_NESTING)
        return NULL;
    uint32_t number =
        id_map_add(&table->numbers, (uintptr_t)type.addr, (uint32_t)table->all.count + 1);
    if (number <= table->all.count)
        return table->all.items[number - 1];
    dwarf_index *dwarf = module_reader_dwarf(reader);
    SCOPED char *qualified = spell(dwarf, entry, 0);
    data_type *self = type_table_add(table, qualified);
    self->is_rust = dwarf_srclang(dwarf_diecu(&type, &unit, NULL, NULL)) == DW_LANG_Rust;
    self->reader = reader;
    self->entry = type;
    /* clang leaves std::string to the library's own debug data. */
    if (dwarf_hasattr(&type, DW_AT_declaration) && strcmp(self->name, "string") == 0)
        self->size_bytes =
            (text_starts_with(qualified, "std::__cxx11::") ? 4 : 3) * sizeof(uint64_t);
    else if (dwarf_hasattr(&type, DW_AT_declaration))
        dwarf_index_type(dwarf, qualified, &self->entry);
    read_layout(self, tag, nesting);
    self->is_finished = true;
    return self;
}

data_type *type_table_at(type_table *self, module_reader *reader, Dwarf_Die entry)
{
    return read_type(self, reader, entry, 0);
}

data_type *type_table_named(type_table *self, module_reader *reader, const char *qualified)
{
    dwarf_index *dwarf = module_reader_dwarf(reader);
    Dwarf_Die entry;
    return dwarf != NULL && dwarf_index_type(dwarf, qualified, &entry)
               ? read_type(self, reader, entry, 0)
               : NULL;
}

data_type *data_type_target(data_type *self)
{
    if (self->target == NULL)
        self->target = type_of(self, &self->entry, 0);
    return self->target;
}

data_type *data_type_argument(data_type *self, size_t index)
{
    if (self == NULL || self->reader == NULL)
        return NULL;
    FOR_EACH_CHILD (child, &self->entry)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter && index-- == 0)
            return type_of(self, &child, 0);
    return NULL;
}

/* A type's own members go before those of its members. */
static data_type *find_member(data_type *self, const char *name, size_t length, uint64_t *offset)
{
    for (int is_deep = 0; self != NULL && is_deep <= 1; is_deep++) {
        FOR_EACH (const type_member, member, self->members) {
            bool is_named = member->name != NULL && strncmp(member->name, name, length) == 0 &&
                            member->name[length] == '\0';
            data_type *found = is_deep    ? find_member(member->type, name, length, offset)
                               : is_named ? member->type
                                          : NULL;
            if (found != NULL) {
                *offset += member->offset;
                return found;
            }
        }
    }
    return NULL;
}

data_type *data_type_find(data_type *self, const char *path, uint64_t *offset)
{
    size_t length = strcspn(path, ".|");
    data_type *found = find_member(self, path, length, offset);
    if (path[length] == '.')
        return data_type_find(found, path + length + 1, offset);
    return found == NULL && path[length] == '|' ? data_type_find(self, path + length + 1, offset)
                                                : found;
}
