/* Loses one block in each way that a suppression can tell apart. The sizes are powers of two, so a
 * sum of them says which blocks it covers. */
#include <cstdlib>
#include <cstring>
#include <new>
#include <pthread.h>

#define LOSER extern "C" __attribute__((noinline)) void

static void *volatile latest;
static void *volatile nothing;

namespace shop
{
template <typename Item> struct Basket {
    __attribute__((noinline)) Basket()
    {
        latest = malloc(1 << 11);
    }
    __attribute__((noinline)) void fill(const char *) const
    {
        latest = malloc(1 << 12);
    }
};

static __attribute__((noinline)) void hidden(int)
{
    latest = malloc(1 << 13);
}

inline __attribute__((always_inline)) void inlined(int)
{
    latest = malloc(1 << 14); // line: inlined
}
} // namespace shop

LOSER by_c_functions()
{
    latest = malloc(1 << 0);
    latest = calloc(1, 1 << 1);
    latest = realloc(nothing, 1 << 2);
    latest = realloc(malloc(1), 1 << 3);
    latest = strdup("fifteen letters");
    if (posix_memalign(const_cast<void **>(&latest), 16, 1 << 5) != 0)
        abort();
}

struct row {
    char cells[1 << 6];
};

LOSER by_new()
{
    latest = new row;
    latest = new char[1 << 7];
    latest = new (std::nothrow) char[1 << 8];
}

/* Both calls have one stack. */
LOSER by_pointer()
{
    static void *(*volatile const ways[])(size_t, size_t) = {calloc, aligned_alloc};
    for (volatile int way = 0; way < 2; way = way + 1)
        latest = ways[way](way == 0 ? 1 : 16, 1 << (9 + way));
}

LOSER lose_tail(void **head)
{
    *head = malloc(1 << 16);
}

LOSER lose_head()
{
    latest = malloc(1 << 15);
    lose_tail(static_cast<void **>(latest));
}

extern "C" void *in_thread(void *)
{
    latest = malloc(1 << 17);
    return nullptr;
}

LOSER in_callback()
{
    latest = malloc(1 << 18);
}

LOSER wipe_stack()
{
    volatile char wiped[1 << 14];
    for (volatile char &each : wiped)
        each = 0;
}

int main()
{
    by_c_functions();
    by_new();
    by_pointer();
    shop::Basket<int>().fill("");
    shop::hidden(1);
    shop::inlined(1);
    lose_head();
    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, in_callback);
    latest = calloc(1, 1);
    free(latest);
    latest = nullptr;
    wipe_stack();
}
