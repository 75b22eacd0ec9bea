/* With ALLOCATOR, an allocator that has tcmalloc's forms of operator new, none of which calls
 * another. Otherwise a program that calls them, and frees only the last block. */
#include <cstdint>
#include <cstdlib>
#include <new>
#include <unistd.h>

enum class __hot_cold_t : uint8_t {};
struct sized_block {
    void *block;
    size_t capacity;
};

void *operator new(size_t size, __hot_cold_t);
void *operator new[](size_t size, const std::nothrow_t &, __hot_cold_t) noexcept;
extern "C" sized_block __size_returning_new(size_t size);
extern "C" sized_block __size_returning_new_aligned_hot_cold(size_t, std::align_val_t,
                                                             __hot_cold_t);

#ifdef ALLOCATOR
alignas(64) static char arena[1 << 20];
static size_t used_bytes;
static void *volatile last_freed;

static inline __attribute__((always_inline)) sized_block take(size_t size)
{
    size = (size + 63) / 64 * 64;
    used_bytes += size;
#ifdef LEAVES_MODULE
    if (used_bytes > sizeof arena)
        _exit(2);
#endif
    return {arena + used_bytes - size, size};
}

extern "C" void *malloc(size_t size) noexcept
{
    return take(size).block;
}

extern "C" void free(void *block) noexcept
{
    last_freed = block;
}

void *operator new(size_t size, __hot_cold_t)
{
    return take(size + 1).block;
}

void *operator new[](size_t size, const std::nothrow_t &, __hot_cold_t) noexcept
{
    return take(size + 2).block;
}

sized_block __size_returning_new(size_t size)
{
    return take(size + 3);
}

sized_block __size_returning_new_aligned_hot_cold(size_t size, std::align_val_t, __hot_cold_t)
{
    return take(size + 4);
}
#else
void *volatile kept;

extern "C" __attribute__((noinline)) bool site_work()
{
    kept = operator new (100, __hot_cold_t{});
    kept = operator new[](200, std::nothrow, __hot_cold_t{});
    sized_block plain = __size_returning_new(300);
    sized_block aligned = __size_returning_new_aligned_hot_cold(500, std::align_val_t{64}, {});
    free(aligned.block);
    return plain.capacity == 320 && aligned.capacity == 512;
}

int main()
{
    return !site_work();
}
#endif
