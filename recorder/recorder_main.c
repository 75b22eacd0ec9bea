/* heapprof-recorder SEGMENT: started by the shim or the launcher, never by hand. */
#include <malloc.h>

#include "common/base/signal_set.h"
#include "common/wire/filter.h"
#include "recorder/output/claim.h"
#include "recorder/output/pulse.h"
#include "recorder/settings.h"
#include "recorder/snapshot.h"
#include "recorder/stop/orders.h"
#include "recorder/stop/tracing.h"

static wire_control *attach(const char *argument, int *id)
{
    char *end;
    *id = (int)strtol(argument, &end, 10);
    wire_control *control =
        end != argument && *end == '\0' ? system_attach(*id, sizeof *control) : NULL;
    return control != NULL && control->version == WIRE_VERSION ? control : NULL;
}

/* Lets the shim notice if the recorder dies, by putting `lifeline` on this thread's robust list.
 * The kernel marks every futex on a thread's robust list when the thread dies, however it dies. */
static void hold_lifeline(wire_control *control)
{
    static struct robust_list_head head;
    static struct robust_list entry = {&head.list};
    head.list.next = &entry;
    head.futex_offset = (long)((uintptr_t)&control->lifeline - (uintptr_t)&entry);
    atomic_store_explicit(&control->lifeline, (uint32_t)SYSCALL(gettid), memory_order_relaxed);
    syscall(SYS_set_robust_list, &head, sizeof head);
}

/* A service manager signals the whole service, with whatever signal the program understands. The
 * recorder ends when the run's processes have. */
static void ignore_signals(void)
{
    sigset_t kept = SIGNAL_SET(SIGCHLD, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS);
    for (int number = 1; number <= SIGRTMAX; number++)
        if (sigismember(&kept, number) != 1)
            signal(number, SIG_IGN);
    /* The end of a tracer is polled for, and should interrupt nothing. */
    sigset_t blocked = SIGNAL_SET(SIGCHLD);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

/* A hard limit on the program's address space binds the recorder too. To fit, the recorder
 * then keeps to one malloc arena and uses smaller chunks. Returns the size to choose chunks by. */
static uint64_t fit_address_space(uint64_t max_size_bytes)
{
    enum { LIMIT_PER_CHUNK = 256 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return max_size_bytes;
    mallopt(M_ARENA_MAX, 1);
    return number_min(max_size_bytes, limit.rlim_cur / LIMIT_PER_CHUNK);
}

/* Each commit allocates and frees megabytes, which malloc would otherwise unmap and fault in again.
 */
static void keep_freed_memory(void)
{
    mallopt(M_TOP_PAD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

static void set_state(wire_control *control, wire_run_state state, const char *text)
{
    snprintf(control->message, sizeof control->message, "%s", text);
    control_set_state(control, state);
}

static writer *open_output(wire_control *control, claimed_file *output, bool is_brief,
                           error *failure)
{
    int cause = pulse_start(control);
    if (cause != 0)
        error_set(failure, "the recorder cannot start a thread: %s", strerror(cause));
    if (cause != 0 || !settings_read(control, failure))
        return NULL;
    /* A run with no file is there for budgets in code, and any of those may limit leaks. */
    bool may_inspect = !control->keep_file && getenv("HEAPPROF_INSPECT") == NULL;
    const char *fatal =
        control->inspect || may_inspect ? filter_find_fatal(CALLS_TO_INSPECT) : NULL;
    control->inspect |= may_inspect && fatal == NULL;
    if (control->inspect && fatal != NULL) {
        error_set(failure,
                  "a seccomp filter would kill the program for %s, which an inspection needs",
                  fatal);
        return NULL;
    }
    control->recorder_uid = geteuid();
    if (control->keep_file &&
        !claim_output(settings_output(), control->program, control->first_pid, output, failure))
        return NULL;
    snprintf(control->path, sizeof control->path, "%s", output->path);
    store *file = store_create(control->keep_file ? output->full_path : NULL,
                               control->max_size_bytes, failure);
    if (file == NULL && control->keep_file)
        unlink(output->full_path);
    if (file == NULL)
        return NULL;
    writer *created = writer_create(file, output->descriptor,
                                    fit_address_space(control->max_size_bytes), failure);
    /* A folder that the recorder of a long run stayed in could not be unmounted. */
    if (created == NULL || is_brief || chdir("/") == 0)
        return created;
    writer_destroy(created);
    return NULL;
}

/* See common/wire/outside.h. */
static bool inspect_outside(outside_job *job, const char *core_path)
{
    static wire_control control = {.keep_file = true};
    static claimed_file output = {.descriptor = -1};
    SCOPED_BY(source_free) memory_source source = {job, .file = -1};
    error failure;
    bool is_done = core_path != NULL ? source_open_core(&source, core_path, &failure)
                                     : source_open_process(&source, &failure);
    control.first_pid = source.pid;
    control.start_ticks = system_now_ns();
    snprintf(control.program, sizeof control.program, "%s", source.name);
    writer *file = is_done ? open_output(&control, &output, true, &failure) : NULL;
    if (file != NULL) {
        control.sample_bytes = control.copies = control.mappings = false;
        recorder *self = recorder_create(&control, -1, file);
        is_done = snapshot_record(self, &source, &failure);
        recorder_destroy(self);
    }
    if (file != NULL && is_done)
        return memcpy(job->profile_path, output.path, sizeof job->profile_path);
    if (file != NULL)
        unlink(output.full_path);
    if (job->failure[0] == '\0')
        memcpy(job->failure, failure.text, sizeof job->failure);
    return false;
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], ORDERS_OPTION) == 0)
        tracing_run((int)strtol(arguments[2], NULL, 10));
    umask(077);
    elf_file_survive_truncation();
    outside_job *job = count >= 3 && strcmp(arguments[1], OUTSIDE_OPTION) == 0
                           ? system_attach((int)strtol(arguments[2], NULL, 10), sizeof *job)
                           : NULL;
    if (job != NULL)
        return !inspect_outside(job, arguments[3]);
    int id;
    wire_control *control = count == 2 ? attach(arguments[1], &id) : NULL;
    if (control == NULL) {
        fputs("heapprof-recorder " HEAPPROF_VERSION
              ": libheapprof.so starts this program; try heapprof --help\n",
              stderr);
        return 2;
    }
    keep_freed_memory();
    ignore_signals();
    hold_lifeline(control);
    static claimed_file output = {.descriptor = -1};
    error failure = {"the recorder cannot leave its folder"};
    writer *file = open_output(control, &output, false, &failure);
    if (file == NULL) {
        set_state(control, RUN_FAILED, failure.text);
        return 1;
    }
    steering_publish(control, id, output.descriptor);
    recorder *self = recorder_create(control, id, file);
    /* The launcher prints the path itself, when the run is over. */
    bool launcher_names_file = control->launcher_pid != 0 && output.outcome == CLAIM_DEFAULT_NAME;
    set_state(control, RUN_OPEN, launcher_names_file ? "" : output.notice);
    const char *reason = serve_run(self);
    set_state(control, reason != NULL ? RUN_FAILED : RUN_CLOSED, reason != NULL ? reason : "");
    recorder_destroy(self);
    return reason != NULL;
}
