// Loses 77 bytes, whose address stays in the spare bytes of a block that operator new hands out.
#include <cstdint>
#include <cstdlib>
#include <malloc.h>

void *volatile kept;

static __attribute__((noinline)) bool lose()
{
    auto words = static_cast<void *volatile *>(malloc(40));
    words[malloc_usable_size(const_cast<void **>(words)) / sizeof *words - 1] = malloc(77);
    auto address = reinterpret_cast<uintptr_t>(words);
    free(const_cast<void **>(words));
    kept = operator new(40);
    return reinterpret_cast<uintptr_t>(kept) == address;
}

int main()
{
    return !lose();
}
