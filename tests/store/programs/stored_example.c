/* The program behind the stored profiles in ../format1 and ../format2. Its argument chooses what
 * it does. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heapprof.h"

enum { PAGE = 4096 };

static void *kept[512];
static size_t kept_count;

static void *keep(size_t size)
{
    return kept[kept_count++] = calloc(1, size);
}

static void churn(int times, size_t size)
{
    for (int i = 0; i < times; i++)
        free(malloc(size + (size_t)i % 7));
}

static void regrow(void)
{
    void *block = NULL;
    for (size_t size = 64; size <= 1 << 20; size *= 2)
        block = realloc(block, size);
    free(block);
}

static void copy(size_t size)
{
    char *from = calloc(1, size), *to = malloc(size);
    for (int i = 0; i < 20; i++)
        memcpy(to, from, size);
    free(from);
    free(to);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    churn(10, 300);
    keep(7000);
    return unused;
}

static void map_and_pool(void)
{
    char *pages = mmap(NULL, 8 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + 2 * PAGE, PAGE);
    heapprof_pool_alloc("arena", pages, 100);
    heapprof_pool_alloc("arena", pages + 100, 200);
    heapprof_pool_free("arena", pages);
    heapprof_count("misses", 3);
}

static void serve(int requests, useconds_t pause_us)
{
    for (int i = 0; i < requests; i++) {
        keep(2048);
        churn(2, 100);
        heapprof_progress("request");
        usleep(pause_us);
    }
}

static void nest_spans(void)
{
    for (size_t i = 1; i <= 5; i++) {
        heapprof_span request = heapprof_span_begin("GET /users");
        heapprof_span_tag(request, "input", i == 5 ? "large" : "small");
        heapprof_span_size(request, 1000 * i);
        heapprof_span parse = heapprof_span_begin("parse");
        keep(500 * i);
        copy(5000);
        heapprof_span_end(parse);
        churn(3, 40);
        heapprof_span_end(request);
    }
    heapprof_span paused = heapprof_span_begin("paused");
    heapprof_stop();
    heapprof_start();
    heapprof_span_end(paused);
    heapprof_span_begin("never ended");
    keep(64);
}

static void start_children(const char *program)
{
    for (int child = 0; child < 3; child++) {
        if (fork() == 0) {
            keep(30000);
            if (child == 1)
                execl(program, program, "child", (char *)NULL);
            if (child == 2)
                raise(SIGTERM);
            exit(3);
        }
        wait(NULL);
    }
}

/* Random tags do not compress, so a few thousand events pass the size bound. */
static void overflow(void)
{
    for (int i = 0; i < 1500; i++) {
        char noise[400] = "";
        for (size_t at = 0; at + 1 < sizeof noise; at++)
            noise[at] = (char)('a' + random() % 26);
        heapprof_span step = heapprof_span_begin("step");
        heapprof_span_tag(step, "noise", noise);
        churn(1, 1000);
        heapprof_span_end(step);
        if (i % 50 == 0)
            heapprof_flush();
    }
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    keep(100000);
    regrow();
    if (strcmp(mode, "exact") == 0) {
        pthread_t worker;
        pthread_create(&worker, NULL, work, NULL);
        pthread_join(worker, NULL);
        copy(65536);
        map_and_pool();
        serve(100, 20000);
    } else if (strcmp(mode, "sampled") == 0) {
        churn(5000, 500);
        copy(65536);
    } else if (strcmp(mode, "spans") == 0) {
        nest_spans();
    } else if (strcmp(mode, "tree") == 0) {
        start_children(words[0]);
    } else if (strcmp(mode, "bounded") == 0) {
        overflow();
    }
    heapprof_mark("ready");
    serve(5, 1000);
    if (strcmp(mode, "truncated") == 0) {
        heapprof_flush();
        write(STDOUT_FILENO, "flushed\n", 8);
        pause();
    }
    free(kept[0]);
    return 0;
}
