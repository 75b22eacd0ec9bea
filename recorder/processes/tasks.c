#include "recorder/processes/tasks.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "common/base/proc.h"
#include "recorder/processes/task.h"

/* A process may be killed at any time, so what it does behind the hooks' back is looked for while
 * it runs: an exec, and a child that it has collected. The second costs more for each process. */
#define EXEC_POLL_NS ((uint64_t)10000000)
#define FAULTS_POLL_NS(processes) ((uint64_t)100000000 + (uint64_t)2000000 * (processes))

/* The kernel's PF_EXITING, which a process gets before it lets go of its memory. */
enum { EXITING_FLAG = 4 };

void tasks_init(task_table *self, image_table *images, profile_draft *draft, const run_clock *clock,
                bool follows_children)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    *self = (task_table){.deaths = epoll_create1(EPOLL_CLOEXEC),
                         .pidfd_limit = descriptors.rlim_cur / 2,
                         .follows_children = follows_children,
                         .unmatched_starts = 1, /* the first program */
                         .images = images,
                         .draft = draft,
                         .clock = clock};
}

task *tasks_find(const task_table *self, int32_t pid)
{
    task *found;
    HASH_FIND(hh, self->by_pid, &pid, sizeof pid, found);
    return found;
}

task *tasks_watch(task_table *self, int32_t pid)
{
    task *found = tasks_find(self, pid);
    if (found != NULL && found->state != TASK_RETIRED)
        return found;
    if (found != NULL)
        HASH_DEL(self->by_pid, found);
    free(found);
    task *added = memory_allocate(1, sizeof *added);
    added->pid = pid;
    added->first_seen_ticks = clock_ticks(self->clock);
    added->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct epoll_event wanted = {EPOLLIN | EPOLLONESHOT, {.ptr = added}};
    if (added->pidfd >= 0 && ((uint64_t)added->pidfd >= self->pidfd_limit ||
                              epoll_ctl(self->deaths, EPOLL_CTL_ADD, added->pidfd, &wanted) != 0)) {
        close(added->pidfd);
        added->pidfd = -1;
    }
    HASH_ADD(hh, self->by_pid, pid, sizeof pid, added);
    *ARRAY_PUSH(self->watched) = added;
    return added;
}

bool tasks_read_faults(task *parent)
{
    int64_t minor = proc_stat(parent->pid, STAT_CHILDREN_MINOR_FAULTS);
    int64_t major = proc_stat(parent->pid, STAT_CHILDREN_MAJOR_FAULTS);
    if (minor == PROC_UNKNOWN || major == PROC_UNKNOWN)
        return false;
    parent->collected_faults = (uint64_t)(minor + major);
    return true;
}

void tasks_set_parent(task_table *self, uint32_t id, uint32_t parent)
{
    assert(id != 0);
    process *rows = self->draft->profile.catalog.processes.items;
    /* A parent's id must be below its child's. If the parent has since replaced itself by exec,
     * go back to the image that it had then. */
    while (parent >= id)
        parent = rows[parent].parent;
    if (rows[id].parent == 0)
        draft_change_process(self->draft, id)->parent = parent;
}

void tasks_end_image(task_table *self, image *owner, end_kind end, int32_t status)
{
    /* The program that an announced exec starts is accounted for as a child is. */
    if (end == END_EXEC && owner->execing)
        tasks_note_followed(self, owner->id);
    images_end(self->images, owner, end, status);
    task *own = tasks_find(self, owner->pid);
    if (own != NULL && own->current == owner)
        own->current = NULL;
    if (own != NULL && own->replaced == owner)
        own->replaced = NULL;
}

image *tasks_add_image(task_table *self, int32_t pid, uint32_t forked_from)
{
    image *owner = images_add(self->images, pid, forked_from);
    task *joined = tasks_watch(self, owner->pid);
    tasks_set_parent(self, owner->id, joined->last_id);
    if (joined->replaced != NULL)
        tasks_end_image(self, joined->replaced, END_EXEC, 0);
    joined->replaced = joined->current;
    joined->current = owner;
    joined->last_id = owner->id;
    if (owner->is_forked) /* it may have been found in /proc before it joined */
        joined->expected = (expectation){0};
    return owner;
}

