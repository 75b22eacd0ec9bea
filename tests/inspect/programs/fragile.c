/* Programs that a signal, a fork or a slow exit would harm, by name. Each ends with 0 alone. */
#include "../../cases/case.h"
#include <heapprof.h>
#include <linux/userfaultfd.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { FIBER_BYTES = 4096, CACHE_BLOCKS = 300000, PATTERN = 0x5a };

static atomic_int ready;
static char shared_stack[65536];
static void *volatile cache[CACHE_BLOCKS];
static int *volatile torn_down;
static int is_slow_to_end;

static void await_threads(int count)
{
    while (ready < count)
        usleep(1000);
}

static void fill_fiber(void)
{
    volatile char frame[3000];
    frame[0] = 0;
    for (ready++;;)
        frame[0]++;
}

static void *run_on_small_fiber(void *unused)
{
    static ucontext_t fiber;
    size_t page_bytes = (size_t)getpagesize();
    char *stack =
        mmap(NULL, 2 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack, page_bytes, PROT_NONE) == 0 && getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){stack + page_bytes, 0, FIBER_BYTES};
    makecontext(&fiber, fill_fiber, 0);
    setcontext(&fiber);
    return unused;
}

static void *share_alternate_stack(void *unused)
{
    CHECK(sigaltstack(&(stack_t){shared_stack, 0, sizeof shared_stack}, NULL) == 0);
    ready++;
    pause();
    fail("pause has returned\n");
    return unused;
}

static void use_odd_stacks(void)
{
    memset(shared_stack, PATTERN, sizeof shared_stack);
    start(run_on_small_fiber, NULL);
    for (int i = 0; i < 3; i++)
        start(share_alternate_stack, NULL);
    await_threads(4);
    heapprof_inspect("now");
    for (size_t i = 0; i < sizeof shared_stack; i++)
        CHECK(shared_stack[i] == PATTERN);
}

static void *serve_faults(void *file)
{
    for (struct uffd_msg event;;)
        if (read((int)(intptr_t)file, &event, sizeof event) > 0 && event.event == UFFD_EVENT_FORK)
            close((int)event.arg.fork.ufd);
}

/* Ends with 3 if it may not. */
static void serve_own_memory(void)
{
    size_t page_bytes = (size_t)getpagesize();
    char *lazy = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    long file = syscall(SYS_userfaultfd, 0);
    struct uffdio_register wanted = {
        {(uintptr_t)lazy, page_bytes}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ioctl((int)file, UFFDIO_API, &(struct uffdio_api){UFFD_API, UFFD_FEATURE_EVENT_FORK, 0}) !=
        0)
        exit(3);
    CHECK(ioctl((int)file, UFFDIO_REGISTER, &wanted) == 0);
    start(serve_faults, (void *)file);
    heapprof_inspect("now");
}

/* A mapping keeps its file open, and so locked. The blocks make each analysis take a while. */
static void lock_again_and_again(void)
{
    static const int kinds[][2] = {{PROT_READ, MAP_SHARED},
                                   {PROT_READ | PROT_WRITE, MAP_SHARED},
                                   {PROT_READ, MAP_PRIVATE},
                                   {PROT_READ | PROT_WRITE, MAP_PRIVATE}};
    for (size_t i = 0; i < CACHE_BLOCKS; i++)
        cache[i] = malloc(32);
    for (size_t i = 0; i <= 4; i++) {
        int file = open("database", O_RDWR | O_CREAT, 0600);
        CHECK(flock(file, LOCK_EX | LOCK_NB) == 0 && ftruncate(file, 4096) == 0);
        void **page = mmap(NULL, 4096, kinds[i % 4][0], kinds[i % 4][1], file, 0);
        if (i == 3)
            *page = malloc(10);
        heapprof_inspect("locked");
        if (i == 3)
            free(*page);
        CHECK(munmap(page, 4096) == 0 && close(file) == 0);
    }
}

