/* Does COUNT of one thing, to show how the profiler's cost grows with it. Every block is 16 bytes,
 * and `events`, `blocks`, `stacks` and `spans` allocate exactly COUNT of them. `threads`
 * prints its peak RSS in KiB.
 * usage: scale events|blocks|threads|stacks|spans|processes|budgets|mappings|tags COUNT
 *        scale starts|starts-in-span COUNT */
#include <heapprof.h>

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCK_BYTES = 16, MAX_THREADS = 10000, ROUNDS_PER_THREAD = 1000 };

static void *allocate(void)
{
    void *block = malloc(BLOCK_BYTES);
    if (block == NULL)
        abort();
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

/* Blocks are freed in a random order, so that the events do not compress to nothing. */
static void events(long count)
{
    void *slots[256] = {0};
    unsigned random = 1;
    for (long i = 0; i < count; i++) {
        random = random * 1664525 + 1013904223;
        free(slots[random >> 24]);
        slots[random >> 24] = allocate();
    }
    for (int i = 0; i < 256; i++)
        free(slots[i]);
}

static void blocks(long count)
{
    void *list = NULL;
    for (long i = 0; i < count; i++) {
        void **block = allocate();
        *block = list;
        list = block;
    }
    while (list != NULL) {
        void *next = *(void **)list;
        free(list);
        list = next;
    }
}

static void *work_and_wait(void *barrier)
{
    events(ROUNDS_PER_THREAD);
    pthread_barrier_wait(barrier);
    return NULL;
}

static void threads(long count)
{
    static pthread_t started[MAX_THREADS];
    pthread_barrier_t all_alive;
    if (count > MAX_THREADS || pthread_barrier_init(&all_alive, NULL, (unsigned)count) != 0)
        abort();
    for (long i = 0; i < count; i++) {
        if (pthread_create(&started[i], NULL, work_and_wait, &all_alive) != 0)
            abort();
    }
    for (long i = 0; i < count; i++)
        pthread_join(started[i], NULL);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    dprintf(STDOUT_FILENO, "%ld\n", usage.ru_maxrss);
}

/* Each bit of `path` picks one of two calls, so each path is a stack of its own. */
__attribute__((noinline)) static void descend(long path)
{
    if (path <= 1) {
        free(allocate());
    } else if (path % 2 == 0) {
        descend(path / 2);
        __asm__ volatile("# even");
    } else {
        descend(path / 2);
        __asm__ volatile("# odd");
    }
}

static void stacks(long count)
{
    for (long path = 1; path <= count; path++)
        descend(path);
}

static void spans(long count)
{
    for (long i = 0; i < count; i++) {
        HEAPPROF_SCOPE("round");
        free(allocate());
    }
}

/* Each call has a value of its own, which it is given after its allocation. */
static void tags(long count)
{
    for (long i = 0; i < count; i++) {
        char value[32];
        snprintf(value, sizeof value, "%ld", i);
        heapprof_span request = heapprof_span_begin("request");
        free(allocate());
        heapprof_span_tag(request, "id", value);
        heapprof_span_end(request);
    }
}

static void *do_nothing(void *argument)
{
    return argument;
}

static void starts(long count)
{
    for (long i = 0; i < count; i++) {
        pthread_t started;
        if (pthread_create(&started, NULL, do_nothing, NULL) != 0)
            abort();
        pthread_join(started, NULL);
    }
}

static void starts_in_span(long count)
{
    HEAPPROF_SCOPE("starts");
    starts(count);
}

/* As a test suite has them: each call has a name of its own, and the same span inside. */
static void budgets(long count)
{
    for (long i = 0; i < count / 2; i++) {
        char name[32];
        snprintf(name, sizeof name, "test-%ld", i);
        heapprof_span test = heapprof_span_begin(name), inner = heapprof_span_begin("parse");
        free(allocate());
        heapprof_span_end(inner);
        heapprof_span_end(test);
    }
}

/* The kernel joins these neighbours, so they stay within its limit on mappings. */
static void mappings(long count)
{
    size_t page_bytes = (size_t)getpagesize();
    void **pages = calloc((size_t)count, sizeof *pages);
    for (long i = 0; i < count; i++)
        pages[i] = mmap(NULL, page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++)
        munmap(pages[i], page_bytes);
    free((void *)pages);
}

static void processes(long count)
{
    char *arguments[] = {"true", NULL};
    for (long i = 0; i < count; i++) {
        pid_t child;
        if (posix_spawn(&child, "/bin/true", NULL, NULL, arguments, environ) != 0)
            abort();
        waitpid(child, NULL, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long count);
    } shapes[] = {{"events", events},
                  {"blocks", blocks},
                  {"threads", threads},
                  {"stacks", stacks},
                  {"spans", spans},
                  {"processes", processes},
                  {"budgets", budgets},
                  {"mappings", mappings},
                  {"tags", tags},
                  {"starts", starts},
                  {"starts-in-span", starts_in_span}};
    for (size_t i = 0; argc == 3 && i < sizeof shapes / sizeof *shapes; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run(strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}
