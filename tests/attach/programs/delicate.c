/* Has state that a borrowed thread could lose, as its argument says, and then says ".". It ends
 * with 0 if the state is intact once a letter has come. */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>
#if defined(__x86_64__) && __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

enum { UNSUPPORTED = 77, FIBER_BYTES = 4096, KEPT_BYTES = 32768 };

static void wait_for_letter(void)
{
    char letter;
    if (write(1, ".", 1) != 1 || read(0, &letter, 1) < 0)
        _exit(1);
}

static bool keeps_dlerror(bool is_fetched)
{
    dlopen("./missing.so", RTLD_NOW);
    const char *text = is_fetched ? dlerror() : NULL;
    wait_for_letter();
    text = is_fetched ? text : dlerror();
    return text != NULL && strncmp(text, "./missing.so", strlen("./missing.so")) == 0 &&
           dlerror() == NULL;
}

static bool keeps_small_things(void)
{
    static char handler_stack[65536];
    stack_t alternate = {.ss_sp = handler_stack, .ss_size = sizeof handler_stack};
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    raise(SIGUSR1);
    sigaltstack(&alternate, NULL);
    fesetround(FE_UPWARD);
    errno = EDOM;
    wait_for_letter();
    bool kept = errno == EDOM && fegetround() == FE_UPWARD && dlerror() == NULL;
    sigaltstack(NULL, &alternate);
    sigpending(&mask);
    return kept && alternate.ss_sp == handler_stack && sigismember(&mask, SIGUSR1);
}

/* The fiber's stack is a local array, with live data just below it. */
static void *wait_on_fiber(void *unused)
{
    struct {
        volatile char kept[KEPT_BYTES];
        _Alignas(16) char stack[FIBER_BYTES];
    } local;
    static ucontext_t fiber, caller;
    for (size_t i = 0; i < KEPT_BYTES; i++)
        local.kept[i] = 'k';
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = local.stack, .ss_size = FIBER_BYTES};
    fiber.uc_link = &caller;
    makecontext(&fiber, wait_for_letter, 0);
    swapcontext(&caller, &fiber);
    for (size_t i = 0; i < KEPT_BYTES; i++)
        if (local.kept[i] != 'k')
            _exit(1);
    _exit(0);
    return unused;
}

/* No end of its stack is unused. */
static __attribute__((noinline)) void use_much_stack(void)
{
    volatile char bytes[1 << 20];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = 1;
}

#ifdef RSEQ_SIG
/* Spins inside a sequence, where the pointer to that is 0 only if the thread was not aborted. */
static void *stay_in_sequence(void *unused)
{
    struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
    __asm__ volatile(".pushsection .data; .balign 32\n"
                     "0: .quad 0, 2f, 3f - 2f, 1f\n"
                     ".popsection\n"
                     "jmp 1f; .long %c1\n"
                     "1: lea 0b(%%rip), %%rax; mov %%rax, %0\n"
                     "2: pause; cmpq $0, %0; jne 2b\n"
                     "3:"
                     : "+m"(area->rseq_cs)
                     : "i"(RSEQ_SIG)
                     : "rax", "cc");
    _exit(1);
    return unused;
}

static void end_well(int number)
{
    (void)number;
    _exit(0);
}

/* Both threads spin, so one of them is borrowed. SIGUSR1 ends them. */
static int run_sequences(void)
{
    pthread_t thread;
    signal(SIGUSR1, end_well);
    if (__rseq_size == 0 || pthread_create(&thread, NULL, stay_in_sequence, NULL) != 0)
        return UNSUPPORTED;
    return write(1, ".", 1) != 1 || stay_in_sequence(NULL) != NULL;
}
#else
static int run_sequences(void)
{
    return UNSUPPORTED;
}
#endif

static void wait_in_handler(int number)
{
    wait_for_letter();
    _exit(number == 0);
}

int main(int count, char **arguments)
{
    enum { SET_DISPATCH = 59, SET_MDWE = 65 };
    static char allows_calls;
    const char *state = count > 1 ? arguments[1] : "";
    pthread_t thread;
    if (strstr(state, "dlerror") != NULL)
        return !keeps_dlerror(strcmp(state, "fetched-dlerror") == 0);
    if (strcmp(state, "rseq") == 0)
        return run_sequences();
    if (strcmp(state, "fiber") == 0)
        wait_on_fiber(NULL);
    if (strcmp(state, "fiber-in-thread") == 0 &&
        pthread_create(&thread, NULL, wait_on_fiber, NULL) == 0)
        pthread_exit(NULL);
    if (strcmp(state, "used-stack") == 0)
        use_much_stack();
    if (strcmp(state, "handler") == 0 && signal(SIGUSR1, wait_in_handler) != SIG_ERR)
        raise(SIGUSR1);
    if ((strcmp(state, "dispatch") == 0 && prctl(SET_DISPATCH, 1, 0, 0, &allows_calls) != 0) ||
        (strcmp(state, "no-new-code") == 0 && prctl(SET_MDWE, 1, 0, 0, 0) != 0))
        return UNSUPPORTED;
    return !keeps_small_things();
}
