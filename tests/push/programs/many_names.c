/* Span N of 300 allocates N bytes. Outside them, 7,777 bytes are allocated 1,500 calls deep. */
#include <heapprof.h>

#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static void descend(int depth)
{
    if (depth == 0)
        kept = malloc(7777);
    else
        descend(depth - 1);
    kept = NULL;
}

int main(void)
{
    for (size_t size = 1; size <= 300; size++) {
        char name[32];
        snprintf(name, sizeof name, "span %zu", size);
        heapprof_span span = heapprof_span_begin(name);
        kept = malloc(size);
        heapprof_span_end(span);
    }
    descend(1500);
    return 0;
}
