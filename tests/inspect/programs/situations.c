/* One situation for an inspection, by name. */
#include <errno.h>
#include <fcntl.h>
#include <heapprof.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { ROWS = 60000, GUARD_INSTALL = 102 };

static void *volatile sink, *volatile *volatile older;
static void *rows[ROWS], *volatile notes[ROWS];
static sem_t ready;
static volatile int signal_in_pause;

const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    /* For a span's check this runs during the pause. */
    if (signal_in_pause)
        syscall(SYS_tgkill, getpid(), getpid(), SIGALRM);
    return "leak:lose_knowingly\n";
}

static NOINLINE void lose(size_t size)
{
    sink = malloc(size);
    sink = NULL;
}

static NOINLINE void lose_knowingly(void)
{
    sink = malloc(555);
    sink = NULL;
}

static void *block_every_signal(void *unused)
{
    void *volatile held = malloc(300);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, 8);
    sem_post(&ready);
    pause();
    free(held);
    return unused;
}

static void refuse_tracing(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (geteuid() == 0 && setuid(65534) != 0 && errno != EINVAL)
        abort();
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, code});
}

static void *lose_and_end(void *unused)
{
    void *volatile local = malloc(7);
    (void)local;
    return unused;
}

/* Two stacks in one mapping, as glibc makes them from 2.42: unseen by the hook on mmap. */
static void end_threads_on_guarded_stacks(void)
{
    enum { STACK_BYTES = 1 << 20 };
    char *stacks = (char *)syscall(SYS_mmap, NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    for (size_t i = 0; i < 2; i++) {
        pthread_attr_t attributes;
        pthread_t thread;
        if (madvise(stacks + i * STACK_BYTES, (size_t)getpagesize(), GUARD_INSTALL) != 0)
            exit(3);
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stacks + i * STACK_BYTES, STACK_BYTES);
        pthread_create(&thread, &attributes, lose_and_end, NULL);
        pthread_join(thread, NULL);
    }
}

/* It lies inside a block, so that what is around it is searched for pointers. */
static void guard_the_middle_of_a_block(void)
{
    size_t page_bytes = (size_t)getpagesize();
    char *block = memset(aligned_alloc(page_bytes, 3 * page_bytes), 0, 3 * page_bytes);
    *(void **)(block + 2 * page_bytes) = malloc(9);
    older = (void *)block;
    if (madvise(block + page_bytes, page_bytes, GUARD_INSTALL) != 0)
        exit(3);
}

static NOINLINE void remember(int i)
{
    notes[i] = memset(malloc(16), 1, 16);
}

static NOINLINE void reserve(void)
{
    sink = malloc(32 << 20);
}

static void pin_and_release(void)
{
    reserve();
    for (int i = 0; i < ROWS; i++) {
        rows[i] = memset(malloc(500), 1, 500);
        if (i % 7 == 0)
            remember(i);
    }
    for (int i = 0; i < ROWS; i++)
        free(rows[i]);
    malloc_trim(0);
    heapprof_inspect("pinned");
    for (int i = 0; i < ROWS; i++)
        free(notes[i]);
    malloc_trim(0);
    heapprof_inspect("released");
}

static void check_spans(void)
{
    lose(11);
    heapprof_span clean = heapprof_span_begin("clean");
    older = malloc(22);
    lose_knowingly();
    printf("%d ", heapprof_span_check(clean, "leaked <= 0"));
    heapprof_span outer = heapprof_span_begin("outer"), inner = heapprof_span_begin("inner");
    lose(33);
    heapprof_span_end(inner);
    printf("%d\n", heapprof_span_check(outer, "leaked <= 32"));
}

static void ignore_signal(int number)
{
    (void)number;
}

static void await_main_in(long number)
{
    for (char text[32] = ""; text[0] < '0' || text[0] > '9' || strtol(text, NULL, 10) != number;) {
        usleep(1000);
        int file = open("/proc/self/syscall", O_RDONLY);
        if (read(file, text, sizeof text - 1) < 0)
            abort();
        close(file);
    }
}

static void pause_with_leak(void)
{
    heapprof_span span = heapprof_span_begin("pause");
    lose_knowingly();
    heapprof_span_check(span, "leaked <= 0");
}

static void *signal_main_in_pauses(void *unused)
{
    await_main_in(SYS_read);
    signal_in_pause = 1;
    pause_with_leak();
    signal_in_pause = 0;
    await_main_in(SYS_epoll_pwait);
    pause_with_leak(); /* from now on the tracer follows the wait */
    await_main_in(SYS_epoll_pwait);
    signal_in_pause = 1;
    pause_with_leak();
    signal_in_pause = 0;
    return unused;
}

static void block_until_signalled(void)
{
    int never[2], events = epoll_create1(0);
    pthread_t thread;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore_signal}, NULL);
    if (pipe(never) != 0 || pthread_create(&thread, NULL, signal_main_in_pauses, NULL) != 0)
        abort();
    if (read(never[0], (char[1]){0}, 1) < 0 && errno == EINTR)
        printf("read: EINTR, ");
    if (epoll_pwait(events, &(struct epoll_event){0}, 1, 3600000, NULL) < 0 && errno == EINTR)
        printf("epoll_wait: EINTR\n");
    pthread_join(thread, NULL);
}

/* A block of 20 MiB in a region of its own, with one MiB never written and a pointer at `last`. */
static NOINLINE void *fill_large(size_t hole_start, size_t last)
{
    char *block = malloc(20 << 20);
    memset(block, 1, hole_start);
    memset(block + hole_start + (1 << 20), 1, (19 << 20) - hole_start);
    *(void **)(block + last - sizeof(void *)) = malloc(10);
    return block;
}

static void fill_large_regions(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    older = fill_large(19 << 20, 19 << 20);
    if (mmap(NULL, 8 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        abort();
    sink = fill_large(5 << 20, 20 << 20);
    heapprof_inspect("large");
}

int main(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : "";
    if (strcmp(name, "blocked") == 0) {
        sem_init(&ready, 0, 0);
        pthread_create(&(pthread_t){0}, NULL, block_every_signal, NULL);
        sem_wait(&ready);
    } else if (strcmp(name, "untraceable") == 0) {
        refuse_tracing();
    } else if (strcmp(name, "guarded stacks") == 0) {
        end_threads_on_guarded_stacks();
    } else if (strcmp(name, "unlisted guard") == 0) {
        guard_the_middle_of_a_block();
        refuse_tracing();
    } else if (strcmp(name, "fork") == 0) {
        older = calloc(1, 64);
        if (fork() != 0)
            return wait(NULL) < 0;
        older[0] = malloc(400);
    } else if (strcmp(name, "stopped") == 0) {
        heapprof_stop();
        older = calloc(1, 64);
        heapprof_start();
        older[0] = malloc(400);
    } else if (strcmp(name, "killed") == 0) {
        raise(SIGKILL);
    } else if (strcmp(name, "pins") == 0) {
        pin_and_release();
        return 0;
    } else if (strcmp(name, "large") == 0) {
        fill_large_regions();
        return 0;
    } else if (strcmp(name, "signalled") == 0) {
        block_until_signalled();
        return 0;
    } else if (strcmp(name, "spans") == 0) {
        check_spans();
        return 0;
    }
    lose(77);
    lose_knowingly();
    heapprof_inspect("now");
    return 0;
}
