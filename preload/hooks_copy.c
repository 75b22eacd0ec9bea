/* memcpy and its family. */
#include "preload/chars.h"
#include "preload/real.h"
#include "preload/record.h"

ALWAYS_INLINE void count_copy(size_t size)
{
    if (following(FOLLOW_COPIES) && sample_picks(SAMPLE_COPIES, size)) {
        frame_registers caller = ARCH_CALLER();
        record_copy(size, caller.ip, caller.sp, caller.bp);
    }
}

#define COPY_HOOK(name, next)                                                                      \
    EXPORT void *name(void *target, const void *source, size_t size)                               \
    {                                                                                              \
        count_copy(size);                                                                          \
        return real.next(target, source, size);                                                    \
    }

#define CHECKED_COPY_HOOK(name)                                                                    \
    EXPORT void *name(void *target, const void *source, size_t size, size_t target_size)           \
    {                                                                                              \
        count_copy(size);                                                                          \
        return real.name(target, source, size, target_size);                                       \
    }

/* Old programs' memcpy allows overlap. So does glibc's current one, which is its memmove. */
COPY_HOOK(memcpy, memcpy)
COPY_HOOK(memmove, memmove)
COPY_HOOK(mempcpy, mempcpy)
COPY_HOOK(__mempcpy, mempcpy)
CHECKED_COPY_HOOK(__memcpy_chk)
CHECKED_COPY_HOOK(__memmove_chk)
CHECKED_COPY_HOOK(__mempcpy_chk)

/* The linker sends here any call to memcpy that the compiler makes up for the shim's own code. */
void *__wrap_memcpy(void *target, const void *source, size_t size);
void *__wrap_memcpy(void *target, const void *source, size_t size)
{
    return bytes_copy(target, source, size);
}
