#include "recorder/inspect/inspector.h"

#include "common/base/number.h"
#include "common/base/side_work.h"
#include "recorder/inspect/analysis.h"
#include "recorder/inspect/sanitizer.h"
#include "recorder/stop/stoppers.h"

/* Each analysis may keep a copy of its process alive. With this many under way, a new one waits for
 * the oldest. */
enum { MOST_JOBS = 4 };

/* A process answers a knock at its next hook. If none comes at once, a thread is borrowed. That is
 * tried again, less and less often, since it may come at a bad moment. */
#define KNOCK_GAP_NS ((uint64_t)5000000)
#define LAST_KNOCK_NS ((uint64_t)10000000000)

typedef struct job {
    struct job *next;
    process_capture capture;
    inspection found;
    string_pool strings;
    wire_control *control;
    side_work analysing;
    bool was_knocked_for;
    _Atomic bool done; /* `analyse` releases it after `found`; inspector_poll acquires it */
} job;

struct inspector {
    wire_control *control;
    event_accounts *accounts;
    image_table *images;
    job *first, **last;
    size_t job_count;
    stopper_list stoppers;

    const char *knock_name, *knock_failure;
    uint32_t knock_answers;
    uint64_t knock_ns, next_knock_ns;
};

inspector *inspector_create(wire_control *control, event_accounts *accounts, image_table *images)
{
    inspector *self = memory_allocate(1, sizeof *self);
    *self = (inspector){control, accounts, images, .last = &self->first};
    return self;
}

/* Ends a job, and gives what it found with strings of the catalog. */
static inspection finish_job(inspector *self, job *work)
{
    inspection found;
    side_work_finish(&work->analysing);
    const wire_window *window = work->capture.process.window;
    if (window != NULL)
        work->found.pause_ns = number_less(
            window->resumed_ns != 0 ? window->resumed_ns : system_now_ns(), window->stopped_ns);
    inspection_copy(&found, &work->found, &self->accounts->draft->profile.catalog.strings);
    capture_free(&work->capture);
    inspection_free(&work->found);
    string_pool_free(&work->strings);
    free(work);
    return found;
}

static void collect_first(inspector *self)
{
    job *work = self->first;
    bool was_knocked_for = work->was_knocked_for;
    if ((self->first = work->next) == NULL)
        self->last = &self->first;
    self->job_count--;
    inspection found = finish_job(self, work);
    if (was_knocked_for && found.unmeasured != NULL)
        self->knock_failure = found.unmeasured;
    draft_add_inspection(self->accounts->draft, &found);
}

void inspector_destroy(inspector *self)
{
    while (self->first != NULL) {
        job *work = self->first;
        self->first = work->next;
        inspection unwanted = finish_job(self, work);
        inspection_free(&unwanted);
    }
    stoppers_free(&self->stoppers);
    free(self);
}

static job *new_job(inspector *self, const image *owner, inspection_cause cause, const char *name,
                    const char *unmeasured)
{
    job *work = memory_allocate(1, sizeof *work);
    sink_advance(&self->accounts->sink, self->images->clock->now_ns);
    work->control = self->control;
    atomic_init(&work->done, unmeasured != NULL);
    work->found = (inspection){.name = string_pool_add(&work->strings, name),
                               .cause = cause,
                               .process = owner->id,
                               .time_ns = self->accounts->sink.now_ns,
                               .unmeasured = unmeasured};
    return work;
}

static void analyse(void *argument)
{
    job *work = argument;
    analysis_run(&work->capture, false, &work->strings, &work->found);
    atomic_store_explicit(&work->done, true, memory_order_release);
    control_ring_doorbell(work->control);
}

static void queue_job(inspector *self, image *owner, job *work)
{
    owner->was_inspected = true;
    if (self->job_count == MOST_JOBS)
        collect_first(self);
    *self->last = work;
    self->last = &work->next;
    self->job_count++;
    if (!atomic_load_explicit(&work->done, memory_order_seq_cst))
        side_work_start(&work->analysing, true, analyse, work);
}

static const char *open_window(channel *out, const image *owner, int64_t id)
{
    static const char *const obstacles[OBSTACLE_KINDS] = {
        [OBSTACLE_SAMPLED] = "the run is sampled (HEAPPROF_SAMPLE), so most blocks are not known",
        [OBSTACLE_NO_WINDOW] = "the process could not get shared memory",
        [OBSTACLE_NO_THREAD_LIST] = "the process cannot list its threads in /proc",
        [OBSTACLE_IN_REALLOC] = "a thread did not return from realloc"};
    if (id < 0 && id > -OBSTACLE_KINDS)
        return obstacles[-id];
    return channel_open(out, (int)id, owner->pid) ? NULL : "the process has ended";
}

static inspection_cause stored_cause(wire_cause cause)
{
    switch (cause) {
    case CAUSE_EXIT:
        return INSPECTION_AT_EXIT;
    case CAUSE_EXEC:
        return INSPECTION_AT_EXEC;
    case CAUSE_LEAK_CHECK:
        return INSPECTION_BY_LEAK_CHECK;
    case CAUSE_KNOCK:
        return INSPECTION_BY_REQUEST;
    default:
        return INSPECTION_BY_CALL;
    }
}

