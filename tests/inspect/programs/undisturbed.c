/* Blocks in every kind of system call, and is busy in realloc, while it inspects itself. With an
 * argument it waits for a line instead, to be inspected from outside. Aborts if any call notices.
 */
#include <assert.h>
#include <errno.h>
#include <heapprof.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGE = 1 << 20, KINDS = 15, SENT_SIGNALS = 3000 };

static int ending[2], plain[2], gathered[2], stream[2];
static char large[LARGE];
static atomic_bool done;
static atomic_int handled, children;
static atomic_long naps[KINDS];

static void count_signal(int number)
{
    atomic_fetch_add(number == SIGCHLD ? &children : &handled, 1);
}

static void grow_and_shrink(void)
{
    void **list = calloc(1, sizeof *list);
    list[0] = malloc(40);
    for (size_t size = 8; !done; size = size * 7 % 300007 + 8)
        list = realloc(list, size); /* NOLINT(bugprone-suspicious-realloc-usage) */
    free(list[0]);
    free(list);
}

static void wait_in(long kind)
{
    struct pollfd readable = {ending[0], POLLIN, 0};
    struct epoll_event event = {.events = EPOLLIN};
    struct timespec hour = {3600, 0};
    int events = epoll_create1(0);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR2);
    epoll_ctl(events, EPOLL_CTL_ADD, ending[0], &event);
    if (kind == 0)
        assert(epoll_wait(events, &event, 1, 3600000) == 1);
    if (kind == 1)
        assert(poll(&readable, 1, 3600000) == 1);
    if (kind == 2)
        assert(syscall(SYS_ppoll, &readable, 1, &hour, NULL, 8) == 1);
    if (kind == 3)
        assert(sigtimedwait(&wanted, NULL, &hour) == SIGUSR2);
    if (kind == 4)
        assert(write(plain[1], large, LARGE) == LARGE);
    if (kind == 5)
        assert(writev(gathered[1], (struct iovec[]){{large, 100}, {large, LARGE - 100}}, 2) ==
               LARGE);
    if (kind == 6)
        assert(recv(stream[0], (char[2]){0}, 2, MSG_WAITALL) == 2);
    for (; kind == 7 && !done; naps[kind]++)
        assert(usleep(20000) == 0);
    if (kind == 8 || kind == 9)
        grow_and_shrink();
    while (kind == 10 && !done)
        assert(epoll_wait(events, &event, 1, 1) >= 0);
    struct timespec nap = {0, 20000000};
    for (; kind == 12 && !done; naps[kind]++)
        assert(epoll_wait(events, &event, 1, 20) >= 0);
    for (; kind == 13 && !done; naps[kind]++)
        assert(sigtimedwait(&wanted, NULL, &nap) == -1 && errno == EAGAIN);
    for (; kind == 14 && !done; naps[kind]++)
        assert(syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &nap) == -1 && errno == ETIMEDOUT);
    sigaddset(&wanted, SIGRTMIN);
    if (kind == 11)
        pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    while (kind == 11 && handled < SENT_SIGNALS)
        usleep(1000);
}

static void *run(void *kind)
{
    wait_in((long)kind);
    return NULL;
}

static void drain(int descriptor)
{
    static char buffer[LARGE];
    for (ssize_t left = LARGE; left > 0;)
        left -= read(descriptor, buffer, LARGE);
}

int main(int count, char **arguments)
{
    (void)arguments;
    pthread_t threads[KINDS];
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigaddset(&blocked, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGRTMIN, count_signal);
    signal(SIGCHLD, count_signal);
    assert(!pipe(ending) && !pipe(plain) && !pipe(gathered) &&
           !socketpair(AF_UNIX, SOCK_STREAM, 0, stream) && write(stream[1], "a", 1) == 1);
    for (long kind = 0; kind < KINDS; kind++)
        pthread_create(&threads[kind], NULL, run, (void *)kind);
    for (int i = 0; i < SENT_SIGNALS; i++) {
        while (sigqueue(getpid(), SIGRTMIN, (union sigval){0}) != 0)
            usleep(100);
        if (count == 1 && i % 300 == 0)
            heapprof_inspect("busy");
    }
    if (count > 1) {
        puts("flushed");
        fflush(stdout);
        assert(poll(&(struct pollfd){0, POLLIN, 0}, 1, 3600000) == 1);
    }
    /* A sleep that began again at each inspection would never end. */
    static const int napping[] = {7, 12, 13, 14};
    for (size_t i = 0; count == 1 && i < sizeof napping / sizeof *napping; i++)
        for (long before = naps[napping[i]]; naps[napping[i]] < before + 2;)
            heapprof_inspect("napping");
    done = true;
    pthread_kill(threads[3], SIGUSR2);
    assert(write(ending[1], "", 1) == 1 && write(stream[1], "b", 1) == 1);
    drain(plain[0]);
    drain(gathered[0]);
    for (int kind = 0; kind < KINDS; kind++)
        pthread_join(threads[kind], NULL);
    /* This signals every thread, and waits for each. */
    pthread_create(&threads[0], NULL, run, (void *)6);
    assert(setuid(getuid()) == 0 && write(stream[1], "ab", 2) == 2);
    pthread_join(threads[0], NULL);
    assert(handled == SENT_SIGNALS && children == 0);
    assert(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    return 0;
}
