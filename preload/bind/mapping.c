/* Exports mmap and its family. */
#include <stdarg.h>

#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/hooks/mapping.h"

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    return hook_mmap(NEXT(mmap), &next_allocator, address, size, protection, flags, file, offset);
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    return hook_munmap(NEXT(munmap), &next_allocator, address, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    return hook_mremap(NEXT(mremap), &next_allocator, old, old_size, size, flags, target);
}

/* glibc may put a stack or a heap where a forked child lacks one of its parent's mappings. */
EXPORT int madvise(void *address, size_t size, int advice)
{
    int result = NEXT(madvise)(address, size, advice);
    if (result == 0 && advice == MADV_DONTFORK)
        annotate_holding_locks(ANNOTATE_NOT_FORKED, (uintptr_t)address, size);
    return result;
}

EXPORT void *shmat(int id, const void *address, int flags)
{
    return hook_shmat(NEXT(shmat), &next_allocator, id, address, flags);
}

EXPORT int shmdt(const void *address)
{
    return hook_shmdt(NEXT(shmdt), &next_allocator, address);
}

EXPORT void *sbrk(intptr_t increment)
{
    char *old_end = NEXT(sbrk)(increment);
    if (old_end != MAP_FAILED)
        annotate_break(&next_allocator, old_end, old_end + increment);
    return old_end;
}

EXPORT int brk(void *end)
{
    char *old_end = NEXT(sbrk)(0);
    int result = next.brk(end);
    if (result == 0)
        annotate_break(&next_allocator, old_end, next.sbrk(0));
    return result;
}
