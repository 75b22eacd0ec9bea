/* Prints "flushed" and reads a letter. It then does something that waits for the recorder.
 * With a second argument, it has an idle thread and has been inspected before. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heapprof.h"

enum { BLOCKS = 500000, THREADS = 20 };

static void *fill_ring(void *unused)
{
    for (int i = 0; i < BLOCKS; i++) {
        void *volatile block = malloc(10);
        free(block);
    }
    return unused;
}

static void fill_rings(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, fill_ring, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void ignore(int number)
{
    (void)number;
}

int main(int count, char **arguments)
{
    const char *work = count > 1 ? arguments[1] : "";
    pthread_t idle;
    if (count > 2 && pthread_create(&idle, NULL, rest, NULL) == 0)
        heapprof_inspect("before");
    heapprof_flush();
    puts("flushed");
    fflush(stdout);
    getchar();
    if (strcmp(work, "timer") == 0) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    }
    if (strcmp(work, "ring") == 0 || strcmp(work, "timer") == 0)
        fill_ring(NULL);
    else if (strcmp(work, "threads") == 0)
        fill_rings();
    else if (strcmp(work, "flush") == 0)
        heapprof_flush();
    else if (strcmp(work, "inspect") == 0)
        heapprof_inspect("now");
    else if (strcmp(work, "budget") == 0)
        puts(heapprof_span_check(heapprof_span_begin("idle"), "allocations <= 9") ? "held"
                                                                                  : "failed");
    else if (strcmp(work, "fork") == 0 && fork() == 0)
        _exit(fill_ring(NULL) != NULL);
    wait(NULL);
    puts("done");
    return 0;
}
