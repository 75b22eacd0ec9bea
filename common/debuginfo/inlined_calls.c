#include "common/debuginfo/inlined_calls.h"

#include "common/debuginfo/dwarf_file.h"

enum { MAX_DEPTH = 64 };

/* `caller` is the function that `parent` is or is in, or NULL. */
static const char *search(Dwarf_Die *parent, const char *caller, function_filter *accepts,
                          int depth)
{
    FOR_EACH_CHILD (child, parent) {
        const char *found = NULL;
        int tag = dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        const char *name = is_function ? dwarf_diename(&child) : NULL;
        /* A method may have the name of a function, but not its symbol. */
        const char *symbol = name != NULL ? dwarf_text_of(&child, DW_AT_linkage_name) : NULL;
        if (name != NULL && accepts(symbol ?: name))
            found = tag == DW_TAG_inlined_subroutine ? caller : NULL;
        else if (depth + 1 < MAX_DEPTH)
            found = search(&child, tag == DW_TAG_subprogram ? name : caller, accepts, depth + 1);
        if (found != NULL)
            return found;
    }
    return NULL;
}

bool inlined_calls_find_caller(Dwarf *dwarf, uint64_t address, function_filter *accepts,
                               const char **caller)
{
    *caller = NULL;
    Dwarf_Die top, split;
    for (Dwarf_CU *unit = NULL;
         dwarf != NULL && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &top, NULL) == 0;) {
        if (dwarf_haspc(&top, address) != 1)
            continue;
        if (dwarf_cu_info(unit, NULL, NULL, NULL, &split, NULL, NULL, NULL) == 0 &&
            dwarf_tag(&split) == DW_TAG_compile_unit)
            top = split;
        *caller = search(&top, NULL, accepts, 0);
        return dwarf_haschildren(&top) > 0;
    }
    return false;
}
