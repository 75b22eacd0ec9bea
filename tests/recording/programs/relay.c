/* Threads pass a baton in a circle. Whoever has it frees the last one's block and allocates its
 * own, so only one such block is ever live. usage: relay HANDOVERS BYTES */
#include "../../cases/case.h"
#include <semaphore.h>

enum { THREADS = 4 };

static sem_t batons[THREADS];
static long rounds, block_bytes;
static void *held;

SITE void *site_relay(void *argument)
{
    long index = (long)argument;
    for (long i = 0; i < rounds; i++) {
        CHECK(sem_wait(&batons[index]) == 0);
        free(held);
        held = keep(malloc(block_bytes));
        sem_post(&batons[(index + 1) % THREADS]);
    }
    return NULL;
}

int main(int count, char **arguments)
{
    pthread_t threads[THREADS];
    CHECK(count == 3);
    rounds = strtol(arguments[1], NULL, 10) / THREADS;
    block_bytes = strtol(arguments[2], NULL, 10);
    for (long i = 0; i < THREADS; i++)
        sem_init(&batons[i], 0, 0);
    for (long i = 0; i < THREADS; i++)
        threads[i] = start(site_relay, (void *)i);
    sem_post(&batons[0]);
    for (long i = 0; i < THREADS; i++)
        join(threads[i]);
    free(held);
    return 0;
}
