/* Exports the calls that start threads. A new thread inherits its creator's span. Outside
 * any span, the call jumps straight to libc. */

#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/record/producer.h"

typedef void *thread_function(void *);

typedef struct {
    thread_function *function;
    void *argument;
    heapprof_span span;
} thread_start;

static void *run_in_span(void *given)
{
    thread_start start = *(thread_start *)given;
    system_unmap(given, sizeof start);
    this_thread.inherited_span = start.span;
    producer_set_context(start.span);
    return start.function(start.argument);
}

/* Returns NULL if there is no memory. The mapping lacks the mark of the shim's own, so that an
 * inspection finds the argument in it until the thread has started. */
static thread_start *prepare_start(thread_function *function, void *argument)
{
    long address = SYSCALL(mmap, NULL, sizeof(thread_start), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address < 0)
        return NULL;
    span_share(span_find(this_thread.span));
    *(thread_start *)address = (thread_start){function, argument, this_thread.span};
    return (thread_start *)address;
}

static int create_in_span(pthread_t *thread, const pthread_attr_t *attributes,
                          thread_function *function, void *argument)
{
    thread_start *start = prepare_start(function, argument);
    int failure =
        start != NULL ? next.pthread_create(thread, attributes, run_in_span, start) : EAGAIN;
    if (failure != 0 && start != NULL)
        system_unmap(start, sizeof *start);
    return failure;
}

/* As in glibc, the int that a thread of C11 returns passes through a pointer. */
static int create_c11_in_span(thrd_t *thread, thread_function *function, void *argument)
{
    thread_start *start = prepare_start(function, argument);
    int result = start != NULL ? next.thrd_create(thread, (void *)run_in_span, start) : thrd_nomem;
    if (result != thrd_success && start != NULL)
        system_unmap(start, sizeof *start);
    return result;
}

static bool is_in_span(void)
{
    return start_and_follow(FOLLOW_RUN) && span_nearest_open(span_find(this_thread.span)) != NULL;
}

EXPORT_FORWARDER(pthread_create, void)
{
    return is_in_span() ? (void *)create_in_span : (void *)next.pthread_create;
}

EXPORT_FORWARDER(thrd_create, void)
{
    return is_in_span() ? (void *)create_c11_in_span : (void *)next.thrd_create;
}
