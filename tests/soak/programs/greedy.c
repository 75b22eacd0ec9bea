/* A library whose thread asks for too much memory after GREEDY_MICROSECONDS. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile size_t huge = (size_t)1 << 50;

static void *ask(void *delay)
{
    usleep((useconds_t)strtoul(delay, NULL, 10));
    return malloc(huge);
}

__attribute__((constructor)) static void start(void)
{
    sigset_t all, old;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &old);
    if (pthread_create(&thread, NULL, ask, getenv("GREEDY_MICROSECONDS")) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}
