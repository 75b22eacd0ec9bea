/* Threads that are busy in malloc, dlopen, fork, signal handlers, vector code and blocking calls,
 * and that check all that they get back. It echoes its input, and ends with 0 when that ends.
 * With the argument "epoll" or "signal", all threads only wait for that, with a timeout. */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

enum { STREAM_BYTES = 1 << 20, REST_US = 300 };

static atomic_bool ending;
static atomic_ulong signals_sent, signals_handled;
static pthread_t allocating_thread;
static int stream[2];
static _Thread_local volatile size_t text_bytes = 64;

static void fail(const char *condition)
{
    dprintf(STDERR_FILENO, "failed: %s (errno %d)\n", condition, errno);
    _exit(1);
}

static void allocate(void)
{
    for (size_t size = 1; size < 9000; size += 7) {
        errno = EDOM;
        unsigned char *volatile block = malloc(size);
        block[0] = block[size - 1] = (unsigned char)size;
        block = realloc(block, 2 * size);
        CHECK(block[0] == (unsigned char)size && block[size - 1] == (unsigned char)size);
        free(block);
        CHECK(errno == EDOM);
    }
}

static void load(void)
{
    void *library = dlopen("libz.so.1", RTLD_NOW);
    CHECK(library != NULL);
    unsigned long (*bound)(unsigned long) = dlsym(library, "compressBound");
    CHECK(bound(100) >= 100 && dlclose(library) == 0);
}

static void make_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        void *volatile block = malloc(100);
        free(block);
        _exit(7);
    }
    CHECK(waitpid(child, &status, 0) == child && status == W_EXITCODE(7, 0));
    CHECK(usleep(10 * REST_US) == 0);
}

static void on_signal(int number)
{
    char text[64] = "signal", copy[64];
    for (int i = 0; i < 200; i++)
        memcpy(copy, text, text_bytes);
    CHECK(number == SIGRTMIN && copy[0] == 's');
    signals_handled++;
}

static void send_signal(void)
{
    if (signals_sent - signals_handled < 8)
        signals_sent += pthread_kill(allocating_thread, SIGRTMIN) == 0;
    CHECK(usleep(REST_US) == 0);
}

typedef uint64_t lanes __attribute__((vector_size(64)));

/* The sums stay in the widest registers that the processor has. */
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
compute(void)
{
    const uint64_t rounds = 1000000;
    lanes sums = {0}, steps = {1, 2, 3, 4, 5, 6, 7, 8};
    for (uint64_t i = 0; i < rounds; i++) {
        sums += steps;
        steps += 1;
    }
    for (uint64_t lane = 0; lane < 8; lane++)
        CHECK(sums[lane] == rounds * (lane + 1) + rounds * (rounds - 1) / 2);
}

static void wait_for_events(void)
{
    struct epoll_event event;
    int set = epoll_create1(0);
    CHECK(epoll_wait(set, &event, 1, 20) == 0);
    CHECK(poll(NULL, 0, 5) == 0);
    close(set);
}

static void wait_for_signal(void)
{
    sigset_t wanted, mask;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &wanted, NULL);
    CHECK(sigtimedwait(&wanted, NULL, &(struct timespec){0, 20000000}) < 0 && errno == EAGAIN);
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    CHECK(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGTERM));
}

static void wait_for_message(void)
{
    int ends[2];
    char byte;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000},
               sizeof(struct timeval));
    CHECK(recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN);
    close(ends[0]);
    close(ends[1]);
}

static void write_stream(void)
{
    static unsigned char bytes[STREAM_BYTES];
    for (size_t i = 0; i < sizeof bytes; i += 4096)
        bytes[i] = (unsigned char)(i / 4096);
    CHECK(write(stream[1], bytes, sizeof bytes) == sizeof bytes);
}

static void read_stream(void)
{
    static unsigned char bytes[STREAM_BYTES / 2];
    for (size_t half = 0; half < 2; half++) {
        CHECK(recv(stream[0], bytes, sizeof bytes, MSG_WAITALL) == sizeof bytes);
        for (size_t i = 0; i < sizeof bytes; i += 4096)
            CHECK(bytes[i] == (half * sizeof bytes + i) / 4096);
        CHECK(usleep(10 * REST_US) == 0);
    }
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void make_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(usleep(REST_US) == 0);
}

typedef struct {
    void (*round)(void);
    atomic_ulong rounds;
} job;

static job jobs[] = {{allocate, 0},        {allocate, 0},        {load, 0},
                     {make_child, 0},      {send_signal, 0},     {compute, 0},
                     {wait_for_events, 0}, {wait_for_signal, 0}, {wait_for_message, 0},
                     {write_stream, 0},    {read_stream, 0},     {make_thread, 0}};

static void *repeat(void *argument)
{
    job *self = argument;
    for (;; self->rounds++)
        if (self->round != send_signal || !ending)
            self->round();
        else
            usleep(REST_US);
}

/* Hangs unless each thread still makes progress. */
static void await_all(void)
{
    for (job *next = jobs; next < jobs + sizeof jobs / sizeof *jobs; next++)
        for (unsigned long seen = next->rounds; next->rounds < seen + 2;)
            usleep(REST_US);
}

int main(int count, char **arguments)
{
    pthread_t thread;
    for (size_t i = 0; count > 1 && i < sizeof jobs / sizeof *jobs; i++)
        jobs[i].round = strcmp(arguments[1], "epoll") == 0 ? wait_for_events : wait_for_signal;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0);
    signal(SIGRTMIN, on_signal);
    for (job *next = jobs; next < jobs + sizeof jobs / sizeof *jobs; next++)
        pthread_create(next == jobs ? &allocating_thread : &thread, NULL, repeat, next);
    for (char letter; read(0, &letter, 1) == 1;)
        CHECK(write(1, &letter, 1) == 1);
    ending = true;
    await_all();
    CHECK(signals_handled == signals_sent);
    _exit(0);
}
