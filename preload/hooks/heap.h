/* The bodies of the hooks on malloc and its family.
 *
 * Each calls the allocator `from`, and records the call if `in_run`, which is whether FOLLOW_RUN is
 * set. A stack starts at the caller of the function that the body is inlined into. So a binding
 * puts each body in a function that the program's call reaches directly, or by jumps alone. */
#pragma once

#include "preload/core/gate.h"
#include "preload/hooks/allocator.h"
#include "preload/hooks/loader.h"
#include "preload/record/clear.h"
#include "preload/record/record.h"

ALWAYS_INLINE bool called_by_loader(void)
{
    return range_holds(shim.loader, (uintptr_t)__builtin_return_address(0));
}

/* The fast path under FOLLOW_SOME_BLOCKS: whether an allocation can go on unrecorded. */
ALWAYS_INLINE bool sample_passes(size_t size)
{
    if (!sample_skips(SAMPLE_ALLOCATIONS, size))
        return false;
    this_thread.newest_block = NULL;
    return true;
}

/* Whether a call is the program's own, rather than one that its allocator makes to itself. If so,
 * calls that this thread makes until leave_allocator are taken to be the allocator's. */
ALWAYS_INLINE bool enter_allocator(const allocator *from, bool in_run)
{
    if (UNLIKELY(!in_run || this_thread.in_allocator))
        return false;
    this_thread.in_allocator = from->may_nest;
    return true;
}

ALWAYS_INLINE void *leave_allocator(void *result)
{
    this_thread.in_allocator = false;
    return result;
}

/* The fast path under FOLLOW_SOME_NESTED: whether a call is the program's own and can go on
 * unrecorded. `old` is the block that it frees, or NULL. If so, make the call in UNPICKED. */
ALWAYS_INLINE bool nested_call_passes(uint32_t follow, const void *old, size_t size)
{
    return LIKELY(follow & FOLLOW_SOME_NESTED) && LIKELY(!this_thread.in_allocator) &&
           (old == NULL || !sample_may_hold(old)) && sample_skips(SAMPLE_ALLOCATIONS, size);
}

/* The block becomes the newest, so that an operator new around this call does not count it again.
 */
#define UNPICKED(from, name, arguments)                                                            \
    (this_thread.in_allocator = (from)->may_nest,                                                  \
     this_thread.newest_block = leave_allocator((from)->name arguments))

/* The C++ library asks for 1 byte in place of none, and rounds aligned sizes up. This gives back
 * the size that the program passed to operator new. */
static inline size_t as_requested(size_t size)
{
    if (size != this_thread.rounded_size || size == 0)
        return size;
    this_thread.rounded_size = 0;
    return this_thread.requested_size;
}

ALWAYS_INLINE void *hook_malloc(const allocator *from, bool in_run, size_t size)
{
    if (!enter_allocator(from, in_run))
        return from->malloc(size);
    void *block = clear_new(from->usable_size, leave_allocator(from->malloc(size)), 0, size);
    return record_result(block, UNLIKELY(size == 1) ? as_requested(size) : size, ARCH_CALLER());
}

/* The fast path under FOLLOW_EVERY_BLOCK, for a size that as_requested would not change, and that
 * fits a header. */
ALWAYS_INLINE void *hook_malloc_every_block(const allocator *from, size_t size)
{
    void *block = from->malloc(size);
    if (UNLIKELY(block == NULL))
        return record_failure(size);
    this_thread.newest_block = block;
    frame_registers caller = ARCH_CALLER();
    uint32_t stack;
    producer *self = record_try_to_enter(caller, &stack);
    if (UNLIKELY(self == NULL))
        return record_allocation(block, size, 0, caller.ip, caller.sp, caller.bp);
    uint64_t *words = self->lane.cursor;
    words[0] = wire_header(RECORD_ALLOC, stack, size);
    words[1] = (uintptr_t)block;
    lane_publish(&self->lane, 2);
    producer_leave(self);
    return block;
}

/* `by_loader` is what called_by_loader returned. */
ALWAYS_INLINE void hook_free(const allocator *from, bool in_run, void *block, bool by_loader)
{
    if (block == NULL || UNLIKELY(!in_run || this_thread.in_allocator)) {
        from->free(block);
        return;
    }
    if (by_loader)
        hook_loader_free(block);
    record_free(block); /* first, since no inspection can begin inside the allocator */
    this_thread.in_allocator = from->may_nest;
    from->free(block);
    leave_allocator(NULL);
}

/* The fast path under FOLLOW_EVERY_BLOCK, for a block that is not the loader's. Returns false if
 * hook_free must be called after all; or else the binding frees the block. */
ALWAYS_INLINE bool hook_free_every_block(void *block)
{
    if (block == NULL)
        return true;
    producer *self = producer_try_to_enter();
    if (LIKELY(self != NULL))
        record_leave_with(self, record_free_header(RECORD_FREE, block));
    return self != NULL;
}

