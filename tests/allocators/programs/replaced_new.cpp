/* Replaces operator new in the way that a macro names. site_work then makes 1,000 allocations of 24
 * bytes, and frees half of them. With THROWS, a request that is too large comes first. */
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

enum { LARGEST_BYTES = 1 << 16 };

static size_t rounded(size_t size)
{
    return (size + 15) & ~size_t{15};
}

#if defined(WRAPS)
static size_t asked_bytes;

static void *take(size_t size)
{
    asked_bytes += rounded(size);
    void *block = malloc(size);
    if (block == nullptr)
        abort();
    return block;
}

void operator delete(void *block) noexcept
{
    free(block);
}
#elif defined(FALLS_BACK)
alignas(16) static char arena[16000];
static size_t asked_bytes;

static void *take(size_t size)
{
    if (asked_bytes + rounded(size) > sizeof arena)
        return malloc(size);
    asked_bytes += rounded(size);
    return arena + asked_bytes - rounded(size);
}

void operator delete(void *block) noexcept
{
    if (uintptr_t(block) - uintptr_t(arena) >= sizeof arena)
        free(block);
}
#else /* it cuts up chunks from malloc; STORAGE may be thread_local */
#ifndef STORAGE
#define STORAGE
#endif
static STORAGE char *next_block, *chunk_end;
static void *volatile last_freed;
static const size_t asked_bytes = 1;

static void *take(size_t size)
{
    if (size_t(chunk_end - next_block) < rounded(size)) {
        next_block = static_cast<char *>(malloc(LARGEST_BYTES));
        chunk_end = next_block + LARGEST_BYTES;
    }
    next_block += rounded(size);
    return next_block - rounded(size);
}

void operator delete(void *block) noexcept
{
    last_freed = block;
}
#endif

void *operator new(size_t size)
{
#ifdef THROWS
    if (size > LARGEST_BYTES)
        throw std::bad_alloc();
#endif
    return take(size);
}

void *volatile kept[1000];

extern "C" __attribute__((noinline)) void site_work()
{
    for (void *volatile &block : kept)
        block = operator new(24);
    for (int i = 0; i < 500; i++)
        operator delete(kept[i]);
}

int main(int count, char **)
{
#ifdef THROWS
    try {
        kept[0] = operator new(size_t(count) << 20);
    } catch (const std::bad_alloc &) {
        puts("refused");
    }
#endif
    site_work();
    return asked_bytes == 0 || count == 0;
}
