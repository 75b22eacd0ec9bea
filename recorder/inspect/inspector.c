#include "recorder/inspect/inspector.h"

#include "common/base/side_work.h"
#include "recorder/inspect/analysis.h"
#include "recorder/inspect/sanitizer.h"
#include "recorder/processes/moments.h"
#include "recorder/stop/stoppers.h"

/* Each analysis may keep a copy of its process alive. With this many under way, a new one waits for
 * the oldest. */
enum { MOST_JOBS = 4 };

/* A process answers a knock at its next hook. If none comes at once, a thread is borrowed. That is
 * tried again, less and less often, since it may come at a bad moment. */
#define KNOCK_GAP_NS ((uint64_t)5000000)
#define LAST_KNOCK_NS ((uint64_t)10000000000)
#define REQUESTED (1U << INSPECTION_BY_REQUEST)

/* How often levels, timers and limits are looked at; and how much later for each process. */
#define WATCH_NS ((uint64_t)10000000)
#define WATCH_PROCESS_NS ((uint64_t)500000)

/* A growing heap has many peaks. The analysis of each waits this long for a higher one. */
#define PEAK_HOLD_NS ((uint64_t)1000000000)

typedef struct {
    process_capture capture;
    inspection found;
    string_pool strings;
    wire_control *control;
    side_work analysing;
    int32_t pid;
    _Atomic bool done; /* `analyse` releases it after `found`; inspector_poll acquires it */
} job;

struct inspector {
    wire_control *control;
    event_accounts *accounts;
    image_table *images;
    ARRAY(job *) jobs; /* oldest first */
    job *held_peak;    /* newer than the others, and not yet started; or NULL */
    stopper_list stoppers;

    const char *knock_name, *knock_failure;
    uint32_t knock_answers;
    uint64_t watched_ns;
};

inspector *inspector_create(wire_control *control, event_accounts *accounts, image_table *images)
{
    inspector *self = memory_allocate(1, sizeof *self);
    *self = (inspector){control, accounts, .images = images};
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
    job *work = self->jobs.items[0];
    ARRAY_KEEP(self->jobs, *item != work);
    inspection found = finish_job(self, work);
    if (found.cause == INSPECTION_BY_REQUEST && found.unmeasured != NULL)
        self->knock_failure = found.unmeasured;
    self->accounts->draft->is_urgent |=
        found.cause == INSPECTION_AT_RSS || found.cause == INSPECTION_AT_FAILURE;
    draft_add_inspection(self->accounts->draft, &found);
}

static void drop_job(inspector *self, job *work)
{
    inspection unwanted = finish_job(self, work);
    inspection_free(&unwanted);
}

void inspector_destroy(inspector *self)
{
    ARRAY_FREE_WITH(self->jobs, drop_job(self, *item));
    if (self->held_peak != NULL)
        drop_job(self, self->held_peak);
    stoppers_free(&self->stoppers);
    free(self);
}

static job *new_job(inspector *self, const image *owner, inspection_cause cause, const char *name,
                    const char *unmeasured)
{
    job *work = memory_allocate(1, sizeof *work);
    sink_advance(&self->accounts->sink, self->images->clock->now_ns);
    work->control = self->control;
    work->pid = owner->pid;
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
    /* A child that only starts a program has its parent's heap, and a runner has many of them. */
    const block_list *blocks = &work->capture.census.blocks;
    bool is_passing = work->found.cause == INSPECTION_AT_EXEC &&
                      ARRAY_SUM(*blocks, item->is_inherited) > blocks->count / 2;
    analysis_level level = work->control->types ? FIND_FIELDS : FIND_HOLDERS;
    analysis_run(&work->capture, is_passing ? FIND_LEAKS : level, &work->strings, &work->found);
    atomic_store_explicit(&work->done, true, memory_order_release);
    control_ring_doorbell(work->control);
}

static void start_job(inspector *self, job *work)
{
    if (self->jobs.count == MOST_JOBS)
        collect_first(self);
    *ARRAY_PUSH(self->jobs) = work;
    if (!atomic_load_explicit(&work->done, memory_order_seq_cst))
        side_work_start(&work->analysing, true, analyse, work);
}

static void start_held_peak(inspector *self)
{
    if (self->held_peak != NULL)
        start_job(self, self->held_peak);
    self->held_peak = NULL;
}

static bool has_copy(const job *work)
{
    return work->capture.process.window != NULL && work->capture.process.window->resumed_ns != 0;
}