void inspector_take(inspector *self, ring *source, const uint64_t *arguments, const char *name)
{
    image *owner = source->image;
    wire_cause cause = (wire_cause)arguments[1];
    if (cause == CAUSE_KNOCK && !owner->owes_inspection) { /* the request has timed out */
        reply_give(ring_owe_reply(source, arguments[2]));
        return;
    }
    channel window = {0};
    const char *obstacle = open_window(&window, owner, (int64_t)arguments[0]);
    job *work = new_job(self, owner, stored_cause(cause),
                        cause == CAUSE_KNOCK ? self->knock_name : name, obstacle);
    work->was_knocked_for = cause == CAUSE_KNOCK;
    self->knock_answers += cause == CAUSE_KNOCK;
    owner->owes_inspection &= cause != CAUSE_KNOCK;
    if (obstacle == NULL)
        sanitizer_read_process(owner->pid, &work->strings, &work->found.sanitizer);
    if (obstacle != NULL)
        reply_give(ring_owe_reply(source, arguments[2]));
    else
        capture_take(&work->capture, window, owner, self->accounts, self->control->attached, cause);
    if (cause != CAUSE_SPAN && cause != CAUSE_LEAK_QUERY) {
        queue_job(self, owner, work);
        return;
    }
    if (obstacle == NULL)
        analysis_run(&work->capture, true, &work->strings, &work->found);
    inspection_free(&source->span_leaks);
    source->span_leaks = finish_job(self, work);
}

void inspector_stop(inspector *self, ring *source, const uint64_t *arguments)
{
    stoppers_stop(&self->stoppers, source, arguments);
}

static void set_knocked(image *owner, bool is_wanted)
{
    wire_segment *header = owner->segments.items[0];
    owner->owes_inspection = is_wanted;
    atomic_store_explicit(&header->knocked, is_wanted, memory_order_relaxed);
}

void inspector_knock(inspector *self, const char *name)
{
    self->knock_name = name;
    self->knock_failure = NULL;
    self->knock_answers = 0;
    self->knock_ns = self->images->clock->now_ns;
    self->next_knock_ns = self->knock_ns + KNOCK_GAP_NS;
    for (size_t i = 0; i < self->images->all.count; i++) {
        image *owner = self->images->all.items[i];
        set_knocked(owner, owner->began && !owner->ended);
    }
    /* Sends every thread through its slow path. Pairs with the increment for its next stamp. */
    atomic_fetch_add_explicit(&self->control->counter, WIRE_STAMP_ROUND, memory_order_release);
}

bool inspector_has_answered(const inspector *self, const char **failure)
{
    for (size_t i = 0; i < self->images->all.count; i++)
        if (self->images->all.items[i]->owes_inspection)
            return false;
    for (const job *work = self->first; work != NULL; work = work->next)
        if (work->was_knocked_for)
            return false;
    *failure = self->knock_failure == NULL && self->knock_answers == 0
                   ? "the process ended, or started another program, before it could be inspected"
                   : self->knock_failure;
    return true;
}

static void repeat_knocks(inspector *self)
{
    uint64_t now_ns = self->images->clock->now_ns, waited_ns = now_ns - self->knock_ns;
    if (self->knock_name == NULL || now_ns < self->next_knock_ns)
        return;
    self->next_knock_ns = now_ns + KNOCK_GAP_NS + waited_ns / 4;
    for (size_t i = 0; i < self->images->all.count; i++) {
        image *owner = self->images->all.items[i];
        owner->owes_inspection &= !owner->ended;
        const wire_segment *header = owner->segments.items[0];
        /* A program that is traced while it starts loses its setuid. */
        if (owner->owes_inspection && !owner->execing && waited_ns < LAST_KNOCK_NS &&
            atomic_load_explicit(&header->knocked, memory_order_relaxed))
            stoppers_borrow(&self->stoppers, owner);
        if (owner->owes_inspection && waited_ns >= LAST_KNOCK_NS) {
            set_knocked(owner, false);
            self->knock_failure =
                stoppers_were_refused(&self->stoppers, owner)
                    ? "the process may not be traced, and allocated nothing for 10 s: try again "
                      "while it is at work, or call heapprof_inspect"
                    : "the process did not answer: it is stopped, or one of its threads is stuck";
        }
    }
}

/* A budget on leaks must not pass because a process was never looked at. */
static void note_uninspected(inspector *self, image *owner)
{
    profile_draft *draft = self->accounts->draft;
    end_kind end = draft->profile.catalog.processes.items[owner->id].end;
    owner->owes_inspection = false;
    if (owner->began && !owner->was_inspected && end != END_EXEC)
        queue_job(self, owner,
                  new_job(self, owner, INSPECTION_AT_EXIT, "exit",
                          end == END_SIGNAL ? "the process was killed"
                                            : "the process was not seen to exit"));
}

void inspector_poll(inspector *self, bool final)
{
    stoppers_poll(&self->stoppers, final);
    if (!self->control->inspect)
        return;
    for (size_t i = 0; i < self->images->all.count; i++)
        if (self->images->all.items[i]->ended)
            note_uninspected(self, self->images->all.items[i]);
    if (!final)
        repeat_knocks(self);
    while (self->first != NULL &&
           (final || atomic_load_explicit(&self->first->done, memory_order_acquire)))
        collect_first(self);
}
