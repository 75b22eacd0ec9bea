/* One program of a test suite. It holds PEAK bytes in a span, and then loses LEAK. */
#include <heapprof.h>

#include <stdlib.h>

#ifndef PEAK
#define PEAK 1000
#define LEAK 0
#endif

static void *volatile kept, *volatile other;

int main(void)
{
    other = malloc(5000); /* it never changes, and is the largest site of a small program */
    {
        HEAPPROF_SCOPE("work");
        kept = malloc(PEAK); /* line: peak */
        free(kept);
    }
    free(other);
    kept = LEAK > 0 ? malloc(LEAK) : NULL; /* line: leak */
    kept = other = NULL;
    return 0;
}
