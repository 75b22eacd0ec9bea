#include "launcher/attaching.h"

#include "common/base/signal_set.h"
#include "common/wire/system.h"
#include "launcher/attach/host.h"
#include "launcher/attach/inject.h"
#include "launcher/control.h"
#include "launcher/target.h"

enum { POLL_NS = 50000000, REDRAW_NS = 250000000 };

typedef struct {
    host_process host;
    char library_path[PATH_MAX];
    wire_control *control;
    run_address address;
    /* Copies, since the program can write to the control segment. */
    char *profile_path, notice[1024];
    int profile;
} attachment;

/* The recorder starts where the process can share memory with it. */
static bool start_run(attachment *self, error *failure)
{
    if (!proc_share_ipc(proc_live_thread(self->host.pid)))
        return error_set(failure,
                         "it is in another IPC namespace, which cannot be entered (%s); "
                         "attach as root, or from inside its container",
                         strerror(errno));
    line reason = LINE_IN(failure->text);
    run_plan plan = {.library_path = self->library_path,
                     .program = self->host.program,
                     .environment = environ,
                     .first_pid = self->host.pid,
                     .launcher_pid = getpid(),
                     .keep_file = true,
                     .attached = true};
    if ((self->control = spawn_run(&plan, &self->address, &reason)) == NULL)
        return false;
    snprintf(self->profile_path, PATH_MAX, "%s", self->control->path);
    snprintf(self->notice, sizeof self->notice, "%s", self->control->message);
    self->profile = open(self->profile_path, O_RDWR | O_CLOEXEC);
    /* The program's stderr is no place for the profiler's news. */
    atomic_store_explicit(&self->control->failure_said, true, memory_order_relaxed);
    struct shmid_ds status;
    if (self->host.user != geteuid() &&
        shmctl((int)self->address.segment, IPC_STAT, &status) == 0) {
        status.shm_perm.uid = self->host.user;
        shmctl((int)self->address.segment, IPC_SET, &status);
    }
    return true;
}

static void announce(const attachment *self, uint64_t duration_ns)
{
    SCOPED char *name = proc_field(proc_path(self->host.pid, "comm").text, "");
    text_write_line(stderr, "heapprof: attached to %s (%d), writing %.600s; %s%s",
                    name ?: self->host.program, self->host.pid, self->profile_path,
                    duration_ns != 0 ? "detaching after " : "Ctrl-C detaches",
                    duration_ns != 0 ? format_duration(duration_ns).text : "");
    if (self->notice[0] != '\0')
        text_write_line(stderr, "heapprof: %s", self->notice);
}

static void draw_progress(const wire_control *control, uint64_t elapsed_ns)
{
    const wire_steering *latest = &control->steering;
    fprintf(stderr, "\r%llu s: %s allocations, %s still live\033[K",
            (unsigned long long)(elapsed_ns / 1000000000),
            format_count(atomic_load_explicit(&latest->allocations, memory_order_relaxed)).text,
            format_bytes(atomic_load_explicit(&latest->live_bytes, memory_order_relaxed)).text);
}

static void wait_for_end(const attachment *self, const launcher_options *options,
                         const sigset_t *endings)
{
    uint64_t start_ns = system_now_ns(), drawn_ns = 0;
    uint64_t limit_ns = options->duration_ns != 0 ? options->duration_ns : UINT64_MAX;
    for (uint64_t elapsed_ns = 0; elapsed_ns < limit_ns && control_is_served(self->control);
         elapsed_ns = system_now_ns() - start_ns) {
        /* Progress is drawn only while the launcher is in the foreground of a terminal. */
        if (!options->quiet && elapsed_ns - drawn_ns >= REDRAW_NS &&
            tcgetpgrp(STDERR_FILENO) == getpgrp())
            draw_progress(self->control, drawn_ns = elapsed_ns);
        struct timespec pause = {0, (long)number_min(limit_ns - elapsed_ns, POLL_NS)};
        if (sigtimedwait(endings, NULL, &pause) > 0)
            break;
    }
    if (drawn_ns != 0)
        fputs("\r\033[K", stderr);
}

static bool detach(const attachment *self, error *failure)
{
    bool done = control_send(self->control, self->profile, STEER_DETACH, "", failure);
    shmdt(self->control);
    close(self->profile);
    return done;
}

static bool attach(attachment *self, pid_t pid, error *failure)
{
    if (!host_examine(pid, &self->host, failure) || !library_find(self->library_path, failure) ||
        !start_run(self, failure))
        return false;
    if (inject_shim(self->host.pid, self->library_path, &self->address, self->control->inspect,
                    failure))
        return true;
    detach(self, &(error){""});
    unlink(self->profile_path);
    return false;
}

bool attach_and_record(const launcher_options *options, char profile_path[PATH_MAX], error *failure)
{
    attachment self = {.profile_path = profile_path};
    error cause;
    sigset_t endings = SIGNAL_SET(SIGINT, SIGTERM, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    signal(SIGPIPE, SIG_IGN);
    if (!attach(&self, options->pid, &cause))
        return error_set(failure, "cannot profile process %d: %.900s", options->pid, cause.text);
    announce(&self, options->duration_ns);
    wait_for_end(&self, options, &endings);
    control_inspect_before_detach(self.control, self.profile);
    return detach(&self, &cause) ||
           error_set(failure, "%.500s; the program goes on unprofiled", cause.text);
}
