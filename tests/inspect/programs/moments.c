/* Fills `backlog`, and then ends in the way that its argument names. */
#include <assert.h>
#include <elf.h>
#include <errno.h>
#include <heapprof.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct job {
    struct job *next;
    char data[9992];
} job;

job *backlog;
void *volatile kept;
volatile size_t huge = (size_t)1 << 50;

static __attribute__((noinline)) size_t fill(size_t count)
{
    size_t done = 0;
    for (job *added; done < count && (added = malloc(sizeof *added)) != NULL; done++) {
        memset(added, 1, sizeof *added);
        added->next = backlog;
        backlog = added;
    }
    return done;
}

static void drain(void)
{
    job *rest = backlog;
    backlog = NULL;
    for (job *next; rest != NULL; rest = next) {
        next = rest->next;
        free(rest);
    }
}

static void fault(void)
{
    *(volatile char *)(huge >> 40) = 1;
}

static void *churn(void *unused)
{
    for (;;)
        free(kept = malloc(100));
    return unused;
}

static void *kill_and_exit(void *unused)
{
    kill(getpid(), SIGTERM);
    puts("went on");
    exit(3);
    return unused;
}

static void start(void *(*function)(void *))
{
    assert(pthread_create(&(pthread_t){0}, NULL, function, NULL) == 0);
}

static void raise_again(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void raise_after_reset(int number)
{
    raise(number);
}

static void print_actions(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction old = {0};
        int result = sigaction(number, NULL, &old);
        printf("%d: %d %d %x %d %d\n", number, result, old.sa_handler == SIG_DFL, old.sa_flags,
               old.sa_restorer != NULL, sigismember(&old.sa_mask, SIGUSR2));
    }
}

static void look_for_handlers(void)
{
    print_actions();
    assert(signal(SIGTERM, raise_again) == SIG_DFL && signal(SIGTERM, SIG_DFL) == raise_again);
    assert(sysv_signal(SIGHUP, SIG_DFL) == SIG_DFL && ssignal(SIGHUP, SIG_IGN) == SIG_DFL);
    struct sigaction both = {.sa_handler = SIG_DFL, .sa_flags = SA_NODEFER};
    sigaddset(&both.sa_mask, SIGUSR2);
    assert(sigaction(SIGINT, &both, NULL) == 0);
    print_actions();
    assert(system("true") == 0 && signal(SIGQUIT, SIG_DFL) == SIG_DFL);
}

/* Takes the place of a core file: the signal that ends a child comes with the same details and
 * registers as the fault did. */
static void compare_deliveries(void)
{
    struct {
        siginfo_t details;
        struct user_regs_struct registers;
    } first = {0}, last = {0};
    int status, count = 0;
    pid_t child = fork();
    if (child == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
        fault();
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        struct iovec area = {&last.registers, sizeof last.registers};
        ptrace(PTRACE_GETSIGINFO, child, 0, &last.details);
        ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &area);
        if (count++ == 0)
            first = last;
        ptrace(PTRACE_CONT, child, 0, (long)WSTOPSIG(status));
    }
    assert(count == 2 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    assert(last.details.si_code == first.details.si_code);
    assert(last.details.si_addr == (void *)(huge >> 40));
    assert(memcmp(&first.registers, &last.registers, sizeof last.registers) == 0);
}

static __attribute__((noinline)) void fail(void)
{
    for (size_t i = 0; i < 3; i++)
        assert((kept = malloc(huge + i)) == NULL && errno == ENOMEM); /* line: malloc */
    assert((kept = calloc(huge, huge + 1)) == NULL);                  /* line: calloc */
    assert((kept = realloc(backlog, 2 * huge)) == NULL);              /* line: realloc */
    assert((kept = aligned_alloc(64, 4 * huge)) == NULL);             /* line: aligned */
    kept = realloc(kept = malloc(1), huge >> 60);                     /* frees, and is no failure */
}

int main(int count, char **arguments)
{
    const char *way = arguments[count - 1];
    sigset_t signals;
    sigemptyset(&signals);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    fill(50);
    if (strcmp(way, "fault") == 0) {
        start(churn);
        fault();
    } else if (strcmp(way, "abort") == 0) {
        abort();
    } else if (strcmp(way, "handler") == 0) {
        signal(SIGSEGV, raise_again);
        fault();
    } else if (strcmp(way, "reset") == 0) {
        sysv_signal(SIGTERM, raise_after_reset);
        raise(SIGTERM);
    } else if (strcmp(way, "suspend") == 0) {
        sigaddset(&signals, SIGRTMIN);
        sigprocmask(SIG_BLOCK, &signals, &signals);
        raise(SIGRTMIN);
        sigsuspend(&signals);
    } else if (strcmp(way, "kill") == 0) {
        start(kill_and_exit);
        pause();
    } else if (strcmp(way, "look") == 0) {
        look_for_handlers();
    } else if (strcmp(way, "deliveries") == 0) {
        compare_deliveries();
    } else if (strcmp(way, "fail") == 0) {
        fail();
    } else if (strcmp(way, "exhaust") == 0) {
        setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20});
        printf("%zu\n", 50 + fill(SIZE_MAX));
        fflush(stdout);
        abort();
    } else if (strcmp(way, "brim") == 0) {
        setrlimit(RLIMIT_AS, &(struct rlimit){64 << 20, 64 << 20});
        while (mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
            continue;
        kept = malloc(1 << 20);
    } else if (strcmp(way, "crumbs") == 0) {
        for (void **added; (added = malloc(100)) != NULL; kept = added)
            *added = kept;
    } else if (strcmp(way, "wait") == 0) {
        heapprof_flush();
        puts("flushed");
        fflush(stdout);
        return getchar() != EOF;
    } else {
        fill(strtoul(way, NULL, 10));
        drain();
    }
    return 0;
}