static void *wait_for_events(void *unused)
{
    for (int set = epoll_create1(0);;)
        CHECK(epoll_wait(set, &(struct epoll_event){0}, 1, 1) == 0);
    return unused;
}

static void *exec_again(void *arguments)
{
    usleep(10000);
    syscall(SYS_execve, *(char **)arguments, arguments, environ);
    fail("cannot exec\n");
}

/* As Go does: by a raw call, and from any thread. It ends once there is a file "stop". */
static void restart_until_stopped(char **arguments)
{
    if (access("stop", F_OK) == 0)
        return;
    memset(leak(8 << 20), 1, 8 << 20);
    start(wait_for_events, NULL);
    start(exec_again, arguments);
    start(wait_for_events, NULL);
    wait_for_events(NULL);
}

/* Sleeps through what would be the end of the process, and then runs into the ruins. */
static void *outlive_exit(void *speaks)
{
    ready++;
    while (torn_down == NULL)
        usleep(1000);
    usleep(500000);
    if (speaks) {
        sleep(2); /* a busy machine is slow to start the tracer */
        say("too late\n");
    }
    *torn_down = 1;
    return NULL;
}

static __attribute__((destructor)) void tear_down(void)
{
    torn_down = (int *)sizeof(int);
}

/* The inspection at exit calls this if there is a leak. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    if (is_slow_to_end)
        sleep(3);
    return "";
}

/* Waits for its one child, as a careless pid 1 does, and then names all processes. */
static void be_init(char **command)
{
    pid_t child = fork();
    if (child == 0)
        execvp(command[0], command);
    for (int status = -1; waitpid(child, &status, WNOHANG) == 0 || status != 0; usleep(1000))
        CHECK(status == -1);
    execlp("sh", "sh", "-c", "cat /proc/[0-9]*/comm; true", NULL);
}

static void adopt_orphans(void)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    pid_t child = fork();
    heapprof_inspect("now");
    if (child == 0)
        exit(0);
    reap(child);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
}

static void *hold_in_register(void *unused)
{
    void *block = leak(300);
    /* Whatever malloc left below the stack pointer must not be what keeps the block. */
    explicit_bzero(__builtin_alloca(opaque(8192)), 8192);
    ready++;
    pause();
    free(block);
    return unused;
}

static void *allocate_for_ever(void *unused)
{
    for (ready++;;)
        churn(1, 100);
    return unused;
}

int main(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : "";
    if (strcmp(name, "stacks") == 0) {
        use_odd_stacks();
    } else if (strcmp(name, "userfaultfd") == 0) {
        serve_own_memory();
    } else if (strcmp(name, "lock") == 0) {
        lock_again_and_again();
    } else if (strcmp(name, "exec") == 0) {
        restart_until_stopped(arguments);
    } else if (strcmp(name, "speaks late") == 0 || strcmp(name, "crashes late") == 0) {
        is_slow_to_end = name[0] == 's';
        start(outlive_exit, is_slow_to_end ? "" : NULL);
        await_threads(1);
        cache[0] = malloc(77);
        cache[0] = NULL;
        say("flushed\n");
        CHECK(read(0, &(char){0}, 1) == 0);
    } else if (strcmp(name, "subreaper") == 0) {
        adopt_orphans();
    } else if (strcmp(name, "init") == 0) {
        be_init(arguments + 2);
    } else if (strcmp(name, "waiting") == 0) {
        say("flushed\n");
        CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 1000) == 0);
        say("timed out\n");
    } else {
        start(strcmp(name, "register") == 0 ? hold_in_register : allocate_for_ever, NULL);
        await_threads(1);
        cache[0] = strcmp(name, "busy") == 0 ? malloc(77) : NULL;
        cache[0] = NULL;
        heapprof_inspect("now");
        say("flushed\n");
        CHECK(read(0, &(char){0}, 1) == 0);
    }
    return 0;
}
