/* The bodies of the hooks on C++'s operator new and delete, and C's sized frees.
 *
 * The C++ library's operators end in malloc and free, or in the program's replacements, and are
 * counted there. An allocator's own operators may never reach those, and are counted here.
 * What heap.h says of `in_run` and of inlining holds here too. */
#ifndef PRELOAD_HOOKS_NEW_H
#define PRELOAD_HOOKS_NEW_H

#include "preload/hooks/allocator.h"
#include "preload/hooks/nesting.h"
#include "preload/record/clear.h"
#include "preload/record/record.h"

typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

ALWAYS_INLINE void *hook_new(const optional_function *form, bool in_run, int flags, size_t size,
                             size_t second, size_t third)
{
    new_function *next = (new_function *)form->function;
    SHIM_ASSERT(next != NULL);
    if (!form->is_allocators || !in_run || this_thread.in_allocator) {
        /* The C++ library's new[] jumps to its new, so no frame tells of it. */
        bool is_noted = flags & NEW_ARRAY && shim.inspects && in_run && !this_thread.in_allocator;
        if (UNLIKELY(size == 0 || flags & NEW_ALIGNED || is_noted)) {
            if (is_noted)
                this_thread.called = CALLED_new_array;
            size_t unit = flags & NEW_ALIGNED ? second : 1;
            this_thread.requested_size = size;
            this_thread.rounded_size = (size + (size == 0) + unit - 1) & -unit;
            void *block = next(size, second, third);
            this_thread.rounded_size = 0;
            this_thread.called = CALLED_malloc;
            return block;
        }
        return next(size, second, third);
    }
    /* `in_allocator` is not set: an exception would leave it so, and a new-handler's calls must
     * count. If the operator calls malloc after all, that hook counts the block and makes it the
     * thread's newest, which is how this one knows not to count it again. */
    void *newest = this_thread.newest_block;
    this_thread.newest_block = NULL;
    if (UNLIKELY(shim.inspects) && this_thread.called == CALLED_malloc)
        this_thread.called = flags & NEW_ARRAY ? CALLED_new_array : CALLED_new;
    nesting_may_be_in_new = true;
    void *block = next(size, second, third);
    nesting_may_be_in_new = false;
    if (block == NULL)
        this_thread.called = CALLED_malloc;
    if (this_thread.newest_block == NULL && block == NULL)
        this_thread.newest_block = newest;
    return block == this_thread.newest_block
               ? block
               : record_result(clear_block(block, size), size, ARCH_CALLER());
}

ALWAYS_INLINE void hook_delete(const optional_function *form, bool in_run, void *block,
                               size_t second, size_t third)
{
    delete_function *next = (delete_function *)form->function;
    SHIM_ASSERT(next != NULL);
    if (!form->is_allocators || !in_run || this_thread.in_allocator || block == NULL) {
        next(block, second, third);
    } else {
        record_free(block);
        this_thread.in_allocator = true;
        next(block, second, third);
        this_thread.in_allocator = false;
    }
}

#endif
