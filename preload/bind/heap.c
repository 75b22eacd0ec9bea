/* Exports malloc and its family. */

#include "preload/hooks/heap.h"
#include "preload/bind/next.h"
#include "preload/bind/start.h"

/* malloc, free, calloc and realloc only choose one of these and jump to it, so they need no
 * frame. If a compiler makes that a call, the recorder drops the extra frame from the stack. */
static NOINLINE void *malloc_in_any_mode(size_t size)
{
    return hook_malloc(&next_allocator, start_and_follow(FOLLOW_RUN), size);
}

static NOINLINE void *malloc_every_block(size_t size)
{
    return hook_malloc_every_block(&next_allocator, size);
}

static NOINLINE void free_in_any_mode(void *block, bool by_loader)
{
    hook_free(&next_allocator, start_and_follow(FOLLOW_RUN), block, by_loader);
}

static NOINLINE void *calloc_in_any_mode(size_t count, size_t size)
{
    return hook_calloc(&next_allocator, start_and_follow(FOLLOW_RUN), count, size);
}

static NOINLINE void *realloc_in_any_mode(void *old, size_t size)
{
    return hook_realloc(&next_allocator, start_and_follow(FOLLOW_RUN), old, size);
}

static NOINLINE void *malloc_unpicked(size_t size)
{
    return UNPICKED(&next_allocator, malloc, (size)) ?: record_failure(size);
}

static NOINLINE void *realloc_unpicked(void *old, size_t size)
{
    return UNPICKED(&next_allocator, realloc, (old, size)) ?: record_failure(size);
}

static NOINLINE void free_unpicked(void *block)
{
    this_thread.in_allocator = next_allocator.may_nest;
    next_allocator.free(block);
    leave_allocator(NULL);
}

EXPORT void *malloc(size_t size)
{
    uint32_t follow = shim_follow_flags();
    if (LIKELY(follow & FOLLOW_SOME_BLOCKS) && LIKELY(sample_passes(size)))
        return next_allocator.malloc(size);
    if (LIKELY(follow & FOLLOW_EVERY_BLOCK) && LIKELY(size - 2 < INT32_MAX))
        return malloc_every_block(size);
    return nested_call_passes(follow, NULL, size) ? malloc_unpicked(size)
                                                  : malloc_in_any_mode(size);
}

EXPORT void free(void *block)
{
    uint32_t follow = shim_follow_flags();
    if (UNLIKELY(called_by_loader()))
        free_in_any_mode(block, true);
    else if (LIKELY(follow & FOLLOW_SOME_BLOCKS)
                 ? LIKELY(!sample_may_hold(block))
                 : LIKELY(follow & FOLLOW_EVERY_BLOCK) && LIKELY(hook_free_every_block(block)))
        next_allocator.free(block);
    else if (LIKELY(follow & FOLLOW_SOME_NESTED && !this_thread.in_allocator) &&
             !sample_may_hold(block))
        free_unpicked(block);
    else
        free_in_any_mode(block, false);
}

EXPORT void *realloc(void *old, size_t size)
{
    uint32_t follow = shim_follow_flags();
    if (LIKELY(follow & FOLLOW_SOME_BLOCKS) && LIKELY(!sample_may_hold(old)) &&
        LIKELY(sample_passes(size)))
        return next_allocator.realloc(old, size);
    if (follow & FOLLOW_EVERY_BLOCK && old == NULL)
        return malloc_every_block(size);
    return nested_call_passes(follow, old, size) ? realloc_unpicked(old, size)
                                                 : realloc_in_any_mode(old, size);
}

EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return record_failure(SIZE_MAX);
    }
    /* Through the exported name, as libc does it: the program may define a realloc of its own. */
    void *(*volatile programs_realloc)(void *, size_t) = realloc;
    return programs_realloc(old, total);
}

EXPORT void *calloc(size_t count, size_t size)
{
    /* If the product overflows, the call fails, and counting off any amount biases nothing. */
    if (shim_follow_flags() & FOLLOW_SOME_BLOCKS && !called_by_loader() &&
        sample_passes(count * size))
        return next_allocator.calloc(count, size);
    return calloc_in_any_mode(count, size);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    return hook_posix_memalign(&next_allocator, start_and_follow(FOLLOW_RUN), result, alignment,
                               size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return HOOK_ALIGNED(&next_allocator, start_and_follow(FOLLOW_RUN), aligned_alloc,
                        (alignment, size), size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return HOOK_ALIGNED(&next_allocator, start_and_follow(FOLLOW_RUN), memalign, (alignment, size),
                        size);
}

EXPORT void *valloc(size_t size)
{
    return HOOK_ALIGNED(&next_allocator, start_and_follow(FOLLOW_RUN), valloc, (size), size);
}

EXPORT void *pvalloc(size_t size)
{
    return HOOK_ALIGNED(&next_allocator, start_and_follow(FOLLOW_RUN), pvalloc, (size), size);
}
