#include "launcher/attach/snapshot.h"

#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>

#include "common/trace/borrow.h"
#include "common/wire/outside.h"
#include "common/wire/spawn.h"
#include "launcher/attach/host.h"
#include "launcher/attach/safe_point.h"
#include "launcher/attach/seccomp.h"

enum { STOP_PATIENCE_NS = 1000000000, STOP_TRIES = 5, POLL_MS = 5, UNSHARE_FILES = 2 };

typedef struct {
    outside_job *job;
    int socket;
    tracer process;
    process_survey survey;
    filter_check filters;
    bool may_borrow, is_holding;
    safe_point point;
    borrowed_thread lent, copy;
    error failure;
} holder;

#define CALL(thread, name, ...)                                                                    \
    borrow_syscall(thread, (cpu_syscall){SYS_##name, .arguments = {__VA_ARGS__}})

static void release(holder *self)
{
    tracer_release(&self->process, NULL);
    self->job->pause_ns += self->is_holding ? system_now_ns() - self->job->window.stopped_ns : 0;
    self->is_holding = false;
}

static bool stop(holder *self)
{
    try_result result = TRY_LATER;
    for (int tries = 0; result == TRY_LATER && tries < STOP_TRIES; tries++) {
        release(self);
        self->is_holding = true;
        self->job->window.stopped_ns = system_now_ns();
        result = tracer_stop_all(&self->process, &self->failure);
        self->may_borrow &= seccomp_check_stopped(&self->filters, &self->process, &(error){""});
    }
    return result == TRY_DONE;
}

/* Whatever the result, call give_back afterwards. */
static bool borrow(holder *self)
{
    tracer *process = &self->process;
    ARRAY_RESERVE(process->threads, process->threads.count + 1); /* for the copy */
    survey_read_mappings(&self->survey);
    bool may_borrow = self->may_borrow && !process->job_stopped;
    self->point = may_borrow ? safe_point_find(process, &self->survey, false) : (safe_point){0};
    if (self->point.thread != NULL && cpu_has_shadow_stack(self->point.thread->tid))
        self->point.thread = NULL;
    return self->point.thread != NULL && borrow_begin(&self->lent, process, self->point.thread,
                                                      self->point.room + STACK_ROOM_BYTES, 0);
}

static void give_back(holder *self)
{
    if (self->point.thread == NULL)
        return;
    borrow_end(&self->lent);
    safe_point_clear_room(&self->process, self->point);
}

/* After unshare, a thread's next child is pid 1 of a namespace, which ends when that child does. */
static bool shares_pids_with_children(pid_t tid)
{
    struct stat own, next;
    return stat(proc_path(tid, "ns/pid").text, &own) == 0 &&
           stat(proc_path(tid, "ns/pid_for_children").text, &next) == 0 &&
           own.st_ino == next.st_ino;
}

/* Returns the copy's pid as the program knows it, or 0. */
static long make_copy(holder *self)
{
    tracer *process = &self->process;
    borrowed_thread *copy = &self->copy;
    /* The copy returns from clone into a signal frame of its own, which leads to exit. */
    *copy = self->lent;
    copy->scratch = self->lent.frame - sizeof COPY_NAME;
    copy->saved.signal_mask = UINT64_MAX;
    cpu_begin_syscall(&copy->saved.registers, 0, &(cpu_syscall){.number = SYS_exit},
                      process->stubs);
    cpu_registers start = copy->saved.registers;
    if (!shares_pids_with_children(copy->thread->tid) || !borrow_write_frame(copy) ||
        !tracer_write(process, copy->scratch, COPY_NAME, sizeof COPY_NAME))
        return 0;
    cpu_begin_syscall(&start, copy->frame, &(cpu_syscall){0}, process->stubs);
    process->awaits_child = true;
    long own_pid = CALL(&self->lent, clone, CLONE_PTRACE | CLONE_FILES, cpu_sp(&start));
    while (own_pid > 0 && process->awaits_child && tracer_collect(process) && process->awaits_child)
        tracer_await_report(POLL_MS * 1000000);
    bool has_reported = !process->awaits_child;
    process->awaits_child = false;
    if (!has_reported)
        return 0;
    /* It must not keep the program's files open, with their locks. */
    copy->thread = &process->threads.items[process->threads.count - 1];
    CALL(copy, close_range, 0, UINT32_MAX, UNSHARE_FILES);
    CALL(copy, prctl, PR_SET_NAME, copy->scratch);
    const address_range *dropped = (const address_range *)self->job->window.data;
    for (uint64_t i = 0; i < self->job->window.length; i++)
        CALL(copy, mmap, dropped[i].start, dropped[i].size, PROT_READ,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, UINT64_MAX);
    self->job->copy_pid = process->threads.items[--process->threads.count].tid;
    return own_pid;
}

static void tend(holder *self)
{
    if (!self->is_holding)
        tracer_tend(&self->process, &(uint64_t){0});
}

static void collect_copy(holder *self, long own_pid)
{
    /* Unlike a signal, this can reach no other process that has been given the pid since. */
    ptrace(PTRACE_KILL, self->job->copy_pid, 0, 0);
    for (siginfo_t report; waitid(P_PID, (id_t)self->job->copy_pid, &report,
                                  WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
         tend(self))
        tracer_await_report(POLL_MS * 1000000);
    bool is_collected = false;
    for (int tries = 0; !is_collected && tries < STOP_TRIES && stop(self); tries++) {
        is_collected =
            borrow(self) && CALL(&self->lent, wait4, (uint64_t)own_pid, 0, __WALL | WNOHANG) != 0;
        give_back(self);
    }
}

/* The process is not kept waiting for a recorder that has been stopped, as by Ctrl-Z. */
static bool await_step(holder *self, pid_t recorder)
{
    for (; poll(&(struct pollfd){self->socket, POLLIN, 0}, 1, POLL_MS) == 0; tend(self))
        if (self->is_holding && proc_stat(recorder, STAT_STATE) == 'T')
            return error_set(&self->failure, "heapprof was stopped, and had to let it go on");
    return read(self->socket, &(char){0}, 1) > 0;
}

static bool prepare(holder *self)
{
    tracer *process = &self->process;
    process->memory = open(proc_path(proc_live_thread(process->pid), "mem").text, O_RDWR);
    survey_read(&self->survey, process, &(error){""});
    self->survey.may_use_rseq = true;
    process->stubs = self->survey.stubs;
    bool knows_filters = seccomp_check_running(&self->filters, process->pid, true, &self->failure);
    self->may_borrow =
        knows_filters && process->stubs != 0 && host_check_state(process->pid, &(error){""});
    /* A filter may forbid restart_syscall, which not every kernel lets a tracer avoid. */
    return (knows_filters || cpu_kernel_restarts_on_request) &&
           (cpu_kernel_is_fit() || error_set(&self->failure, "that takes Linux 5.3 on " ARCH_NAME));
}

/* Takes the steps of outside.h, and lets go once the socket closes. */
static _Noreturn void be_tracer(outside_job *job, int socket, pid_t recorder)
{
    static holder self;
    self = (holder){job, dup2(socket, 0),
                    .process = {.pid = job->pid, .stays = true, .patience_ns = STOP_PATIENCE_NS}};
    system_block_signals();
    spawn_close_from(1);
    setsid();
    prctl(PR_SET_NAME, "heapprof-tracer");
    long own_pid = 0;
    bool is_going = prepare(&self) && await_step(&self, recorder) && stop(&self);
    tracer_describe(&self.process, false, &job->window);
    is_going = is_going && write(self.socket, "", 1) > 0 && await_step(&self, recorder);
    if (is_going && job->window.argument) {
        own_pid = borrow(&self) ? make_copy(&self) : 0;
        give_back(&self);
    }
    if (own_pid > 0)
        release(&self);
    is_going = is_going && write(self.socket, "", 1) > 0 && await_step(&self, recorder);
    release(&self);
    if (own_pid > 0)
        collect_copy(&self, own_pid);
    release(&self);
    uint64_t timeout_ns = POLL_MS * 1000000, leave_ns = system_now_ns() + STOP_PATIENCE_NS / 2;
    while ((job->tracer_stays = tracer_tend(&self.process, &timeout_ns)) &&
           system_now_ns() < leave_ns)
        tracer_await_report(timeout_ns);
    timeout_ns = STOP_PATIENCE_NS;
    if ((!is_going || write(self.socket, "", 1) < 0) && job->failure[0] == '\0')
        memcpy(job->failure, self.failure.text, sizeof job->failure);
    close(self.socket);
    while (tracer_tend(&self.process, &timeout_ns))
        tracer_await_report(timeout_ns);
    _exit(0);
}

bool snapshot_take(pid_t pid, const char *core_path, const char *library, char *profile_path,
                   error *failure)
{
    host_process host = {0};
    if (core_path == NULL && !host_find(pid, &host, failure))
        return false;
    outside_job *job = NULL;
    int ends[2], id = system_share(NULL, sizeof *job, geteuid(), (void **)&job);
    if (job == NULL || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return error_set(failure, "cannot get System V shared memory or a socket: %s",
                         strerror(job == NULL ? -id : errno));
    job->pid = host.pid;
    job->socket = ends[0];
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    signal(SIGCHLD, SIG_DFL);
    SCOPED char *path =
        text_format("%.*sheapprof-recorder", (int)(text_base_name(library) - library), library);
    SCOPED char *segment = text_format("%d", id);
    char *arguments[] = {path, OUTSIDE_OPTION, segment, (char *)core_path, NULL};
    pid_t recorder, tracer_pid = -1;
    spawn_lift_limits();
    if ((errno = posix_spawn(&recorder, path, NULL, NULL, arguments, environ)) != 0)
        return error_set(failure, "cannot run %.800s: %s", path, strerror(errno));
    if (core_path == NULL && (tracer_pid = fork()) == 0)
        be_tracer(job, ends[1], recorder);
    close(ends[0]);
    close(ends[1]);
    waitpid(recorder, NULL, 0);
    if (job->profile_path[0] == '\0')
        return error_set(failure, "%s",
                         job->failure[0] != '\0'
                             ? job->failure
                             : "the recorder was killed, perhaps for want of memory");
    if (tracer_pid > 0 && !job->tracer_stays)
        waitpid(tracer_pid, NULL, 0);
    memcpy(profile_path, job->profile_path, PATH_MAX);
    return true;
}
