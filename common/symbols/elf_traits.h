/* What an ELF file says about whether its allocations can be seen. */
#ifndef COMMON_SYMBOLS_ELF_TRAITS_H
#define COMMON_SYMBOLS_ELF_TRAITS_H

#include <stdbool.h>

typedef struct {
    bool foreign;           /* built for another processor */
    bool is_static;         /* a program with no interpreter, static PIE included */
    bool uses_musl;         /* its interpreter is musl's */
    bool address_sanitizer; /* or another sanitizer that replaces the allocator */
    bool defines_malloc;    /* in its dynamic symbols, so that a program's own comes first */
    /* An allocator call that it imports and the shim does not follow, such as "mallocx",
     * "tc_malloc" or "mi_malloc"; or NULL. The string is static. */
    const char *unfollowed_call;
    /* "jemalloc", "mimalloc" or "tcmalloc", if it holds that allocator and does not export it as
     * malloc; or NULL. This needs no symbols. */
    const char *hidden_allocator;
} elf_traits;

/* Returns false when the file is not ELF. Leaves the descriptor open. */
bool elf_inspect(int descriptor, elf_traits *out);

#endif