/* The loader gives each new thread a table with an entry for each module that has thread-local
 * storage. The shim's entry would not be there unprofiled, so it is left out of calloc's count. */
ALWAYS_INLINE size_t as_unprofiled(size_t count, size_t size, uintptr_t caller)
{
    bool is_table = UNLIKELY(range_holds(shim.loader, caller)) && size == 2 * sizeof(void *);
    return is_table && count > 0 ? count - 1 : count;
}

ALWAYS_INLINE void *hook_calloc(const allocator *from, bool in_run, size_t count, size_t size)
{
    if (!enter_allocator(from, in_run))
        return from->calloc(count, size);
    void *block = record_called(CALLED_calloc, leave_allocator(from->calloc(count, size)));
    clear_new(from->usable_size, block, count * size, count * size);
    frame_registers caller = ARCH_CALLER();
    bool overflows = __builtin_mul_overflow(as_unprofiled(count, size, caller.ip), size, &size);
    return record_result(block, overflows ? SIZE_MAX : size, caller);
}

/* Call before the allocator gets `old`. Returns its free header, or 0 if it was not recorded. */
ALWAYS_INLINE uint64_t begin_realloc(const void *old)
{
    if (old == NULL || !sample_release(old))
        return 0;
    if (UNLIKELY(shim.inspects))
        gate_enter_realloc();
    if (*shim.single_threaded)
        return record_free_header(RECORD_FREE, old);
    /* Another thread may be given the old address before the call returns. */
    uint64_t replaced = record_free_header(RECORD_REALLOC_BEGIN, old);
    record_word(replaced);
    return replaced;
}

/* `replaced` is what begin_realloc returned. If the call `failed`, the old block is still there,
 * and a `size` of 0 says that it was not for want of memory. */
ALWAYS_INLINE void *finish_realloc(uint64_t replaced, void *block, size_t size, bool failed,
                                   frame_registers caller)
{
    if (replaced == 0)
        return record_result(block, size, caller);
    if (UNLIKELY(failed)) {
        if (shim.sample_bytes != 0)
            sample_hold((const void *)wire_free_address(replaced));
        if (wire_kind(replaced) == RECORD_REALLOC_BEGIN)
            producer_post(&(message){.kind = MESSAGE_REALLOC_FAILED});
        block = NULL;
    } else {
        if (block != NULL)
            this_thread.newest_block = block;
        if (block != NULL && producer_may_count(FOLLOW_ALLOCATIONS) &&
            sample_picks(SAMPLE_ALLOCATIONS, size))
            record_allocation(block, size, replaced, caller.ip, caller.sp, caller.bp);
        else
            record_bare_realloc(replaced, size);
    }
    if (UNLIKELY(shim.inspects))
        gate_leave_realloc();
    return UNLIKELY(failed) ? record_failure(size) : block;
}

ALWAYS_INLINE void *hook_realloc(const allocator *from, bool in_run, void *old, size_t size)
{
    if (!enter_allocator(from, in_run))
        return from->realloc(old, size);
    uint64_t replaced = begin_realloc(old);
    size_t kept = clear_kept_bytes(from->usable_size, old);
    void *block =
        clear_new(from->usable_size, leave_allocator(from->realloc(old, size)), kept, size);
    record_called(old != NULL ? CALLED_realloc : CALLED_realloc_null, block);
    return finish_realloc(replaced, block, size, block == NULL && size != 0, ARCH_CALLER());
}

/* An allocator that lacks one of the aligned functions leaves it to glibc. */
ALWAYS_INLINE usable_size_function *aligned_usable_size(const allocator *from)
{
    return from->may_nest ? NULL : from->usable_size;
}

ALWAYS_INLINE void *finish_aligned(const allocator *from, allocation_function function, void *block,
                                   size_t size)
{
    record_called(function, leave_allocator(block));
    return record_result(clear_new(aligned_usable_size(from), block, 0, size), as_requested(size),
                         ARCH_CALLER());
}

ALWAYS_INLINE int hook_posix_memalign(const allocator *from, bool in_run, void **result,
                                      size_t alignment, size_t size)
{
    if (!enter_allocator(from, in_run))
        return from->posix_memalign(result, alignment, size);
    int failure = from->posix_memalign(result, alignment, size);
    finish_aligned(from, CALLED_posix_memalign, failure == 0 ? *result : NULL, size);
    return failure;
}

/* The body of aligned_alloc, memalign, valloc and pvalloc, which differ only in their arguments. */
#define HOOK_ALIGNED(from, in_run, name, arguments, size)                                          \
    (enter_allocator(from, in_run)                                                                 \
         ? finish_aligned(from, CALLED_##name, (from)->name arguments, size)                       \
         : (from)->name arguments)
