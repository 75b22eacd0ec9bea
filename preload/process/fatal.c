#include "preload/process/fatal.h"

#include "preload/inspect/inspect.h"

#define BIT(number) ((uint64_t)1 << ((number)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE))
/* Those that end no process or cannot be caught, the one of sandboxes, and glibc's two. */
#define LEFT_ALONE                                                                                 \
    (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGTSTP) | BIT(SIGTTIN) |     \
     BIT(SIGTTOU) | BIT(SIGSTOP) | BIT(SIGKILL) | BIT(SIGSYS) | BIT(32) | BIT(33))

enum { SIGNALS = 64, DELIVERY_PATIENCE_NS = 1000000000 };

static uint64_t watched;                    /* a bit for each signal */
static system_action defaults[SIGNALS + 1]; /* as the program would read them */
/* The kernel's own call would need code to return to, which debuggers know only in libc. */
static __typeof__(sigaction) *libc_sigaction;
static _Atomic uint32_t never_woken; /* only a futex to sleep on */

static void on_signal(int number, siginfo_t *details, void *context);

static void watch(int number)
{
    system_action now = system_read_action(number);
    if (now.handler != (void *)SIG_DFL)
        return;
    defaults[number] = now;
    /* A signal stack may be too small or gone, and the process would then die of SIGSEGV. */
    int stack_flag = number == SIGSEGV ? SA_ONSTACK : (int)(now.flags & SA_ONSTACK);
    struct sigaction own = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | stack_flag};
    bytes_copy(&own.sa_mask, &(uint64_t){~BIT(SIGSYS)}, sizeof now.mask);
    libc_sigaction(number, &own, NULL);
}

/* The signal is queued again with its details, and is delivered as the handler returns. So a core
 * file has the registers of the interrupted code. */
static void on_signal(int number, siginfo_t *details, void *context)
{
    ucontext_t *interrupted = context;
    long pid = SYSCALL(getpid);
    /* A handler that read the old action past the hooks may call this one as a function. */
    void *handler = system_read_action(number).handler;
    if (handler != (void *)on_signal && handler != (void *)SIG_DFL)
        return;
    if (pid == 1 && !(BIT(number) & FAULTS && details->si_code > 0)) /* it ignores all others */
        return;
    if (pid == shim.process->pid) /* and not a child of vfork */
        atomic_store_explicit(&shim.process->is_dying, true, memory_order_relaxed);
    inspect_at_signal(interrupted);
    SYSCALL(rt_sigaction, number, &(system_action){0}, NULL, sizeof defaults->mask);
    if (SYSCALL(rt_tgsigqueueinfo, pid, SYSCALL(gettid), number, details) != 0)
        SYSCALL(kill, pid, number);
    /* No handler may run first, and after sigsuspend the old mask would block this signal. */
    bytes_copy(&interrupted->uc_sigmask, &(uint64_t){~BIT(number)}, sizeof defaults->mask);
}

static void stop_after_run(UNUSED void *unused)
{
    fatal_stop();
}

void fatal_start(void)
{
    if (!shim.inspects || !following(FOLLOW_RUN) || !shim.control->keep_file || shim.came_late ||
        lookup_first_definer("sigaction") != lookup_own_object())
        return;
    libc_sigaction = lookup_find_in_libc("sigaction");
    shim.after_run = stop_after_run;
    watched = shim.process->pid == 1 ? FAULTS : ~LEFT_ALONE;
    for (int number = 1; number <= SIGNALS; number++)
        fatal_after_action(number, SIG_DFL, NULL);
}

void fatal_stop(void)
{
    for (int number = 1; number <= SIGNALS; number++)
        if (watched & BIT(number) && system_read_action(number).handler == (void *)on_signal)
            SYSCALL(rt_sigaction, number, &defaults[number], NULL, sizeof defaults->mask);
    watched = 0;
}

void fatal_after_action(int number, sighandler_t given, struct sigaction *old)
{
    if (old != NULL && old->sa_sigaction == on_signal) {
        old->sa_handler = SIG_DFL;
        old->sa_flags = (int)defaults[number].flags;
        old->sa_restorer = defaults[number].restorer;
        bytes_copy(&old->sa_mask, &defaults[number].mask, sizeof defaults->mask);
    }
    if (given == SIG_DFL && number >= 1 && number <= SIGNALS && watched & BIT(number))
        watch(number);
}

/* Unprofiled, the sender would be dead by now. Another thread may have been given the signal, and
 * will soon have this one stopped. */
void fatal_after_kill(int number)
{
    uint64_t blocked = 0;
    if (watched == 0 || system_read_action(number).handler != (void *)on_signal ||
        SYSCALL(getpid) == 1)
        return;
    SYSCALL(rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    if (!(blocked & BIT(number)))
        system_wait(&never_woken, 0, DELIVERY_PATIENCE_NS);
    fatal_yield();
}

void fatal_yield(void)
{
    if (watched == 0)
        return;
    /* A change of its mask gives this thread any signal that waits for another to be scheduled. */
    system_restore_signals(system_block_signals());
    while (atomic_load_explicit(&shim.process->is_dying, memory_order_relaxed) &&
           SYSCALL(getpid) == shim.process->pid)
        system_wait(&never_woken, 0, DELIVERY_PATIENCE_NS);
}
