/* Unwind rules from .debug_frame, which is not loaded with the code that it describes. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/base.h"

/* Registers have DWARF's numbers. The CFA is the caller's stack pointer. */
typedef struct {
    bool is_outermost; /* if so, the rest is not set */
    uint32_t cfa_register;
    int64_t cfa_offset;
    int64_t return_offset, frame_pointer_offset; /* from the CFA; the second is 0 if not saved */
} frame_rule;

/* Returns false where there is no rule for the address, or none of this simple form. */
bool frame_rule_find(Dwarf *dwarf, uint64_t address, int frame_pointer, frame_rule *out);
