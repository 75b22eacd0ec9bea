/* What an ELF file says about whether its allocations can be seen. */
#pragma once

#include "common/base/base.h"

typedef struct {
    bool foreign;           /* built for another processor */
    bool is_static;         /* a program with no interpreter, static PIE included */
    bool uses_musl;         /* its interpreter is musl's */
    bool address_sanitizer; /* or another sanitizer that replaces the allocator */
} elf_traits;

/* Returns false when the file is not ELF. Leaves the descriptor open. */
bool elf_inspect(int descriptor, elf_traits *out);

/* Whether mold linked the program with the heapprof.h or the crate of an earlier release, whose
 * calls then never reach the library. A stripped program does not tell. Leaves the descriptor open.
 */
bool elf_has_lost_api(int descriptor);
