#include "recorder/processes/tasks.h"

#include <assert.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/proc.h"
#include "common/wire/system.h"
#include "recorder/processes/exit_status.h"

#define REMEMBER_NS ((uint64_t)10 * 1000000000)

typedef enum {
    TASK_ALIVE,
    TASK_DYING,   /* found dead during a round, which may not reach its last records */
    TASK_DEAD,    /* dead since before this round */
    TASK_RETIRED, /* no longer watched, but remembered for its children that join late */
} task_state;

typedef struct task {
    int32_t pid;
    int pidfd; /* or -1 */
    task_state state;
    bool held, has_status;
    int status;
    image *current, *replaced; /* an exec's old image lasts until the new one's first record */
    uint32_t last_id;          /* of its latest image */
    uint32_t spawner;          /* the id of the image that started it */
    uint64_t joined_ticks, retired_ns;
    const char *expected; /* the program that it is to run, or NULL */
    wire_fate fate;
    UT_hash_handle hh;
} task;

void tasks_init(task_table *self, image_table *images, profile_draft *draft, const run_clock *clock,
                bool follows_children)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    *self = (task_table){.deaths = epoll_create1(EPOLL_CLOEXEC),
                         .pidfd_limit = descriptors.rlim_cur / 2,
                         .follows_children = follows_children,
                         .images = images,
                         .draft = draft,
                         .clock = clock};
}

static task *find(const task_table *self, int32_t pid)
{
    task *found;
    HASH_FIND(hh, self->by_pid, &pid, sizeof pid, found);
    return found;
}

/* Finds or adds the task of a process that was alive just now. A retired task with that pid was an
 * earlier process, and is replaced. */
