/* Tells the copies and mappings that an allocator makes for itself from those of the program.
 * glibc's are never seen, so no allocator's count. */
#ifndef PRELOAD_HOOKS_NESTING_H
#define PRELOAD_HOOKS_NESTING_H

#include "preload/core/shim.h"

/* Set while an allocator's operator new runs. Only a hint, since an exception leaves it set. */
extern __thread HIDDEN bool nesting_may_be_in_new;

bool nesting_search_stack(frame_registers caller);

ALWAYS_INLINE bool nesting_is_possible(void)
{
    return UNLIKELY(this_thread.in_allocator | nesting_may_be_in_new);
}

/* Whether the caller of the function that this is inlined into is an allocator that was entered
 * through a hook. A signal handler that has interrupted one is not. */
ALWAYS_INLINE bool nesting_in_allocator(void)
{
    return nesting_is_possible() && nesting_search_stack(ARCH_CALLER());
}

#endif
