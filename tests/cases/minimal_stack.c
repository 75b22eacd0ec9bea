/* A thread with a PTHREAD_STACK_MIN stack uses 4 KiB of it and then allocates.
 * It starts, does not overflow, and its blocks are in the profile. */
#include "case.h"
#include <limits.h>

SITE void site_cramped(void)
{
    churn(20, 50);
    leak(25);
}

static void *worker(void *unused)
{
    char scratch[4096];
    memset(scratch, 7, sizeof scratch);
    keep(scratch);
    site_cramped();
    CHECK(scratch[0] == 7 && scratch[sizeof scratch - 1] == 7);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, worker, NULL) == 0);
    join(thread);
    say("the smallest stack was enough\n");
    return 0;
}
