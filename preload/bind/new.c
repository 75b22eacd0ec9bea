/* Exports C++'s operator new and delete, and C's sized frees.
 *
 * The C++ library's operators end in malloc and free, or in the program's replacements, and are
 * counted there. An allocator's own operators may never reach those, and are counted here.
 * What hooks/heap.h says of `in_run` and of inlining holds here too. */
#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/hooks/nesting.h"
#include "preload/record/clear.h"
#include "preload/record/record.h"

typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

ALWAYS_INLINE void *hook_new(const optional_function *form, bool in_run, int flags, size_t size,
                             size_t second, size_t third)
{
    new_function *original = (new_function *)form->function;
    SHIM_ASSERT(original != NULL);
    if (!form->is_allocators || !in_run || this_thread.in_allocator) {
        /* The C++ library's new[] jumps to its new, so no frame tells of it. */
        bool is_noted = flags & NEW_ARRAY && shim.inspects && in_run && !this_thread.in_allocator;
        if (UNLIKELY(size == 0 || flags & NEW_ALIGNED || is_noted)) {
            if (is_noted)
                this_thread.called = CALLED_new_array;
            size_t unit = flags & NEW_ALIGNED ? second : 1;
            this_thread.requested_size = size;
            this_thread.rounded_size = (size + (size == 0) + unit - 1) & -unit;
            void *block = original(size, second, third);
            this_thread.rounded_size = 0;
            this_thread.called = CALLED_malloc;
            return block;
        }
        return original(size, second, third);
    }
    /* `in_allocator` is not set: an exception would leave it so, and a new-handler's calls must
     * count. If the operator calls malloc after all, that hook counts the block and makes it the
     * thread's newest, which is how this one knows not to count it again. */
    void *newest = this_thread.newest_block;
    this_thread.newest_block = NULL;
    if (UNLIKELY(shim.inspects) && this_thread.called == CALLED_malloc)
        this_thread.called = flags & NEW_ARRAY ? CALLED_new_array : CALLED_new;
    nesting_enter_new(size);
    void *block = original(size, second, third);
    nesting_new_bytes = 0;
    if (block == NULL)
        this_thread.called = CALLED_malloc;
    if (this_thread.newest_block == NULL && block == NULL)
        this_thread.newest_block = newest;
    if (block != NULL && block == this_thread.newest_block)
        return block;
    /* An operator that called malloc, and returned another address, has put a header there. */
    bool is_whole = this_thread.newest_block == NULL;
    clear_new(is_whole ? next_allocator.usable_size : NULL, block, 0, size);
    return record_result(block, size, ARCH_CALLER());
}

ALWAYS_INLINE void hook_delete(const optional_function *form, bool in_run, void *block,
                               size_t second, size_t third)
{
    delete_function *original = (delete_function *)form->function;
    SHIM_ASSERT(original != NULL);
    if (!form->is_allocators || !in_run || this_thread.in_allocator || block == NULL) {
        original(block, second, third);
    } else {
        record_free(block);
        this_thread.in_allocator = true;
        original(block, second, third);
        this_thread.in_allocator = false;
    }
}

/* For a program that was linked against the shim and so came to have no C++ library. */
static void *new_from_malloc(size_t size, size_t alignment, int flags)
{
    void *block = flags & NEW_ALIGNED ? memalign(alignment, size) : malloc(size);
    if (block == NULL && !(flags & NEW_NOTHROW))
        abort();
    return block;
}

#define EXPORT_NEW(name, flags)                                                                    \
    EXPORT new_function name;                                                                      \
    void *name(size_t size, size_t second, size_t third)                                           \
    {                                                                                              \
        bool in_run = start_and_follow(FOLLOW_RUN);                                                \
        if (UNLIKELY(next_allocator.name.function == NULL))                                        \
            return new_from_malloc(size, second, flags);                                           \
        return hook_new(&next_allocator.name, in_run, flags, size, second, third);                 \
    }

/* Named through the assembler, since libc's headers may declare a sized free with other types.
 * The cast matches hook_delete's, which lets GCC keep the pointer in one register. */
#define EXPORT_DELETE(name, flags)                                                                 \
    EXPORT void export_##name(void *block, size_t second, size_t third) __asm__(#name);            \
    void export_##name(void *block, size_t second, size_t third)                                   \
    {                                                                                              \
        bool in_run = start_and_follow(FOLLOW_RUN);                                                \
        if (UNLIKELY((delete_function *)next_allocator.name.function == NULL))                     \
            free(block);                                                                           \
        else                                                                                       \
            hook_delete(&next_allocator.name, in_run, block, second, third);                       \
    }

NEW_FORMS(EXPORT_NEW)
DELETE_FORMS(EXPORT_DELETE)
SIZED_FREES(EXPORT_DELETE)
