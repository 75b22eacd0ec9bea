/* The body of the hooks on memcpy and its family. The binding makes the copy itself. */
#ifndef PRELOAD_HOOKS_COPY_H
#define PRELOAD_HOOKS_COPY_H

#include "preload/hooks/nesting.h"
#include "preload/record/record.h"

/* The fast path: whether a copy needs no hook_copy, because copies are not followed or this one is
 * not sampled. `follow` is the FOLLOW_ flags. */
ALWAYS_INLINE bool hook_copy_passes(uint32_t follow, size_t size)
{
    if (LIKELY(follow & FOLLOW_SOME_COPIES))
        return sample_skips(SAMPLE_COPIES, size);
    if (LIKELY(follow & FOLLOW_COPIES))
        return false;
    return follow & FOLLOW_STOPPED ? !switch_is_due() : follow != 0;
}

/* The fast path under FOLLOW_EVERY_COPY. Returns false if hook_copy must be called after all. */
ALWAYS_INLINE bool hook_every_copy(size_t size)
{
    if (nesting_is_possible())
        return false;
    uint32_t stack;
    producer *self = record_try_to_enter(ARCH_CALLER(), &stack);
    if (LIKELY(self != NULL))
        record_leave_with(self, wire_header(RECORD_COPY, stack, size));
    return self != NULL;
}

/* Records a copy by the caller of the function that this is inlined into. */
ALWAYS_INLINE void hook_copy(uint32_t follow, size_t size)
{
    uint32_t stack;
    if (UNLIKELY(!(follow & FOLLOW_COPIES || producer_counts(FOLLOW_COPIES)) ||
                 !sample_picks(SAMPLE_COPIES, size)))
        return;
    if (nesting_in_allocator())
        return;
    producer *self = record_enter(ARCH_CALLER(), &stack);
    if (LIKELY(self != NULL))
        record_leave_with(self, wire_header(RECORD_COPY, stack, size));
}

#endif