void tasks_image_began(task_table *self, image *owner, int32_t parent_pid)
{
    const task *own = tasks_find(self, owner->pid), *parent = tasks_find(self, parent_pid);
    assert(own != NULL);
    if (own->replaced != NULL && own->replaced != owner)
        tasks_end_image(self, own->replaced, END_EXEC, 0);
    tasks_set_parent(self, owner->id, own->spawner);
    if (parent != NULL)
        tasks_set_parent(self, owner->id, parent->last_id);
}

static const char *why_absent(expectation expected)
{
    if (expected.fate == FATE_JOINS)
        return "could not join the run, and is not in the profile: it is static or setuid, or ran "
               "as another user, on musl or under a seccomp filter";
    if (expected.fate == FATE_ELSEWHERE)
        return "did not join the run, and is not in the profile: it has a run of its own, by "
               "another HEAPPROF_OUT or launcher";
    return expected.is_announced ? "did not join the run, and is not in the profile: it was "
                                   "started without LD_PRELOAD or HEAPPROF_RUN"
                                 : "did not join the run, and is not in the profile: it was "
                                   "started by a raw system call";
}

void tasks_note_absent(task_table *self, uint32_t spawner, expectation expected)
{
    const char *program = expected.program;
    if (program != NULL)
        draft_add_blind_spot(self->draft, spawner, BLIND_ABSENT_CHILD, program,
                             *program != '\0' ? "\"%s\" %s" : "a program%s %s", program,
                             why_absent(expected));
}

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
typedef struct {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_code;
} pidfd_facts;

#define GET_PIDFD_FACTS _IOWR(0xFF, 11, pidfd_facts)

enum { PIDFD_FACT_EXIT = 1 << 3 };

/* Finds the wait status of a dead process that is not our child: while it is a zombie, or later on
 * Linux 6.15 and up. `pidfd` may be -1. */
static bool find_exit_status(int32_t pid, int pidfd, int *status)
{
    /* A zombie's code is also 0 for a reader who may not know it. */
    int64_t code =
        proc_stat(pid, STAT_STATE) == 'Z' ? proc_stat(pid, STAT_EXIT_CODE) : PROC_UNKNOWN;
    if (code > 0) {
        *status = (int)code;
        return true;
    }
    pidfd_facts facts = {.mask = PIDFD_FACT_EXIT};
    if (pidfd < 0 || ioctl(pidfd, GET_PIDFD_FACTS, &facts) != 0 || !(facts.mask & PIDFD_FACT_EXIT))
        return false;
    *status = facts.exit_code;
    return true;
}

/* Ends the images of a dead process, if all their records have been handled. */
static bool end_images(task_table *self, task *dead)
{
    if ((dead->replaced != NULL && !images_is_drained(dead->replaced)) ||
        (dead->current != NULL && !images_is_drained(dead->current)))
        return false;
    if (dead->replaced != NULL)
        tasks_end_image(self, dead->replaced, END_EXEC, 0);
    if (dead->current != NULL)
        tasks_end_image(self, dead->current, dead->current->execing ? END_EXEC : END_UNKNOWN, 0);
    process *row = &self->draft->profile.catalog.processes.items[dead->last_id];
    if (row->end == END_UNKNOWN && !dead->has_status)
        dead->has_status = find_exit_status(dead->pid, dead->pidfd, &dead->status);
    if (row->end == END_UNKNOWN && dead->has_status) {
        row->end = WIFSIGNALED(dead->status) ? END_SIGNAL : END_EXIT;
        row->status =
            WIFSIGNALED(dead->status) ? WTERMSIG(dead->status) : WEXITSTATUS(dead->status);
        update_marks_change(&self->draft->sent.processes, dead->last_id);
        /* A kill leaves no time for a last word. An exit status without one may be that of another
         * program, which a raw exec had put in the process's place. */
        if (row->end == END_SIGNAL && dead->collected_faults <= dead->explained_faults)
            tasks_note_followed(self, dead->last_id);
    }
    return true;
}

