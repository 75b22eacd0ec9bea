/* heapprof [options] [--] PROGRAM [ARGUMENT...]
 *
 * The launcher starts the run itself, while its child waits to exec. So it knows the profile's
 * name, and can tell the recorder how the program ended. */

#include "analyzer/text/text.h"
#include "common/base/signal_set.h"
#include "common/wire/spawn.h"
#include "common/wire/system.h"
#include "launcher/attach/snapshot.h"
#include "launcher/attaching.h"
#include "launcher/control.h"
#include "launcher/signals.h"
#include "launcher/target.h"
#include "launcher/verdict.h"

enum {
    EXIT_BROKEN_BUDGET = 1,
    EXIT_USAGE = 2,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

enum { HELPER_POLL_NS = 10000000, MOST_HELPER_POLLS = 1000 }; /* 10 s in all */

static pid_t child_pid;

static int complain(const char *text, const char *rest, int status)
{
    text_write_line(stderr, "heapprof: %s%s", text, rest);
    return status;
}

static int exec_program(const char *path, char **command)
{
    execvp(path, command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    text_write_line(stderr, "heapprof: cannot run %s: %s", command[0], strerror(errno));
    return status;
}

/* Waits for HEAPPROF_RUN to come down the pipe. If none does, the run has failed to start. */
static int be_child(int gate, const char *path, char **command)
{
    static char variable[128];
    if (read(gate, variable, sizeof variable - 1) <= 0)
        return EXIT_USAGE;
    putenv(variable);
    return exec_program(path, command);
}

/* Whoever reads from the program must see the end of the file when the program closes it. Only
 * stderr and the gate stay; returns the gate's new number. */
static int let_go_of_descriptors(int gate)
{
    enum { KEPT = STDERR_FILENO + 1 };
    dup2(gate, KEPT);
    spawn_close_from(KEPT + 1);
    /* A closed stderr is filled too, or a later pipe would take its number, and our messages. */
    int nothing;
    while ((nothing = open("/dev/null", O_RDWR)) >= 0 && nothing < KEPT)
        continue;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    return KEPT;
}

/* With a standard stream closed, a plain pipe would take its number, and our messages with it. */
static bool open_gate(int gate[2])
{
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    for (int i = 0; i < 2; i++)
        gate[i] = fcntl(ends[i], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(ends[0]);
    close(ends[1]);
    return gate[0] >= 0 && gate[1] >= 0;
}

/* As pid 1 of a container, the launcher also collects the orphans. */
static int wait_for_program(void)
{
    int status = 0;
    for (pid_t ended = 0; ended != child_pid && (ended >= 0 || errno == EINTR);)
        ended = wait(&status);
    signals_stop_forwarding();
    return status;
}

/* Returns once the profile is finished, or is flushed if a daemon stays behind. Returns false if
 * the recorder has stalled. */
static bool report_end(wire_control *control, int status)
{
    control->first_status = status;
    atomic_store_explicit(&control->launcher_step, LAUNCHER_WAITING, memory_order_release);
    control_ring_doorbell(control);
    while (atomic_load_explicit(&control->launcher_step, memory_order_acquire) ==
               LAUNCHER_WAITING &&
           control_is_served(control))
        control_wait(control, &control->launcher_step, LAUNCHER_WAITING);
    const char *reason = control_failure(control);
    if (reason != NULL &&
        atomic_load_explicit(&control->launcher_step, memory_order_seq_cst) == LAUNCHER_WAITING &&
        !atomic_exchange_explicit(&control->failure_said, true, memory_order_seq_cst))
        complain(reason, "", 0);
    return !control_has_stalled(control);
}

/* Gives helpers that outlive the program, such as a tee, some seconds to end, since no budget holds
 * until they have. The run's control segment vanishes once the recorder has finished the profile.
 * The launcher must have detached from the segment, or would itself keep the run open. */
static void wait_for_helpers(const run_address *run)
{
    const struct timespec poll = {.tv_nsec = HELPER_POLL_NS};
    sigset_t interruptions = SIGNAL_SET(SIGINT, SIGTERM, SIGHUP, SIGQUIT);
    sigprocmask(SIG_BLOCK, &interruptions, NULL);
    struct shmid_ds status;
    for (int polls = 0; polls < MOST_HELPER_POLLS; polls++)
        if (shmctl((int)run->segment, IPC_STAT, &status) != 0 ||
            sigtimedwait(&interruptions, NULL, &poll) > 0)
            break;
    sigprocmask(SIG_UNBLOCK, &interruptions, NULL);
}

/* Returns whether the run goes on. */
static bool summarize(const char *path, bool quiet)
{
    error failure;
    SCOPED_BY(profile_free) profile loaded;
    profile_init(&loaded);
    store *file = store_open(path, &failure);
    bool readable = file != NULL && store_load(file, &loaded, &failure);
    if (!readable)
        complain(failure.text, "", 0);
    else if (!quiet)
        render_summary(stderr, &loaded, path);
    else if (loaded.blind_spots.count > 0)
        complain(loaded.blind_spots.items[0].reason, "", 0);
    store_close(file);
    return readable && loaded.run.state == STATE_RUNNING;
}

static int end_like(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t none = SIGNAL_SET(0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

/* Starts the run, and lets the child through the gate if that worked. */
static wire_control *start_run(const char *library_path, const launcher_options *options, int gate,
                               run_address *address)
{
    char reason[1024], variable[128];
    line failure = LINE_IN(reason), setting = LINE_IN(variable);
    run_plan plan = {.library_path = library_path,
                     .program = options->command[0],
                     .environment = environ,
                     .first_pid = child_pid,
                     .launcher_pid = getpid(),
                     .keep_file = !options->no_file};
    wire_control *control = spawn_run(&plan, address, &failure);
    run_address_write(address, &setting);
    if (control == NULL)
        complain(reason, "; the program runs unprofiled", 0);
    else if (control->message[0] != '\0')
        complain(control->message, "", 0);
    if (write(gate, variable, setting.length) < 0)
        complain("the program ended before it could be started", "", 0);
    close(gate);
    return control;
}

static int launch(char **arguments, const launcher_options *options, const char *path)
{
    error failure;
    shim_library library;
    int gate[2];
    if (!library_preload(&library, &failure))
        return complain(failure.text, "", EXIT_USAGE);
    if (!open_gate(gate) || (child_pid = fork()) < 0)
        return complain("cannot start a process: ", strerror(errno), EXIT_CANNOT_RUN);
    close(gate[child_pid == 0]);
    if (child_pid == 0)
        _exit(be_child(gate[0], path, options->command));

    gate[1] = let_go_of_descriptors(gate[1]);
    signals_forward_to(child_pid, arguments, options->command, gate[1]);
    run_address address;
    wire_control *control = start_run(library.path, options, gate[1], &address);
    int status = wait_for_program();
    bool running = false;
    char profile_path[sizeof control->path] = "";
    /* After a stall the profile is left unread, since its disk could hold the launcher up too. */
    bool is_recorded = control != NULL && report_end(control, status);
    if (is_recorded) {
        snprintf(profile_path, sizeof profile_path, "%.*s", (int)sizeof profile_path - 1,
                 control->path);
        bool is_blind = atomic_load_explicit(&control->has_blind_spots, memory_order_relaxed);
        bool goes_on = control_is_served(control);
        shmdt(control);
        if (goes_on && options->budgets.count > 0 && !WIFSIGNALED(status))
            wait_for_helpers(&address);
        if (!options->no_file && (!options->quiet || is_blind || library.alias[0] != '\0'))
            running = summarize(profile_path, options->quiet);
    }
    if (!running)
        library_remove_alias(&library);
    bool held = verdict_check(options, is_recorded ? profile_path : NULL);
    return status == 0 && !held ? EXIT_BROKEN_BUDGET : end_like(status);
}

static int attach(const launcher_options *options)
{
    error failure;
    char profile_path[PATH_MAX];
    if (!attach_and_record(options, profile_path, &failure))
        return complain(failure.text, "", EXIT_USAGE);
    summarize(profile_path, options->quiet);
    return verdict_check(options, profile_path) ? 0 : EXIT_BROKEN_BUDGET;
}

static int inspect(const launcher_options *options)
{
    error cause, failure;
    char library[PATH_MAX], profile_path[PATH_MAX];
    if (library_find(library, &cause) &&
        snapshot_take(options->snapshot_pid, options->core, library, profile_path, &cause))
        return summarize(profile_path, options->quiet);
    if (options->core != NULL)
        error_set(&failure, "cannot inspect %.400s: %.500s", options->core, cause.text);
    else
        error_set(&failure, "cannot inspect process %d: %.900s", options->snapshot_pid, cause.text);
    return complain(failure.text, "", EXIT_USAGE);
}

int main(int count, char **arguments)
{
    error failure;
    static launcher_options options;
    if (!launcher_options_apply(count, arguments, &options, &failure))
        return complain(failure.text, "", EXIT_USAGE);
    if (options.help)
        launcher_write_help(stdout);
    else if (options.version)
        puts("heapprof " HEAPPROF_VERSION);
    if (options.help || options.version)
        return 0;
    if (options.control != NULL)
        return control_steer(options.control, options.command, &failure)
                   ? 0
                   : complain(failure.text, "", EXIT_USAGE);
    if (options.pid != 0)
        return attach(&options);
    if (options.snapshot_pid != 0 || options.core != NULL)
        return inspect(&options);

    char path[PATH_MAX];
    if (!target_find(options.command[0], path, &failure))
        return complain(failure.text, "", errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    bool profiled = target_can_be_profiled(options.command[0], path, &failure);
    if (!profiled && options.budgets.count > 0)
        return complain(failure.text, "; no budget could hold", EXIT_BROKEN_BUDGET);
    if (!profiled)
        complain(failure.text, "; it runs unprofiled", 0);
    return profiled ? launch(arguments, &options, path) : exec_program(path, options.command);
}
