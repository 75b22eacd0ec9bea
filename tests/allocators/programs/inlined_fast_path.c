/* Has the shape that link-time optimization gives a program with mimalloc. SLOW_PATH is the symbol
 * of the slow path. WAY says how site_work allocates 1,000 times. */
#include <stddef.h>

#ifndef SLOW_PATH
#define SLOW_PATH "refill"
#define WAY refill
#endif

#define APART __attribute__((noinline, used))

static _Alignas(16) char arena[1 << 20];
static char *next_block, *page_end;
static size_t used_bytes;
void *volatile kept;

static APART void *refill(size_t size) __asm__(SLOW_PATH);
static void *refill(size_t size)
{
    next_block = arena + used_bytes + size;
    used_bytes += size + 4096;
    page_end = arena + used_bytes;
    return next_block - size;
}

static inline __attribute__((always_inline)) void *inlined(size_t size)
{
    return (size_t)(page_end - next_block) >= size ? (next_block += size) - size : refill(size);
}

static APART void *clone(size_t size) __asm__("mi_malloc.constprop.0");
static void *clone(size_t size)
{
    return inlined(size);
}

static APART void *private_function(size_t size) __asm__("_mi_heap_malloc_zero");
static void *private_function(size_t size)
{
    return inlined(size + 16);
}

__attribute__((noinline, used)) void *mi_malloc(size_t size)
{
    return inlined((size + 15) & -(size_t)16);
}

APART void site_work(size_t size)
{
    for (int i = 0; i < 1000; i++)
        kept = WAY(size);
}

int main(int count, char **arguments)
{
    (void)arguments;
    site_work((size_t)count * 32);
    return 0;
}
