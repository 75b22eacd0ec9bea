/* Starts threads inside spans. The argument picks a case, and the result is whether a budget held.
 */
#include <heapprof.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>

static void use(size_t size_bytes)
{
    void *volatile block = malloc(size_bytes); /* line: use */
    free(block);
}

static int grandchild(void *unused)
{
    (void)unused;
    use(3000);
    return -7;
}

static void *child(void *argument)
{
    thrd_t inner;
    int result;
    use(1 << 20);
    if (thrd_create(&inner, grandchild, NULL) != thrd_success ||
        thrd_join(inner, &result) != thrd_success || result != -7)
        abort();
    return argument;
}

static void run_child(void)
{
    pthread_t thread;
    void *result;
    if (pthread_create(&thread, NULL, child, &thread) != 0 || pthread_join(thread, &result) != 0 ||
        result != &thread)
        abort();
}

/* A pool of one thread. A task of size 0 ends it. */
static struct {
    pthread_t thread;
    sem_t given, done;
    size_t size_bytes;
    heapprof_context context; /* or 0, if the task does not carry one */
} pool;

static void *serve(void *opts_out)
{
    if (opts_out != NULL)
        heapprof_context_set(0);
    while (sem_wait(&pool.given) == 0 && pool.size_bytes > 0) {
        heapprof_context own = heapprof_context_set(pool.context ?: heapprof_context_get());
        use(pool.size_bytes);
        heapprof_context_set(own);
        sem_post(&pool.done);
    }
    return NULL;
}

static void submit(size_t size_bytes, bool carries)
{
    pool.size_bytes = size_bytes;
    pool.context = carries ? heapprof_context_get() : 0;
    sem_post(&pool.given);
    if (size_bytes > 0)
        sem_wait(&pool.done);
}

static void share_pool(bool opts_out)
{
    sem_init(&pool.given, 0, 0);
    sem_init(&pool.done, 0, 0);
    heapprof_span suite = heapprof_span_begin("suite"), first = heapprof_span_begin("first");
    pthread_create(&pool.thread, NULL, serve, opts_out ? &pool : NULL);
    submit(1, false);
    heapprof_context own = heapprof_context_set(0);
    heapprof_span second = heapprof_span_begin("second");
    submit(20, true);
    heapprof_span_end(second);
    heapprof_context_set(own);
    submit(300, false);
    heapprof_span_end(first);
    /* So many shared spans that the handle of "first" goes stale. */
    for (int i = 0; i < 70000; i++) {
        HEAPPROF_SCOPE("filler");
        heapprof_context_get();
    }
    submit(4000, true);
    submit(50000, false);
    heapprof_span_end(suite);
    submit(600000, false);
    submit(0, false);
    pthread_join(pool.thread, NULL);
}

int main(int count, char **arguments)
{
    if (count > 1) {
        share_pool(strcmp(arguments[1], "opt-out") == 0);
        return 0;
    }
    run_child();
    heapprof_span span = heapprof_span_begin("render");
    use(50);
    run_child();
    return !heapprof_span_check(span, "peak <= 64 KiB");
}
