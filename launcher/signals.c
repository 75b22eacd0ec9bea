/* A signal does not say whether it was sent to one process or to a whole group or service, where it
 * has reached the program already. So the launcher keeps a witness: a child with every signal
 * blocked, whom nobody has a reason to signal alone. What the witness got too is not passed on. */
#include "launcher/signals.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/base/proc.h"
#include "common/base/signal_set.h"

/* A service manager signals its processes one after another, so the witness may be a little late.
 */
static const struct timespec no_time = {0}, grace = {.tv_nsec = 20000000};

typedef struct {
    int number;
    pid_t sender;
} question;

typedef enum { NOT_SEEN, SEEN, SEEN_LATE } testimony;

static volatile sig_atomic_t program_pid, witness_pid;
static int questions[2], answers[2]; /* pipes */

/* Takes the signal that is asked about from those that are pending. */
static bool take_signal(question asked, const struct timespec *patience)
{
    sigset_t wanted = SIGNAL_SET(asked.number);
    siginfo_t details;
    return sigtimedwait(&wanted, &details, patience) == asked.number &&
           details.si_pid == asked.sender;
}

/* Gives the witness the program's command line. A tool that signals processes by their command line
 * then reaches the witness along with the program. */
static void take_programs_name(char **arguments, char **command)
{
    prctl(PR_SET_NAME, "signal-witness");
    for (; arguments < command; arguments++)
        memset(*arguments, 0, strlen(*arguments));
}

static _Noreturn void be_witness(void)
{
    for (question asked; read(questions[0], &asked, sizeof asked) == sizeof asked;) {
        testimony answer = take_signal(asked, &no_time) ? SEEN
                           : take_signal(asked, &grace) ? SEEN_LATE
                                                        : NOT_SEEN;
        if (write(answers[1], &answer, sizeof answer) < 0)
            break;
    }
    /* The launcher ends the witness first, unless it is killed. */
    kill(program_pid, SIGKILL);
    _exit(0);
}

static bool witness_got_it_too(question asked)
{
    testimony answer = NOT_SEEN;
    if (witness_pid <= 0 || write(questions[1], &asked, sizeof asked) < 0 ||
        read(answers[0], &answer, sizeof answer) < 0)
        return false;
    /* timeout(1) signals its child and then its group, which a program mostly gets as one. */
    if (answer == SEEN_LATE && asked.number < SIGRTMIN)
        take_signal(asked, &grace);
    return answer != NOT_SEEN;
}

static bool is_descendant(pid_t pid)
{
    while (pid > 0 && pid != getpid())
        pid = (pid_t)proc_stat(pid, STAT_PARENT);
    return pid > 0;
}

static bool is_own_fault(int number, const siginfo_t *details)
{
    return details->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
                                    number == SIGFPE || number == SIGTRAP || number == SIGSYS);
}

/* What the program's own processes send is never passed on. Nor is what the kernel sends, but for
 * two signals that would have gone to the program in the launcher's place: the hangup of a
 * terminal, which goes to the leader of its session alone, and an alarm that was set before the
 * exec. */
static void forward_signal(int number, siginfo_t *details, UNUSED void *unused)
{
    if (is_own_fault(number, details)) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    int saved_errno = errno;
    pid_t program = program_pid;
    /* Asked first, since the sender may end while the witness waits. */
    bool is_from_outside = details->si_code <= 0 && !is_descendant(details->si_pid);
    bool went_to_group = witness_got_it_too((question){number, details->si_pid});
    bool is_owed = details->si_code > 0
                       ? !went_to_group && (number == SIGHUP || number == SIGALRM)
                       : is_from_outside && !(went_to_group && getpgid(program) == getpgid(0));
    if (program > 0 && is_owed) {
        if (details->si_code == SI_QUEUE)
            sigqueue(program, number, details->si_value);
        else
            kill(program, number);
    }
    errno = saved_errno;
}

static void install_handlers(void)
{
    static const int left_alone[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};
    struct sigaction action = {.sa_sigaction = forward_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &action, NULL);
    for (size_t i = 0; i < COUNT_OF(left_alone); i++)
        signal(left_alone[i], SIG_DFL);
}

void signals_forward_to(pid_t program, char **arguments, char **command, int unwanted)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    program_pid = program;
    install_handlers();
    witness_pid = pipe(questions) == 0 && pipe(answers) == 0 ? fork() : -1;
    if (witness_pid == 0) {
        take_programs_name(arguments, command);
        close(unwanted);
        close(STDERR_FILENO);
        close(questions[1]);
        be_witness();
    }
    /* The reading end of the questions stays open, so that asking never raises SIGPIPE. */
    if (witness_pid > 0)
        close(answers[1]);
    /* Also those that were blocked at the start: the program may unblock or wait for them. */
    sigprocmask(SIG_UNBLOCK, &all, NULL);
}

void signals_stop_forwarding(void)
{
    pid_t witness = witness_pid;
    program_pid = witness_pid = 0;
    /* If someone else has killed it, it may have been collected along with the program. */
    if (witness > 0 && waitpid(witness, NULL, WNOHANG) == 0) {
        kill(witness, SIGKILL);
        waitpid(witness, NULL, 0);
    }
}
