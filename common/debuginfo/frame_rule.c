#include "common/debuginfo/frame_rule.h"

#include <dwarf.h>

typedef enum { REGISTER_UNDEFINED, REGISTER_KEPT, REGISTER_SAVED, REGISTER_OTHER } register_fate;

static register_fate find_register(Dwarf_Frame *row, int number, int64_t *offset)
{
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_register(row, number, room, &steps, &count) != 0)
        return REGISTER_OTHER;
    if (count == 0)
        return steps == NULL ? REGISTER_KEPT : REGISTER_UNDEFINED;
    if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa || steps[1].atom != DW_OP_plus_uconst)
        return REGISTER_OTHER;
    *offset = (int64_t)steps[1].number;
    return REGISTER_SAVED;
}

static bool read_row(Dwarf_Frame *row, int frame_pointer, frame_rule *out)
{
    register_fate return_address =
        find_register(row, dwarf_frame_info(row, NULL, NULL, NULL), &out->return_offset);
    out->is_outermost = return_address == REGISTER_UNDEFINED;
    if (return_address != REGISTER_SAVED)
        return out->is_outermost;
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_frame_cfa(row, &steps, &count) != 0 || count != 1 || steps[0].atom != DW_OP_bregx)
        return false;
    out->cfa_register = (uint32_t)steps[0].number;
    out->cfa_offset = (int64_t)steps[0].number2;
    return find_register(row, frame_pointer, &out->frame_pointer_offset) != REGISTER_OTHER;
}

bool frame_rule_find(Dwarf *dwarf, uint64_t address, int frame_pointer, frame_rule *out)
{
    *out = (frame_rule){0};
    SCOPED Dwarf_Frame *row = NULL;
    return dwarf_cfi_addrframe(dwarf_getcfi(dwarf), address, &row) == 0 &&
           read_row(row, frame_pointer, out);
}
