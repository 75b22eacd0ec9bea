/* Tells the copies and mappings that an allocator makes for itself from those of the program.
 * glibc's are never seen, so no allocator's count. */
#pragma once

#include "preload/core/shim.h"

/* While an allocator's operator new runs, the size that it was asked for; otherwise 0. Only a hint,
 * since a new-handler may call another or jump out. */
extern __thread HIDDEN size_t nesting_new_bytes;

/* The personality routine of a hook on such an operator: the unwinder calls it as an exception
 * passes, which says that the allocation has failed. */
HIDDEN int nesting_on_throw(void);

/* Call just before the operator, and clear `nesting_new_bytes` after it. */
ALWAYS_INLINE void nesting_enter_new(size_t size)
{
    __asm__(".cfi_personality 0x1b, nesting_on_throw"); /* as a 4-byte relative address */
    nesting_new_bytes = size + (size == 0);
}

bool nesting_search_stack(frame_registers caller);

ALWAYS_INLINE bool nesting_is_possible(void)
{
    return UNLIKELY(this_thread.in_allocator | nesting_new_bytes);
}

/* Whether the caller of the function that this is inlined into is an allocator that was entered
 * through a hook. A signal handler that has interrupted one is not. */
ALWAYS_INLINE bool nesting_in_allocator(void)
{
    return nesting_is_possible() && nesting_search_stack(ARCH_CALLER());
}
