/* Clears new blocks, if the run inspects. A pointer that an earlier block left behind would
 * otherwise keep a lost block alive. No page becomes resident through this. */
#pragma once

#include "common/wire/inspect.h"
#include "preload/core/shim.h"

/* Clears the whole words between two addresses. */
void clear_range(uintptr_t start, uintptr_t end);

/* Call with a block whose contents are undefined, or NULL. Returns it. */
ALWAYS_INLINE void *clear_block(void *block, size_t size)
{
    if (UNLIKELY(shim.inspects) && block != NULL)
        clear_range((uintptr_t)block, (uintptr_t)block + size);
    return block;
}

/* An allocator's malloc_usable_size. The two functions below also take NULL for one. */
typedef size_t usable_size_function(void *block);

/* For the window's `usable_sizes`. Relaxed: an inspection reads it with the threads stopped. */
extern HIDDEN _Atomic uint64_t clear_usable_sizes[WINDOW_SIZE_RANGES];

/* Clears a new block from `kept` on, with its spare bytes: a realloc would make those its contents.
 */
ALWAYS_INLINE void *clear_new(usable_size_function *usable_size, void *block, size_t kept,
                              size_t size)
{
    if (LIKELY(!shim.inspects) || block == NULL)
        return block;
    size_t usable = usable_size != NULL ? usable_size(block) : 0;
    _Atomic uint64_t *known = &clear_usable_sizes[wire_size_range(size)];
    /* A block that has shrunk in place says nothing of others of its size. */
    if (kept < usable && usable > atomic_load_explicit(known, memory_order_relaxed))
        atomic_store_explicit(known, usable, memory_order_relaxed);
    size = usable > size ? usable : size;
    if (kept < size)
        clear_range((uintptr_t)block + kept, (uintptr_t)block + size);
    return block;
}

/* How much of a block a realloc must keep: the program may have used all that it really had. */
ALWAYS_INLINE size_t clear_kept_bytes(usable_size_function *usable_size, void *old)
{
    if (LIKELY(!shim.inspects) || old == NULL)
        return 0;
    size_t usable = usable_size != NULL ? usable_size(old) : 0;
    return usable != 0 ? usable : SIZE_MAX;
}
