/* Exports memcpy and its family. */
#include "preload/bind/next.h"
#include "preload/bind/start.h"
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

/* The function returns its target plus `advance`. Recording is apart, so that the exported function
 * needs no frame. A copy that comes before the shim can start is made by bytes_copy. */
#define EXPORT_ANY_COPY(name, function, advance, parameters, arguments)                            \
    static NOINLINE void *count_##name parameters                                                  \
    {                                                                                              \
        uint32_t follow = shim_follow_flags();                                                     \
        if (UNLIKELY(follow == 0) && (follow = start_shim()) == 0)                                 \
            return (char *)bytes_copy(target, source, size) + (advance);                           \
        hook_copy(follow, size);                                                                   \
        return next.function arguments;                                                            \
    }                                                                                              \
    static NOINLINE void *count_every_##name parameters                                            \
    {                                                                                              \
        return LIKELY(hook_every_copy(size)) ? next.function arguments : count_##name arguments;   \
    }                                                                                              \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        uint32_t follow = shim_follow_flags();                                                     \
        if (follow & FOLLOW_EVERY_COPY)                                                            \
            return count_every_##name arguments;                                                   \
        return LIKELY(hook_copy_passes(follow, size)) ? next.function arguments                    \
                                                      : count_##name arguments;                    \
    }

#define EXPORT_COPY(name, function, advance)                                                       \
    EXPORT_ANY_COPY(name, function, advance, (void *target, const void *source, size_t size),      \
                    (target, source, size))

#define EXPORT_CHECKED_COPY(name, advance)                                                         \
    EXPORT_ANY_COPY(name, name, advance,                                                           \
                    (void *target, const void *source, size_t size, size_t target_size),           \
                    (target, source, size, target_size))

/* Old programs' memcpy allows overlap. So does glibc's current one, which is its memmove. */
EXPORT_COPY(memcpy, memcpy, 0)
EXPORT_COPY(memmove, memmove, 0)
EXPORT_COPY(mempcpy, mempcpy, size)
EXPORT_COPY(__mempcpy, mempcpy, size)
EXPORT_CHECKED_COPY(__memcpy_chk, 0)
EXPORT_CHECKED_COPY(__memmove_chk, 0)
EXPORT_CHECKED_COPY(__mempcpy_chk, size)
