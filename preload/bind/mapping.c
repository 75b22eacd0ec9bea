/* Exports mmap and its family, which follow the program's mappings of memory: anonymous ones, and
 * shared memory of each kind. The allocator's own are left out. A function here that looks at its
 * caller is ALWAYS_INLINE, so that the caller is the program. */
#include <stdarg.h>

#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/core/gate.h"
#include "preload/hooks/nesting.h"
#include "preload/record/annotate.h"
#include "preload/record/record.h"

ALWAYS_INLINE bool comes_from_program(void)
{
    return following(FOLLOW_RUN) && !this_thread.in_allocator &&
           !range_holds(next_allocator.code, (uintptr_t)__builtin_return_address(0)) &&
           !nesting_in_allocator();
}

ALWAYS_INLINE bool is_programs_call(void)
{
    return comes_from_program() && shim.control->mappings;
}

/* An inspection takes the program's own mappings for roots, and not the allocator's. */
ALWAYS_INLINE void annotate_mapping(wire_annotation kind, void *start, size_t size)
{
    if (LIKELY(!shim.inspects) || start == MAP_FAILED || !following(FOLLOW_RUN))
        return;
    size = (size + shim.page_bytes - 1) & -shim.page_bytes;
    if (comes_from_program())
        annotate(kind, start, size);
    else
        annotate_holding_locks(kind == ANNOTATE_MAPPED ? ANNOTATE_MAPPED_BY_ALLOCATOR : kind,
                               (uintptr_t)start, size);
}

/* What the program takes with brk or sbrk is a root too, although it lies among glibc's blocks. */
ALWAYS_INLINE void annotate_break(const char *old_end, const char *end)
{
    if (LIKELY(!shim.inspects) || end == old_end || !comes_from_program())
        return;
    if (end > old_end)
        annotate(ANNOTATE_MAPPED, old_end, (size_t)(end - old_end));
    else
        annotate(ANNOTATE_UNMAPPED, end, (size_t)(old_end - end));
}

/* Whether mapping this file takes memory that no disk backs: it is /dev/zero, a memfd, or POSIX
 * shared memory. Only files that live in memory have seals to ask for. */
static inline bool is_memory_file(int file, int flags)
{
    enum { DEV_ZERO = 1 << 8 | 5 };
    struct stat status = {0};
    if (SYSCALL(fstat, file, &status) != 0)
        return false;
    if (S_ISCHR(status.st_mode))
        return status.st_rdev == DEV_ZERO;
    return (status.st_nlink == 0 || flags & MAP_SHARED) && SYSCALL(fcntl, file, F_GET_SEALS) >= 0;
}

/* The old range may be another thread's as soon as the call returns, so it is given up first. */
ALWAYS_INLINE void *move_mapping(void *old, size_t old_size, size_t size, int flags, void *target)
{
    if (UNLIKELY(shim.inspects))
        gate_enter_realloc();
    annotate_mapping(ANNOTATE_UNMAPPED, old, flags & MREMAP_DONTUNMAP ? 0 : old_size);
    void *mapping = next.mremap(old, old_size, size, flags, target);
    bool moved = mapping != MAP_FAILED;
    annotate_mapping(ANNOTATE_MAPPED, moved ? mapping : old, moved ? size : old_size);
    if (UNLIKELY(shim.inspects))
        gate_leave_realloc();
    return mapping;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    start_and_follow(FOLLOW_RESOLVED);
    bool followed = is_programs_call();
    void *mapping = next.mmap(address, size, protection, flags, file, offset);
    if (flags & (MAP_ANONYMOUS | MAP_FIXED))
        annotate_mapping(flags & MAP_ANONYMOUS ? ANNOTATE_MAPPED : ANNOTATE_UNMAPPED, mapping,
                         size);
    if (!followed || mapping == MAP_FAILED)
        return mapping;
    message content = {MESSAGE_MAP, .arguments = {(uintptr_t)mapping, size}};
    if (producer_counts(FOLLOW_MAPPINGS) &&
        (flags & MAP_ANONYMOUS || is_memory_file(file, flags))) {
        record_message(&content, ARCH_CALLER());
    } else if (flags & MAP_FIXED) {
        content.kind = MESSAGE_UNMAP;
        producer_post(&content);
    }
    return mapping;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    start_and_follow(FOLLOW_RESOLVED);
    annotate_mapping(ANNOTATE_UNMAPPED, address, size);
    if (is_programs_call() && (uintptr_t)address % arch_page_bytes() == 0 && size > 0)
        producer_post(&(message){MESSAGE_UNMAP, .arguments = {(uintptr_t)address, size}});
    return next.munmap(address, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    start_and_follow(FOLLOW_RESOLVED);
    if (!is_programs_call())
        return move_mapping(old, old_size, size, flags, target);
    size_t released = flags & MREMAP_DONTUNMAP ? 0 : old_size;
    producer_post(&(message){MESSAGE_REMAP_BEGIN, .arguments = {(uintptr_t)old, released}});
    void *mapping = move_mapping(old, old_size, size, flags, target);
    uintptr_t result = mapping != MAP_FAILED ? (uintptr_t)mapping : 0;
    record_message(
        &(message){MESSAGE_REMAP, .arguments = {result, size, producer_counts(FOLLOW_MAPPINGS)}},
        ARCH_CALLER());
    return mapping;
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
    start_and_follow(FOLLOW_RESOLVED);
    bool followed = is_programs_call() && producer_counts(FOLLOW_MAPPINGS);
    void *mapping = next.shmat(id, address, flags);
    struct shmid_ds status = {0};
    if (followed && mapping != MAP_FAILED && SYSCALL(shmctl, id, IPC_STAT, &status) == 0)
        record_message(&(message){MESSAGE_MAP, .arguments = {(uintptr_t)mapping, status.shm_segsz}},
                       ARCH_CALLER());
    return mapping;
}

EXPORT int shmdt(const void *address)
{
    start_and_follow(FOLLOW_RESOLVED);
    if (is_programs_call())
        producer_post(&(message){MESSAGE_UNMAP, .arguments = {(uintptr_t)address, 0}});
    return next.shmdt(address);
}

EXPORT void *sbrk(intptr_t increment)
{
    char *old_end = NEXT(sbrk)(increment);
    if (old_end != MAP_FAILED)
        annotate_break(old_end, old_end + increment);
    return old_end;
}

EXPORT int brk(void *end)
{
    char *old_end = NEXT(sbrk)(0);
    int result = next.brk(end);
    if (result == 0)
        annotate_break(old_end, next.sbrk(0));
    return result;
}