static task *watch(task_table *self, int32_t pid)
{
    task *found = find(self, pid);
    if (found != NULL && found->state != TASK_RETIRED)
        return found;
    if (found != NULL)
        HASH_DEL(self->by_pid, found);
    free(found);
    task *added = memory_allocate(1, sizeof *added);
    added->pid = pid;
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

static void set_parent(task_table *self, uint32_t id, uint32_t parent)
{
    assert(id != 0);
    process *rows = self->draft->profile.catalog.processes.items;
    /* A parent's id must be below its child's. If the parent has since replaced itself by exec,
     * go back to the image that it had then. */
    while (parent >= id)
        parent = rows[parent].parent;
    if (rows[id].parent == 0) {
        rows[id].parent = parent;
        update_marks_change(&self->draft->sent.processes, id);
    }
}

void tasks_end_image(task_table *self, image *owner, end_kind end, int32_t status)
{
    images_end(self->images, owner, end, status);
    task *own = find(self, owner->pid);
    if (own != NULL && own->current == owner)
        own->current = NULL;
    if (own != NULL && own->replaced == owner)
        own->replaced = NULL;
}

image *tasks_add_image(task_table *self, int32_t pid, uint32_t forked_from)
{
    image *owner = images_add(self->images, pid, forked_from);
    task *joined = watch(self, owner->pid);
    set_parent(self, owner->id, joined->last_id);
    if (joined->replaced != NULL)
        tasks_end_image(self, joined->replaced, END_EXEC, 0);
    joined->replaced = joined->current;
    joined->current = owner;
    joined->last_id = owner->id;
    joined->joined_ticks = clock_ticks(self->clock);
    joined->expected = NULL;
    return owner;
}

void tasks_image_began(task_table *self, image *owner, int32_t parent_pid)
{
    const task *own = find(self, owner->pid), *parent = find(self, parent_pid);
    assert(own != NULL);
    if (own->replaced != NULL && own->replaced != owner)
        tasks_end_image(self, own->replaced, END_EXEC, 0);
    set_parent(self, owner->id, own->spawner);
    if (parent != NULL)
        set_parent(self, owner->id, parent->last_id);
}

/* The recorder's number for a pid that an image names, or 0 if it has none or does not care. */
static int32_t translate(const task_table *self, const image *sender, int32_t pid)
{
    if (pid == sender->own_pid)
        return sender->pid;
    return pid > 0 && !sender->foreign_pids && self->follows_children ? pid : 0;
}

void tasks_expect(task_table *self, image *sender, int32_t pid, wire_fate fate, uint64_t ticks,
                  const char *program)
{
    pid = translate(self, sender, pid);
    if (pid == 0)
        return;
    sender->execing |= pid == sender->pid;
    task *started = find(self, pid);
    if (started != NULL && started->last_id != 0 && started->joined_ticks >= ticks) {
        set_parent(self, started->last_id, sender->id);
        return;
    }
    started = watch(self, pid);
    started->spawner = sender->id;
    started->expected = draft_text(self->draft, program);
    started->fate = fate;
}

void tasks_expect_shell(task_table *self, image *sender, int32_t tid, uint64_t ticks)
{
    id_list children = {0};
    proc_list_children(sender->pid, tid, &children);
    /* The shell is among the thread's children. Expect each that is not known already. */
    for (size_t i = 0; i < children.count; i++)
        if (find(self, children.items[i]) == NULL)
            tasks_expect(self, sender, children.items[i], FATE_JOINS, ticks, "sh");
    ARRAY_FREE(children);
}

void tasks_cancel_expected(task_table *self, image *sender, int32_t pid)
{
    task *started = find(self, translate(self, sender, pid));
    sender->execing &= pid != sender->own_pid;
    if (started != NULL)
        started->expected = NULL;
}

static void warn_if_absent(task_table *self, task *absent)
{
    if (absent->expected != NULL && absent->fate == FATE_JOINS)
        draft_add_blind_spot(self->draft, absent->spawner, BLIND_ABSENT_CHILD, absent->expected,
                             "\"%s\" could not join the run, and is not in the profile: it is "
                             "static or setuid, or ran as another user",
                             absent->expected);
    if (absent->expected != NULL && absent->fate == FATE_UNPROFILED)
        draft_add_blind_spot(self->draft, absent->spawner, BLIND_ABSENT_CHILD, absent->expected,
                             "\"%s\" did not join the run, and is not in the profile: it was "
                             "started without LD_PRELOAD or HEAPPROF_RUN",
                             absent->expected);
    absent->expected = NULL;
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
        dead->has_status = exit_status_find(dead->pid, dead->pidfd, &dead->status);
    if (row->end == END_UNKNOWN && dead->has_status) {
        row->end = WIFSIGNALED(dead->status) ? END_SIGNAL : END_EXIT;
        row->status =
            WIFSIGNALED(dead->status) ? WTERMSIG(dead->status) : WEXITSTATUS(dead->status);
        update_marks_change(&self->draft->sent.processes, dead->last_id);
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
    task *dead = find(self, pid);
    if (dead != NULL) {
        dead->has_status = true;
        dead->status = status;
        dead->state = dead->state == TASK_ALIVE ? TASK_DYING : dead->state;
        end_images(self, dead);
        return;
    }
    poll_deaths(self);
    for (size_t i = 0; i < self->watched.count; i++)
        if (self->watched.items[i]->state != TASK_ALIVE)
            end_images(self, self->watched.items[i]);
}

void tasks_notice_deaths(task_table *self)
{
    poll_deaths(self);
    for (size_t i = 0; i < self->watched.count; i++) {
        task *watched = self->watched.items[i];
        if (watched->state == TASK_DYING || (watched->pidfd < 0 && !proc_is_alive(watched->pid)))
            watched->state = TASK_DEAD;
    }
}

void tasks_retire_dead(task_table *self)
{
    for (size_t i = self->watched.count; i-- > 0;) {
        task *watched = self->watched.items[i];
        image *current = watched->current;
        if (current != NULL && current->execing && images_is_gone(current) &&
            images_is_drained(current))
            tasks_end_image(self, current, END_EXEC, 0);
        if (watched->state != TASK_DEAD || !end_images(self, watched))
            continue;
        warn_if_absent(self, watched);
        if (watched->pidfd >= 0)
            close(watched->pidfd);
        watched->pidfd = -1;
        watched->state = TASK_RETIRED;
        watched->retired_ns = self->clock->now_ns;
        self->watched.items[i] = self->watched.items[--self->watched.count];
    }
}

void tasks_hold_open(task_table *self, int32_t pid, bool held)
{
    watch(self, pid)->held = held;
}

bool tasks_keep_run_open(const task_table *self)
{
    for (size_t i = 0; i < self->watched.count; i++) {
        const task *watched = self->watched.items[i];
        if (watched->state == TASK_ALIVE &&
            (watched->held || (watched->expected != NULL && watched->fate == FATE_JOINS)))
            return true;
    }
    return false;
}

bool tasks_is_alive(const task_table *self, int32_t pid)
{
    const task *found = find(self, pid);
    return found != NULL && found->state == TASK_ALIVE;
}

void tasks_warn_of_absent(task_table *self)
{
    for (size_t i = 0; i < self->watched.count; i++)
        warn_if_absent(self, self->watched.items[i]);
}

void tasks_forget_old(task_table *self)
{
    task *known, *next;
    HASH_ITER(hh, self->by_pid, known, next)
    {
        if (known->state == TASK_RETIRED && self->clock->now_ns - known->retired_ns > REMEMBER_NS) {
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misreads uthash's links. */
            HASH_DEL(self->by_pid, known);
            free(known);
        }
    }
}

void tasks_free(task_table *self)
{
    for (size_t i = 0; i < self->watched.count; i++)
        if (self->watched.items[i]->pidfd >= 0)
            close(self->watched.items[i]->pidfd);
    ARRAY_FREE(self->watched);
    HASH_FREE_ALL(self->by_pid);
    close(self->deaths);
}
