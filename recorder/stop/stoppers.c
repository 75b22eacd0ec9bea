#include "recorder/stop/stoppers.h"

#include <spawn.h>

#include "common/base/proc.h"
#include "recorder/stop/orders.h"

enum { LEAVING_POLLS = 1000, LEAVING_POLL_US = 500 };
/* A tracer counts toward the program's limit on tasks, so one with nothing to do soon leaves. */
enum { IDLE_NS = 1000000000 };

typedef struct stopper {
    const image *owner;    /* NULL once the tracer is dismissed */
    tracer_orders *orders; /* NULL if there is no tracer, or no longer */
    pid_t tracer_pid;
    bool owes_reply, parks;
    reply owed;
    uint64_t used_ns; /* when it was last given an order */
} stopper;

static void drop_orders(stopper *self)
{
    if (self->orders != NULL)
        shmdt(self->orders);
    self->orders = NULL;
}

/* A tracer that could not start, or was killed, is not started again. */
static stopper *find_or_start(stopper_list *list, const image *owner)
{
    stopper *self = ARRAY_FIND(*list, item->owner == owner);
    if (self != NULL)
        return self;
    self = ARRAY_PUSH(*list);
    self->owner = owner;
    char id[16];
    snprintf(id, sizeof id, "%d",
             system_share(NULL, sizeof *self->orders, geteuid(), (void **)&self->orders));
    if (self->orders == NULL)
        return self;
    *self->orders = (tracer_orders){getpid(), owner->pid, .foreign_pids = owner->foreign_pids};
    memcpy(&self->orders->header, owner->segments.items[0], sizeof(wire_segment));
    char *arguments[] = {"heapprof-tracer", ORDERS_OPTION, id, NULL};
    if (posix_spawn(&self->tracer_pid, "/proc/self/exe", NULL, NULL, arguments, environ) != 0)
        drop_orders(self);
    return self;
}

void stoppers_stop(stopper_list *list, ring *source, const uint64_t *arguments)
{
    reply owed = ring_owe_reply(source, arguments[2]);
    stopper *self =
        proc_stat(source->image->pid, STAT_THREADS) > 1 ? find_or_start(list, source->image) : NULL;
    if (self == NULL || self->orders == NULL || self->owes_reply) {
        reply_give(owed);
        return;
    }
    self->owed = owed;
    self->owes_reply = true;
    self->used_ns = system_now_ns();
    self->parks = (int32_t)arguments[0] < 0;
    self->orders->window_id = (int32_t)arguments[0];
    self->orders->leader_tid = (int32_t)arguments[1];
    /* Pairs with the tracer's acquire. */
    atomic_fetch_add_explicit(&self->orders->asked, 1, memory_order_release);
    kill(self->tracer_pid, SIGCHLD);
}

void stoppers_borrow(stopper_list *list, image *owner)
{
    stopper *self = find_or_start(list, owner);
    self->used_ns = system_now_ns();
    if (self->orders == NULL)
        return;
    atomic_store_explicit(&self->orders->should_borrow, true, memory_order_relaxed);
    kill(self->tracer_pid, SIGCHLD);
}

bool stoppers_were_refused(const stopper_list *list, const image *owner)
{
    const stopper *self = ARRAY_FIND(*list, item->owner == owner);
    return self != NULL && (self->orders == NULL ||
                            atomic_load_explicit(&self->orders->was_refused, memory_order_relaxed));
}

static bool has_answered(const tracer_orders *orders)
{
    /* Pairs with the tracer's release. */
    return atomic_load_explicit(&orders->answered, memory_order_acquire) ==
           atomic_load_explicit(&orders->asked, memory_order_relaxed);
}

/* A tracer that someone has stopped is continued, since the program is waiting for it. */
static bool has_ended(pid_t tracer_pid)
{
    int status = 0;
    pid_t found = waitpid(tracer_pid, &status, WNOHANG | WUNTRACED);
    if (found > 0 && WIFSTOPPED(status))
        return kill(tracer_pid, SIGCONT) != 0;
    return found != 0;
}

/* One that was refused stays, as the record of that. */
static bool has_been_idle(const stopper *self)
{
    return self->orders != NULL && !self->owes_reply && !self->parks &&
           atomic_load_explicit(&self->orders->is_idle, memory_order_relaxed) &&
           !atomic_load_explicit(&self->orders->should_borrow, memory_order_relaxed) &&
           !atomic_load_explicit(&self->orders->was_refused, memory_order_relaxed) &&
           system_now_ns() - self->used_ns > IDLE_NS;
}

static void poll_one(stopper *self, bool final)
{
    bool is_over = self->owner == NULL || self->owner->ended || final || has_been_idle(self);
    if (self->orders != NULL && (self->owes_reply || is_over) && has_ended(self->tracer_pid))
        drop_orders(self);
    if (self->owes_reply && (self->orders == NULL || is_over || has_answered(self->orders))) {
        self->owes_reply = false;
        reply_give(self->owed);
    }
    if (is_over && self->owner != NULL && self->orders != NULL) {
        atomic_store_explicit(&self->orders->should_leave, true, memory_order_relaxed);
        kill(self->tracer_pid, SIGCHLD);
    }
    if (is_over)
        self->owner = NULL;
}

/* Returns whether a tracer is left, apart from those that park unless `counts_parking`. */
static bool poll_all(stopper_list *list, bool final, bool counts_parking)
{
    bool is_left = false;
    for (size_t i = list->count; i-- > 0;) {
        stopper *self = &list->items[i];
        poll_one(self, final);
        is_left |= self->orders != NULL && (counts_parking || !self->parks);
        if (self->owner == NULL && self->orders == NULL)
            *self = list->items[--list->count];
    }
    return is_left;
}

void stoppers_poll(stopper_list *list, bool final)
{
    for (int poll = 0; poll_all(list, final, false) && final && poll < LEAVING_POLLS; poll++)
        usleep(LEAVING_POLL_US);
}

/* A tracer that outlived the recorder would be an orphan, which not every init collects. */
void stoppers_free(stopper_list *list)
{
    for (int poll = 0; poll_all(list, true, true) && poll < LEAVING_POLLS; poll++)
        usleep(LEAVING_POLL_US);
    ARRAY_FREE_WITH(*list, drop_orders(item));
}
