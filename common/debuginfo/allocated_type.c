#include "common/debuginfo/allocated_type.h"

#include "common/debuginfo/dwarf_file.h"

enum { MOST_STEPS = 8 }; /* ends a loop of references in damaged DWARF */

/* Finds the first child with that tag and, unless `name` is NULL, that name. The child may belong
 * to the entry's declaration. */
static bool find_child(Dwarf_Die entry, int tag, const char *name, Dwarf_Die *out)
{
    for (int step = 0; step < MOST_STEPS; step++) {
        FOR_EACH_CHILD (child, &entry) {
            *out = child;
            if (dwarf_tag(out) == tag &&
                (name == NULL || strcmp(dwarf_diename(out) ?: "", name) == 0))
                return true;
        }
        if (!dwarf_follow(&entry, DW_AT_abstract_origin, &entry) &&
            !dwarf_follow(&entry, DW_AT_specification, &entry))
            break;
    }
    return false;
}

/* The first type argument that takes room, by the names that the standard libraries give them. */
static bool find_element(Dwarf_Die generic, Dwarf_Die *out)
{
    static const char *const NAMES[] = {"V", "K", "T", "_Tp", "_Val", "_Value", "_T2"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (find_child(generic, DW_TAG_template_type_parameter, NAMES[i], out) &&
            dwarf_follow(out, DW_AT_type, out) && dwarf_bytesize(out) != 0)
            return true;
    return false;
}

/* What a function's result, or a parameter, points to. */
static bool find_target(Dwarf_Die *entry, Dwarf_Die *out)
{
    return dwarf_follow(entry, DW_AT_type, out) && dwarf_peel_type(out, out) == 0 &&
           dwarf_tag(out) == DW_TAG_pointer_type && dwarf_follow(out, DW_AT_type, out) &&
           dwarf_peel_type(out, out) == 0;
}

bool allocated_type_of_generic(Dwarf_Die function, Dwarf_Die *out)
{
    if (strcmp(dwarf_diename(&function) ?: "", "allocate") == 0)
        return find_target(&function, out);
    return find_element(function, out) &&
           (dwarf_tag(out) != DW_TAG_array_type || dwarf_follow(out, DW_AT_type, out));
}

bool allocated_type_of_constructor(Dwarf_Die function, Dwarf_Die *out)
{
    dwarf_follow(&function, DW_AT_abstract_origin, &function); /* whose parameters are in order */
    const char *name = dwarf_diename(&function);
    Dwarf_Die parameter;
    if (name == NULL || !find_child(function, DW_TAG_formal_parameter, NULL, &parameter) ||
        !find_target(&parameter, out))
        return false;
    /* A small class that is made from a pointer may be a handle that takes the block over. */
    if (dwarf_bytesize(out) <= 2 * (int)sizeof(void *) &&
        dwarf_siblingof(&parameter, &parameter) == 0 &&
        dwarf_follow(&parameter, DW_AT_type, &parameter) &&
        dwarf_peel_type(&parameter, &parameter) == 0 &&
        dwarf_tag(&parameter) == DW_TAG_pointer_type)
        return false;
    const char *class_name = dwarf_diename(out) ?: "";
    size_t length = strcspn(name, "<");
    return strcspn(class_name, "<") == length && memcmp(name, class_name, length) == 0;
}

static bool is_wrapper(Dwarf_Die *type)
{
    static const char *const PATTERNS[] = {"_*_node<",
                                           "__*value_type<",
                                           "_Sp_counted_ptr_inplace<",
                                           "__shared_ptr_emplace<",
                                           "ArcInner<",
                                           "RcInner<",
                                           "RcBox<",
                                           "LeafNode<*, ",
                                           "InternalNode<*, ",
                                           "pair<* const,",
                                           "pair<const "};
    SCOPED char *name = memory_copy_text(dwarf_diename(type) ?: "");
    if (name[0] == '_' && strchr(name, '<') != NULL) /* "*" must not reach into the arguments */
        strchr(name, '<')[1] = '\0';
    for (size_t i = 0; i < COUNT_OF(PATTERNS); i++)
        if (text_matches(name, PATTERNS[i], strlen(PATTERNS[i]), true, false))
            return true;
    return false;
}

void allocated_type_unwrap(Dwarf_Die *type)
{
    Dwarf_Die inner;
    for (int step = 0; step < MOST_STEPS && is_wrapper(type) && find_element(*type, &inner); step++)
        *type = inner;
}
