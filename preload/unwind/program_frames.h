/* Finds where the program's own frames start, for an inspection at its exit or exec.
 *
 * The frames of the hooks and of `exit` lie where those of earlier calls did, and their unused
 * words still hold those calls' pointers. As roots, they would hide the block that was lost last.
 */
#pragma once

#include "preload/core/shim.h"

/* Gives the registers of the frame that called the shim, `exit` or `quick_exit`, by DWARF number.
 * Those that a call does not preserve are 0. Returns false if the stack cannot be unwound. */
bool program_frames_find(uintptr_t registers[ARCH_REGISTERS]);
