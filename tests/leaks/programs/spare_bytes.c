/* Keeps the only pointers to blocks in the spare bytes of others, and loses 77 bytes. */
#include <malloc.h>
#include <stdlib.h>

enum { HOLDERS = 12 };

void *holders[HOLDERS];
void *volatile lost;

static __attribute__((noinline)) void fill(void)
{
    for (int i = 0; i < HOLDERS; i++) {
        size_t size = (64U << i) + 1;
        holders[i] = i % 2 ? malloc(size) : calloc(1, size);
        void *volatile *words = holders[i];
        words[malloc_usable_size(holders[i]) / sizeof *words - 1] = malloc(1000);
    }
    lost = malloc(77);
    lost = NULL;
}

int main(void)
{
    fill();
    return 0;
}
