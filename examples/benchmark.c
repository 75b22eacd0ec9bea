/* Profiles a routine and not its set-up, which here costs far more than the routine does.
 *
 *     heapprof --stopped ./benchmark */
#include <heapprof.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 20, VALUES = 100000, BUCKETS = 256 };

static unsigned *make_input(unsigned seed)
{
    unsigned *values = malloc(VALUES * sizeof *values);
    if (values == NULL)
        abort();
    for (size_t i = 0; i < VALUES; i++)
        values[i] = seed = seed * 1664525 + 1013904223;
    return values;
}

static unsigned fullest_bucket(const unsigned *values)
{
    unsigned *counts = calloc(BUCKETS, sizeof *counts);
    if (counts == NULL)
        abort();
    unsigned most = 0;
    for (size_t i = 0; i < VALUES; i++) {
        unsigned count = ++counts[values[i] >> 24];
        most = count > most ? count : most;
    }
    free(counts);
    return most;
}

int main(void)
{
    unsigned sum = 0;
    heapprof_stop();
    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned *values = make_input(round);

        heapprof_start();
        heapprof_span span = heapprof_span_begin("histogram");
        sum += fullest_bucket(values);
        heapprof_span_size(span, VALUES * sizeof *values);
        heapprof_span_end(span);
        HEAPPROF_PROGRESS("round");
        heapprof_stop();

        free(values);
    }
    printf("the fullest bucket holds %u values on average\n", sum / ROUNDS);
    return 0;
}
