/* memcpy and its family. */
#include "preload/chars.h"
#include "preload/real.h"
#include "preload/record.h"

/* Returns false if it is too early for the real functions. */
ALWAYS_INLINE bool count_copy(size_t size)
{
    uint32_t follow = atomic_load_explicit(&shim.follow, memory_order_relaxed);
    if (UNLIKELY(follow == 0) && (follow = shim_start()) == 0)
        return false;
    if (follow & FOLLOW_COPIES && sample_picks(SAMPLE_COPIES, size)) {
        frame_registers caller = ARCH_CALLER();
        record_copy(size, caller.ip, caller.sp, caller.bp);
    }
    return true;
}

/* `advance` is how far from the target the result is. */
#define COPY_HOOK(name, next, advance)                                                             \
    EXPORT void *name(void *target, const void *source, size_t size)                               \
    {                                                                                              \
        if (!count_copy(size))                                                                     \
            return (char *)bytes_copy(target, source, size) + (advance);                           \
        return real.next(target, source, size);                                                    \
    }

#define CHECKED_COPY_HOOK(name, advance)                                                           \
    EXPORT void *name(void *target, const void *source, size_t size, size_t target_size)           \
    {                                                                                              \
        if (!count_copy(size))                                                                     \
            return (char *)bytes_copy(target, source, size) + (advance);                           \
        return real.name(target, source, size, target_size);                                       \
    }

/* Old programs' memcpy allows overlap. So does glibc's current one, which is its memmove. */
COPY_HOOK(memcpy, memcpy, 0)
COPY_HOOK(memmove, memmove, 0)
COPY_HOOK(mempcpy, mempcpy, size)
COPY_HOOK(__mempcpy, mempcpy, size)
CHECKED_COPY_HOOK(__memcpy_chk, 0)
CHECKED_COPY_HOOK(__memmove_chk, 0)
CHECKED_COPY_HOOK(__mempcpy_chk, size)

/* The linker sends here any call to memcpy that the compiler makes up for the shim's own code. */
void *__wrap_memcpy(void *target, const void *source, size_t size);
void *__wrap_memcpy(void *target, const void *source, size_t size)
{
    return bytes_copy(target, source, size);
}
