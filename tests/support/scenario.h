/* For programs that hold several scenarios, and run the one that their argument names. */
#pragma once

#include "../cases/case.h"
#include <heapprof.h>
#include <inttypes.h>

typedef struct {
    const char *name;
    void (*run)(void);
} scenario;

/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

static inline int run_scenario(const scenario *all, size_t count, const char *name)
{
    setvbuf(stdout, NULL, _IONBF, 0); /* a buffer would be an allocation */
    for (size_t i = 0; name != NULL && i < count; i++) {
        if (strcmp(all[i].name, name) == 0) {
            all[i].run();
            return 0;
        }
    }
    fail("no such scenario\n");
}

/* Ends a span, and prints its allocations, allocated, peak and retained bytes after `label`. */
static inline void show(const char *label, heapprof_span span)
{
    heapprof_cost cost;
    if (heapprof_span_measure(span, &cost))
        printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", label, cost.allocations,
               cost.allocated_bytes, cost.peak_bytes, cost.retained_bytes);
    else
        printf("%s unmeasured\n", label);
}

/* Runs `body` on a new thread and waits for it. Starting the thread is charged to no span. */
static inline void on_another_thread(void *(*body)(void *), void *argument)
{
    heapprof_context previous = heapprof_context_set(0);
    join(start(body, argument));
    heapprof_context_set(previous);
}
