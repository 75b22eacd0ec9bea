/* One function allocates at start-up, for scratch memory, and for a handler that leaks. Fourteen
 * buffers, each larger than the leak, are freed near the end. Each argument names a span. */
#include <heapprof.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIB = 1 << 20, REQUESTS = 100 };

static void *table; /* line: table */
static void *buffers[14], *requests[REQUESTS];

static void *make_record(size_t size)
{
    return malloc(size);
}

static void start_up(void)
{
    table = make_record((size_t)2 * MIB);
}

static void handle_request(int number)
{
    requests[number] = make_record(1024);
    usleep(500);
}

static void use_scratch(void)
{
    for (int i = 0; i < 2 * REQUESTS; i++)
        free(make_record(16));
}

/* Leaves room on the timeline at both sides of a mark. */
static void mark_calmly(const char *name)
{
    heapprof_flush();
    usleep(150000);
    heapprof_flush();
    heapprof_mark(name);
    usleep(150000);
    heapprof_flush();
}

static void work_in_span(const char *name)
{
    heapprof_span span = heapprof_span_begin(name);
    heapprof_span_tag(span, "name", name);
    free(malloc(strlen(name)));
    heapprof_span_end(span);
}

/* clang-format off */
#define EVERY(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) \
                    each(7) each(8) each(9) each(10) each(11) each(12) each(13)
#define DEFINE(n) static void make_buffer_##n(void) { buffers[n] = malloc(MIB - (n)); }
#define MAKE(n) make_buffer_##n();
#define FREE(n) free(buffers[n]);
/* clang-format on */
EVERY(DEFINE)

int main(int argc, char **argv)
{
    start_up();
    use_scratch();
    for (int i = 1; i < argc; i++)
        work_in_span(argv[i]);
    EVERY(MAKE)
    memcpy(buffers[0], buffers[1], 2000);
    memcpy(buffers[2], buffers[3], 1000);
    mark_calmly("steady");
    for (int i = 0; i < REQUESTS; i++)
        handle_request(i);
    heapprof_inspect("busy");
    mark_calmly("done");
    EVERY(FREE)
    mark_calmly("freed");
    return 0;
}