static void queue_job(inspector *self, image *owner, job *work)
{
    bool is_held = work->found.cause == INSPECTION_AT_PEAK && has_copy(work);
    owner->was_inspected = true;
    if (is_held && self->held_peak != NULL && self->held_peak->found.process == owner->id)
        drop_job(self, self->held_peak);
    else
        start_held_peak(self);
    if (is_held)
        self->held_peak = work;
    else
        start_job(self, work);
}

static void set_owed(inspector *self, image *owner, uint32_t causes)
{
    wire_segment *header = owner->segments.items[0];
    owner->owed_causes = causes;
    owner->knock_ns = self->images->clock->now_ns;
    owner->next_knock_ns = owner->knock_ns + KNOCK_GAP_NS;
    atomic_store_explicit(&header->knocked, causes != 0, memory_order_relaxed);
    /* Sends every thread through its slow path. Pairs with the increment for its next stamp. */
    atomic_fetch_add_explicit(&self->control->counter, WIRE_STAMP_ROUND, memory_order_release);
}

static void knock_for_moments(inspector *self, image *owner, uint32_t causes)
{
    const wire_segment *header = owner->segments.items[0];
    if ((causes & ~owner->owed_causes) != 0 && header->loan.inspect != 0 &&
        self->control->keep_file)
        set_owed(self, owner, owner->owed_causes | causes);
}

static const char *open_window(channel *out, const image *owner, int64_t id)
{
    static const char *const obstacles[OBSTACLE_KINDS] = {
        [OBSTACLE_NO_WINDOW] = "the process could not get shared memory",
        [OBSTACLE_NO_THREAD_LIST] = "the process cannot list its threads in /proc",
        [OBSTACLE_IN_REALLOC] = "a thread did not return from realloc"};
    if (id < 0 && id > -OBSTACLE_KINDS)
        return obstacles[-id];
    if (capture_room_bytes() <
        CAPTURE_FIXED_BYTES + CAPTURE_BYTES_PER_BLOCK * heap_most_blocks(owner->blocks.live))
        return NO_ROOM;
    return channel_open(out, (int)id, owner->pid) ? NULL : "the process has ended";
}

_Static_assert(INSPECTION_BY_CALL == 0, "stored_cause gives it for the gaps in its table");

static inspection_cause stored_cause(wire_cause cause, const image *owner)
{
    static const inspection_cause stored[] = {[CAUSE_EXIT] = INSPECTION_AT_EXIT,
                                              [CAUSE_EXEC] = INSPECTION_AT_EXEC,
                                              [CAUSE_SIGNAL] = INSPECTION_AT_SIGNAL,
                                              [CAUSE_LEAK_CHECK] = INSPECTION_BY_LEAK_CHECK};
    if (cause == CAUSE_KNOCK)
        return (inspection_cause)__builtin_ctz(owner->owed_causes);
    return cause < COUNT_OF(stored) ? stored[cause] : INSPECTION_BY_CALL;
}

void inspector_take(inspector *self, ring *source, const uint64_t *arguments, const char *name)
{
    image *owner = source->image;
    wire_cause cause = (wire_cause)arguments[1];
    if (cause == CAUSE_KNOCK && owner->owed_causes == 0) { /* the request has timed out */
        reply_give(ring_owe_reply(source, arguments[2]));
        return;
    }
    channel window = {0};
    const char *obstacle = open_window(&window, owner, (int64_t)arguments[0]);
    inspection_cause stored = stored_cause(cause, owner);
    if (cause == CAUSE_KNOCK) {
        name = stored == INSPECTION_BY_REQUEST ? self->knock_name : inspection_cause_names[stored];
        self->knock_answers += stored == INSPECTION_BY_REQUEST;
        set_owed(self, owner, owner->owed_causes & ~(1U << stored));
    }
    /* A process that is short of memory gets no copy, as at its exit. */
    cause = stored == INSPECTION_AT_FAILURE ? CAUSE_EXIT : cause;
    job *work = new_job(self, owner, stored, name, obstacle);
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
        analysis_run(&work->capture, FIND_LEAKS, &work->strings, &work->found);
    inspection_free(&source->span_leaks);
    source->span_leaks = finish_job(self, work);
}

void inspector_stop(inspector *self, ring *source, const uint64_t *arguments)
{
    stoppers_stop(&self->stoppers, source, arguments);
}

