/* Keeps a block by each kind of root, and loses 1,000 + 2 x 100 + 30 + 7 bytes. It inspects itself
 * from a fiber that runs on a local array, and exits with other threads still there. */
#include <heapprof.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

__attribute__((weak)) void __lsan_ignore_object(const void *block);
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

static char *volatile interior;
static void *volatile sink, *volatile empty, *volatile roomy;
static __thread void *volatile per_thread;
static pthread_key_t key;
static sem_t ready;
static ucontext_t fiber, outside;

/* A thread that is stopped outside a system call has its scratch registers among the roots. */
#if __has_attribute(zero_call_used_regs)
__attribute__((zero_call_used_regs("all")))
#endif
static NOINLINE void
wipe_stack(void)
{
    volatile char area[8192];
    for (size_t i = 0; i < sizeof area; i++)
        area[i] = 0;
}

static NOINLINE void lose_blocks(void)
{
    void *volatile *first = malloc(100), *volatile *second = malloc(100);
    first[0] = (void *)second;
    second[0] = (void *)first;
    second[1] = malloc(30);
    sink = malloc(1000);
    sink = NULL;
}

static NOINLINE void ignore_blocks(void)
{
    void *volatile *ignored = malloc(64);
    ignored[0] = malloc(16);
    __lsan_ignore_object((char *)ignored + 8);
    __lsan_disable();
    sink = malloc(5);
    __lsan_enable();
    sink = NULL;
}

static void *lose_and_end(void *unused)
{
    void *volatile local = malloc(7);
    (void)local;
    return unused;
}

/* The compiler keeps `held` in a register across the calls. */
static void *hold_and_sleep(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    per_thread = malloc(2001);
    pthread_setspecific(key, malloc(2002));
    void *held = malloc(2003);
    wipe_stack();
    sem_post(&ready);
    pause();
    sink = held;
    return unused;
}

static NOINLINE void keep_in_spare_bytes(void)
{
    void **volatile table = malloc(32);
    table[malloc_usable_size(table) / sizeof *table - 1] = malloc(2006);
    roomy = table;
}

static void in_fiber(void)
{
    heapprof_inspect("fiber");
}

static NOINLINE void switch_to_fiber(void)
{
    void *volatile suspended = malloc(2004);
    swapcontext(&outside, &fiber);
    free(suspended);
}

static NOINLINE void keep_in_mapping(int advice)
{
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[9] = malloc(2005);
    madvise(page, 4096, advice);
}

static NOINLINE void keep_in_kernel(void)
{
    struct epoll_event event = {EPOLLIN, {.ptr = malloc(2007)}};
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0), &event);
    struct sigevent expiry = {.sigev_signo = SIGUSR1, .sigev_value.sival_ptr = malloc(2008)};
    static timer_t timer; /* in an older glibc, it points to a block */
    timer_create(CLOCK_MONOTONIC, &expiry, &timer);
}

static NOINLINE void keep_below_break(void)
{
    void **own = sbrk(64);
    own[7] = malloc(2009);
    own = sbrk(0);
    if (brk(own + 2) == 0)
        own[1] = malloc(2010);
}

int main(void)
{
    char fiber_stack[65536] = "";
    pthread_t thread;
    sem_init(&ready, 0, 0);
    pthread_key_create(&key, NULL);
    pthread_create(&thread, NULL, hold_and_sleep, NULL);
    sem_wait(&ready);
    pthread_create(&thread, NULL, lose_and_end, NULL);
    pthread_join(thread, NULL);
    interior = malloc(50000);
    interior += 4000;
    empty = malloc(0); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
    keep_in_mapping(MADV_NORMAL);
    keep_in_mapping(MADV_DONTFORK);
    keep_in_spare_bytes();
    keep_in_kernel();
    keep_below_break();
    wipe_stack();
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = sizeof fiber_stack};
    fiber.uc_link = &outside;
    makecontext(&fiber, in_fiber, 0);
    switch_to_fiber();
    ignore_blocks();
    lose_blocks();
    return 0;
}
