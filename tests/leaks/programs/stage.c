#include "stage.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#if __has_attribute(zero_call_used_regs)
#define WIPES_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define WIPES_REGISTERS
#endif

enum { WORDS = 512, MAPPING_BYTES = 1 << 16, SIGNAL_STACK_BYTES = 1 << 18 };

static void *volatile *first_block;
static void *volatile handed;
static sem_t started;

static void require(int success)
{
    if (!success)
        abort();
}

/* A new thread inherits its creator's scratch registers, and a lazily bound call saves them on the
 * stack. So they are wiped too. */
NOINLINE WIPES_REGISTERS void wipe_stack(void)
{
    char area[16384];
    explicit_bzero(area, sizeof area);
}

void stage_begin(void)
{
    first_block = calloc(WORDS, sizeof *first_block);
    sem_init(&started, 0, 0);
}

void report(int held)
{
    require(write(1, held ? "1" : "0", 1) == 1);
}

void *volatile *in_global(void)
{
    static void *volatile words[WORDS];
    static size_t used;
    return &words[used++];
}

void *volatile *in_thread_local(void)
{
    static __thread void *volatile words[WORDS];
    static __thread size_t used;
    return &words[used++];
}

void *volatile *in_first_block(void)
{
    static size_t used;
    return &first_block[used++];
}

static void **map(int flags, int file)
{
    void **words = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, flags, file, 0);
    require(words != MAP_FAILED);
    return words;
}

void *volatile *in_private_mapping(void)
{
    return map(MAP_PRIVATE | MAP_ANONYMOUS, -1) + 700;
}

void *volatile *in_shared_mapping(void)
{
    return map(MAP_SHARED | MAP_ANONYMOUS, -1) + 1;
}

void *volatile *in_shared_file(void)
{
    char name[] = "mapped-XXXXXX";
    int file = mkostemp(name, O_CLOEXEC);
    require(ftruncate(file, MAPPING_BYTES) == 0);
    return map(MAP_SHARED, file) + 2;
}

/* It has a guard below it, as a thread's stack has. */
void *volatile *in_raw_mapping(void)
{
    char *start = (char *)syscall(SYS_mmap, NULL, 2 * MAPPING_BYTES, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mprotect(start, MAPPING_BYTES, PROT_NONE) == 0);
    return (void **)(start + MAPPING_BYTES) + 3;
}

void *volatile *in_unforked_mapping(void)
{
    void **words = map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
    require(madvise(words, MAPPING_BYTES, MADV_DONTFORK) == 0);
    return words;
}

static void protect(void **words, void *block)
{
    words[5] = block;
    require(mprotect(words, MAPPING_BYTES, PROT_NONE) == 0);
}

void keep_protected_in_mapping(void *block)
{
    protect(map(MAP_PRIVATE | MAP_ANONYMOUS, -1), block);
}

void keep_protected_in_block(void *block)
{
    protect(*in_global() = aligned_alloc(MAPPING_BYTES, MAPPING_BYTES), block);
}

/* Where the processes of a fork share an epoll, a word there may be either's pointer. */
static int epolls[WORDS], epoll_count;

void keep_in_epoll(void *block)
{
    int events = epolls[epoll_count++] = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {EPOLLIN, {.ptr = block}};
    require(epoll_ctl(events, EPOLL_CTL_ADD, eventfd(0, EFD_CLOEXEC), &event) == 0);
}

typedef struct {
    body *work;
    volatile pid_t tid;
} task;

static void *run_task(void *argument)
{
    task *self = argument;
    self->tid = (pid_t)syscall(SYS_gettid);
    if (self->work == NULL)
        return __atomic_exchange_n(&handed, NULL, __ATOMIC_SEQ_CST);
    self->work();
    return NULL;
}

/* A stack that is larger than all before it is new, and so has a table of its own from malloc. */
static NOINLINE pthread_t start_task(task *self, int detach_state, int has_new_stack)
{
    static size_t stack_bytes = 1 << 20;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, detach_state);
    pthread_attr_setstacksize(&attributes, has_new_stack ? stack_bytes += 1 << 16 : 1 << 20);
    require(pthread_create(&thread, &attributes, run_task, self) == 0);
    return thread;
}

static NOINLINE void await_end(const task *self)
{
    while (self->tid == 0 || syscall(SYS_tgkill, getpid(), self->tid, 0) == 0)
        usleep(200);
}

void on_joined_thread(body *work)
{
    task self = {work, 0};
    pthread_t thread = start_task(&self, PTHREAD_CREATE_JOINABLE, 0);
    wipe_stack();
    pthread_join(thread, NULL);
}

void on_detached_thread(body *work)
{
    task self = {work, 0};
    start_task(&self, PTHREAD_CREATE_DETACHED, 0);
    wipe_stack();
    await_end(&self);
}

void on_forgotten_thread(body *work)
{
    task self = {work, 0};
    start_task(&self, PTHREAD_CREATE_JOINABLE, 1);
    wipe_stack();
    await_end(&self);
}

void keep_as_result_of_thread(void *block)
{
    task self = {NULL, 0};
    handed = block;
    *in_global() = (void *)start_task(&self, PTHREAD_CREATE_JOINABLE, 0);
    await_end(&self);
}

static NOINLINE void sleep_holding(void)
{
    void *volatile held = __atomic_exchange_n(&handed, NULL, __ATOMIC_SEQ_CST);
    sem_post(&started);
    while (held != NULL)
        pause();
}

static NOINLINE void allocate_for_ever(void)
{
    sem_post(&started);
    for (void *volatile *volatile outer;; usleep(100)) {
        outer = malloc(5000);
        outer[0] = realloc(malloc(6000), 7000);
        free(outer[0]);
        free((void *)outer);
    }
}

static NOINLINE void write_for_ever(void)
{
    sem_post(&started);
    for (;;) {
        FILE *log = fopen("/dev/null", "we");
        fputs("line", log);
        usleep(100);
        fclose(log);
    }
}

static void *run_for_ever(void *work)
{
    wipe_stack();
    ((body *)work)();
    return NULL;
}

static void start_for_ever(body *work)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, run_for_ever, (void *)work) == 0);
    while (sem_wait(&started) != 0)
        continue;
}

void keep_on_sleeping_thread(void *block)
{
    handed = block;
    start_for_ever(sleep_holding);
}

void start_allocating_thread(void)
{
    start_for_ever(allocate_for_ever);
}

void start_writing_thread(void)
{
    start_for_ever(write_for_ever);
}

static body *handlers_work;

static void handle(int number)
{
    (void)number;
    handlers_work();
}

static void run_handler(body *work, int flags)
{
    handlers_work = work;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
}

void in_handler(body *work)
{
    run_handler(work, 0);
}

/* Only the kernel points to the stack. */
void in_handler_on_own_stack(body *work)
{
    stack_t stack;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE) {
        stack = (stack_t){.ss_sp = malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
        require(sigaltstack(&stack, NULL) == 0);
    }
    run_handler(work, SA_ONSTACK);
}

static NOINLINE pid_t start_child(void)
{
    pid_t child = fork();
    while (child == 0 && epoll_count > 0)
        close(epolls[--epoll_count]);
    return child;
}

void in_child(body *work)
{
    pid_t child = start_child();
    int status = -1;
    if (child == 0) {
        work();
        abort();
    }
    require(waitpid(child, &status, 0) == child && status == 0);
}
