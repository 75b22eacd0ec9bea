
#include <malloc.h>
#include <sys/mman.h>

#include "common/base/base.h"

void memory_exhausted(void)
{
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    _exit(2);
}

static void *checked(void *block)
{
    if (block == NULL)
        memory_exhausted();
    return block;
}

void *memory_allocate(size_t count, size_t item_size)
{
    return checked(calloc(count > 0 ? count : 1, item_size));
}

__attribute__((noinline)) void *memory_resize(void *block, size_t count, size_t item_size)
{
    return checked(reallocarray(block, count > 0 ? count : 1, item_size));
}

void *memory_copy(const void *items, size_t count, size_t item_size)
{
    void *copy = memory_resize(NULL, count, item_size);
    return count > 0 ? memcpy(copy, items, count * item_size) : copy;
}

char *memory_copy_text(const char *text)
{
    return checked(strdup(text));
}

void memory_release(void *items, size_t total, size_t first, size_t count, size_t item_size)
{
    assert(count > 0 && first + count <= total);
    size_t page_bytes = (size_t)getpagesize();
    char *start = (char *)items + first * item_size, *end = start + count * item_size;
    memset(start, 0, count * item_size);
    /* A page at either end goes too, if the rest of it is within the array and is zero. */
    size_t before = (uintptr_t)start % page_bytes, after = -(uintptr_t)end % page_bytes;
    bool takes_first =
        before <= first * item_size && !memcmp(start - before, start - before + 1, before);
    bool takes_last = after <= (total - first - count) * item_size && !memcmp(end - 1, end, after);
    uintptr_t from = (uintptr_t)start - before + (takes_first ? 0 : page_bytes);
    uintptr_t to = (uintptr_t)end + after - (takes_last ? 0 : page_bytes);
    if (from < to)
        madvise((void *)from, to - from, MADV_DONTNEED);
}

void memory_prefer_huge_pages(void)
{
    /* A small report stays within the first bytes, and so never pays for clearing a huge page. */
    enum { HUGE_BYTES = 2 << 20, SMALL_BYTES = 1 << 20, PIECE_BYTES = 30 << 20, PIECES = 3 };
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, PIECE_BYTES + HUGE_BYTES);
    mallopt(M_TRIM_THRESHOLD, (PIECES + 1) * PIECE_BYTES);
    char *start = sbrk(0);
    void *volatile pieces[PIECES];
    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = malloc(PIECE_BYTES);
    for (size_t i = 0; i < PIECES; i++)
        free(pieces[i]);
    uintptr_t first = ((uintptr_t)start + SMALL_BYTES + HUGE_BYTES) & -(uintptr_t)HUGE_BYTES;
    uintptr_t end = (uintptr_t)sbrk(0);
    if (end > first)
        madvise((void *)first, end - first, MADV_HUGEPAGE);
}

__attribute__((noinline)) void *array_reserve(void *items, size_t *capacity, size_t wanted,
                                              size_t item_size)
{
    if (wanted <= *capacity)
        return items;
    *capacity = wanted > *capacity * 2 ? wanted : *capacity * 2;
    return memory_resize(items, *capacity, item_size);
}

__attribute__((noinline)) void *array_extend(void *items, size_t *count, size_t *capacity,
                                             size_t wanted, size_t item_size)
{
    if (wanted <= *count)
        return items;
    items = array_reserve(items, capacity, wanted, item_size);
    memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return items;
}
