/* Prints the nanoseconds that one round takes: a span's begin and end, or a malloc and a free.
 * usage: spans span|malloc ROUNDS */
#include <heapprof.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Opaque to the optimizer, so that each round finds the library anew, as a function would. */
__attribute__((noinline)) static void one_span(void)
{
    HEAPPROF_SCOPE("round");
    __asm__ volatile("" : : : "memory");
}

__attribute__((noinline)) static void one_block(void)
{
    void *block = malloc(64);
    __asm__ volatile("" : : "r"(block) : "memory");
    free(block);
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    void (*round)(void) = strcmp(argv[1], "span") == 0 ? one_span : one_block;
    long rounds = strtol(argv[2], NULL, 10);
    double start_ns = now_ns();
    for (long i = 0; i < rounds; i++)
        round();
    printf("%.3f\n", (now_ns() - start_ns) / (double)rounds);
    return 0;
}