void inspector_check_moments(inspector *self, image *owner, bool has_failed)
{
    uint64_t live_bytes = tally_live_bytes(self->accounts->sink.sums, owner->id);
    knock_for_moments(self, owner,
                      has_failed
                          ? 1U << INSPECTION_AT_FAILURE
                          : moments_renew_credit(&self->control->moments, owner, live_bytes));
}

void inspector_knock(inspector *self, const char *name)
{
    self->knock_name = name;
    self->knock_failure = NULL;
    self->knock_answers = 0;
    FOR_EACH_POINTER (owner, self->images->all)
        if (owner->began && !owner->ended)
            set_owed(self, owner, owner->owed_causes | REQUESTED);
}

bool inspector_has_answered(const inspector *self, const char **failure)
{
    if (ARRAY_FIND(self->images->all, (*item)->owed_causes & REQUESTED) ||
        ARRAY_FIND(self->jobs, (*item)->found.cause == INSPECTION_BY_REQUEST))
        return false;
    *failure = self->knock_failure == NULL && self->knock_answers == 0
                   ? "the process ended, or started another program, before it could be inspected"
                   : self->knock_failure;
    return true;
}

/* A request runs out. The knock for a moment stays, for the process's next hook. */
static void repeat_knock(inspector *self, image *owner)
{
    uint64_t now_ns = self->images->clock->now_ns, waited_ns = now_ns - owner->knock_ns;
    if (owner->owed_causes == 0 || now_ns < owner->next_knock_ns)
        return;
    owner->next_knock_ns = now_ns + KNOCK_GAP_NS + waited_ns / 4;
    const wire_segment *header = owner->segments.items[0];
    /* A program that is traced while it starts loses its setuid. */
    if (!owner->execing && waited_ns < LAST_KNOCK_NS &&
        atomic_load_explicit(&header->knocked, memory_order_relaxed))
        stoppers_borrow(&self->stoppers, owner);
    if (owner->owed_causes & REQUESTED && waited_ns >= LAST_KNOCK_NS) {
        set_owed(self, owner, owner->owed_causes & ~REQUESTED);
        self->knock_failure =
            stoppers_were_refused(&self->stoppers, owner)
                ? "the process may not be traced, and allocated nothing for 10 s: try again "
                  "while it is at work, or call heapprof_inspect"
                : "the process did not answer: it is stopped, or one of its threads is stuck";
    }
}

/* Ends an analysis once its cgroup is nearly full, and sooner if the program runs on beside it. */
static bool abandon_if_short(job *work)
{
    cgroup_memory group = cgroup_read(work->pid);
    bool is_short =
        group.room_bytes < CAPTURE_FIXED_BYTES / 2 + (has_copy(work) ? group.limit_bytes / 16 : 0);
    if (is_short)
        atomic_store_explicit(&work->capture.process.is_abandoned, true, memory_order_relaxed);
    return is_short;
}

static void watch(inspector *self)
{
    uint64_t now_ns = self->images->clock->now_ns;
    if (now_ns - self->watched_ns < WATCH_NS + self->images->all.count * WATCH_PROCESS_NS)
        return;
    self->watched_ns = now_ns;
    if (self->held_peak != NULL && (now_ns > self->held_peak->found.time_ns + PEAK_HOLD_NS ||
                                    abandon_if_short(self->held_peak)))
        start_held_peak(self);
    FOR_EACH_POINTER (work, self->jobs) {
        image *owner = images_find_running(self->images, work->found.process);
        if (owner != NULL)
            owner->timer_ns = now_ns; /* so that the program gets the whole interval for itself */
        abandon_if_short(work);
    }
    FOR_EACH_POINTER (owner, self->images->all)
        if (owner->began && !owner->ended && !owner->execing)
            knock_for_moments(self, owner, moments_poll(&self->control->moments, owner, now_ns));
}

/* A budget on leaks must not pass because a process was never looked at. */
static void note_uninspected(inspector *self, image *owner)
{
    profile_draft *draft = self->accounts->draft;
    end_kind end = draft->profile.catalog.processes.items[owner->id].end;
    owner->owed_causes = 0;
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
    FOR_EACH_POINTER (owner, self->images->all)
        if (owner->ended)
            note_uninspected(self, owner);
        else if (!final)
            repeat_knock(self, owner);
    if (final)
        start_held_peak(self);
    else
        watch(self);
    while (self->jobs.count > 0 &&
           (final || atomic_load_explicit(&self->jobs.items[0]->done, memory_order_acquire)))
        collect_first(self);
}