static void poll_deaths(task_table *self)
{
    struct epoll_event ready[64];
    int count;
    do {
        count = epoll_wait(self->deaths, ready, COUNT_OF(ready), 0);
        for (int i = 0; i < count; i++)
            if (((task *)ready[i].data.ptr)->state == TASK_ALIVE)
                ((task *)ready[i].data.ptr)->state = TASK_DYING;
    } while (count == COUNT_OF(ready));
}

void tasks_reaped(task_table *self, int32_t pid, int status)
{
    task *dead = tasks_find(self, pid);
    if (dead != NULL) {
        dead->has_status = true;
        dead->status = status;
        dead->state = dead->state == TASK_ALIVE ? TASK_DYING : dead->state;
        end_images(self, dead);
        return;
    }
    poll_deaths(self);
    FOR_EACH_POINTER (watched, self->watched)
        if (watched->state != TASK_ALIVE)
            end_images(self, watched);
}

void tasks_notice_deaths(task_table *self)
{
    poll_deaths(self);
    FOR_EACH_POINTER (watched, self->watched)
        if (watched->state == TASK_DYING || (watched->pidfd < 0 && !proc_is_alive(watched->pid)))
            watched->state = TASK_DEAD;
}

/* Ends the current image if its process has gone on to another program. */
static void notice_exec(task_table *self, task *watched)
{
    image *current = watched->current;
    if (!images_is_gone(current) || !images_is_drained(current))
        return;
    if (!current->execing) {
        int64_t flags = proc_stat(watched->pid, STAT_FLAGS);
        if (flags == PROC_UNKNOWN || (flags & EXITING_FLAG))
            return;
        watched->spawner = current->id;
        watched->expected = (expectation){"", FATE_UNPROFILED, false};
    }
    tasks_end_image(self, current, END_EXEC, 0);
}

static bool is_due(const task_table *self, uint64_t *last_ns, uint64_t period_ns)
{
    if (self->clock->now_ns - *last_ns < period_ns)
        return false;
    *last_ns = self->clock->now_ns;
    return true;
}

void tasks_retire_dead(task_table *self)
{
    bool polls_execs = is_due(self, &self->execs_polled_ns, EXEC_POLL_NS);
    bool polls_faults = self->follows_children &&
                        is_due(self, &self->faults_polled_ns, FAULTS_POLL_NS(self->watched.count));
    for (size_t i = self->watched.count; i-- > 0;) {
        task *watched = self->watched.items[i];
        if (watched->current != NULL && watched->state == TASK_ALIVE && polls_faults)
            tasks_read_faults(watched);
        if (watched->current != NULL && (polls_execs || watched->current->execing))
            notice_exec(self, watched);
        if (watched->state != TASK_DEAD || !end_images(self, watched))
            continue;
        tasks_note_absent(self, watched->spawner, watched->expected);
        if (watched->pidfd >= 0)
            close(watched->pidfd);
        watched->pidfd = -1;
        watched->state = TASK_RETIRED;
        self->watched.items[i] = self->watched.items[--self->watched.count];
    }
}

void tasks_hold_open(task_table *self, int32_t pid, bool held)
{
    tasks_watch(self, pid)->held = held;
}

bool tasks_keep_run_open(const task_table *self)
{
    FOR_EACH_POINTER (watched, self->watched)
        if (watched->state == TASK_ALIVE &&
            (watched->held ||
             (watched->expected.program != NULL && watched->expected.fate == FATE_JOINS)))
            return true;
    return false;
}

bool tasks_is_alive(const task_table *self, int32_t pid)
{
    const task *found = tasks_find(self, pid);
    return found != NULL && found->state == TASK_ALIVE;
}

void tasks_free(task_table *self)
{
    ARRAY_FREE_WITH(self->watched, descriptor_close_scoped(&(*item)->pidfd));
    HASH_FREE_ALL(self->by_pid);
    id_map_free(&self->foreign_pids);
    close(self->deaths);
}
