/* The recorder's main loop. */
#include "recorder/recorder.h"

#include "recorder/commit_times.h"
#include "recorder/output/pulse.h"
#include "recorder/processes/children.h"
#include "recorder/settings.h"

#define MILLISECOND_NS ((uint64_t)1000000)
#define SYMBOLS_NS (20 * MILLISECOND_NS)
#define MIN_RSS_NS (10 * MILLISECOND_NS)
#define MAX_RSS_NS (1000 * MILLISECOND_NS)
/* Between rounds the recorder naps. After STAY_AWAKE_NS with no burst of records it dozes instead,
 * and after STAY_DOZING_NS with no record at all it sleeps. The doorbell wakes it from each. */
#define NAP_NS MILLISECOND_NS
#define STAY_AWAKE_NS (20 * MILLISECOND_NS)
#define DOZE_NS (10 * MILLISECOND_NS)
#define STAY_DOZING_NS (1000 * MILLISECOND_NS)
#define SLEEP_NS (100 * MILLISECOND_NS)
/* How long an exit is held up by a process that has the control segment but has not joined. It may
 * be about to join, or about to leave. */
#define EXIT_WAIT_NS (250 * MILLISECOND_NS)
#define EXIT_POLL_NS (MILLISECOND_NS / 10)

/* After a smaller round the recorder naps, rather than read cache lines as they are written. */
enum { BUSY_ROUND_WORDS = 16384 };
/* A round of this many words is a burst. In a burst the shim seldom reads the clock, so frequent
 * rounds are needed to keep the times of its events accurate. */
enum { BURST_WORDS = 512 };

typedef struct {
    commit_times commits;
    uint64_t symbols_ns, rss_ns, active_ns, burst_ns; /* when each was last */
    int32_t launcher_pid;                             /* until it has reported */
    uint32_t doorbell;
    size_t checked_processes; /* those with lower ids have had their settings looked at */
    bool committed;
} schedule;

/* Once the launcher has collected the first process, it reports the wait status and waits like an
 * exiting process. That process is dead by then, so all its records are published. */
static void take_launcher_report(recorder *self, schedule *times)
{
    wire_control *control = self->control;
    if (times->launcher_pid == 0 ||
        atomic_load_explicit(&control->launcher_step, memory_order_acquire) != LAUNCHER_WAITING)
        return;
    tasks_hold_open(&self->tasks, times->launcher_pid, false);
    tasks_reaped(&self->tasks, self->exits.first_pid, control->first_status);
    exit_waiter waiter = {
        {&control->launcher_step, LAUNCHER_ANSWERED, NULL}, true, self->clock.now_ns};
    exits_add(&self->exits, times->launcher_pid, waiter);
    times->launcher_pid = 0;
}

/* Reads the environment of each process that has just joined. Such a process cannot exit before the
 * next round. */
static void warn_of_unused_settings(recorder *self, schedule *times)
{
    const run_catalog *catalog = &self->draft.profile.catalog;
    for (; times->checked_processes < catalog->processes.count; times->checked_processes++) {
        const process *joined = &catalog->processes.items[times->checked_processes];
        char unused[256];
        if (times->checked_processes > 1 &&
            settings_find_unused(joined->pid, unused, sizeof unused))
            draft_warn(&self->draft,
                       "a process had %s, but was recorded with the run's settings; give it "
                       "another HEAPPROF_OUT for a run of its own",
                       unused);
    }
}

/* A launcher that attaches keeps the run open only until the process has joined. If it is killed,
 * nobody would ever detach. */
static void follow_attacher(recorder *self, const schedule *times)
{
    if (!tasks_is_alive(&self->tasks, times->launcher_pid))
        self->exits.must_finish = self->exits.detaching = true;
    else if (self->images.all.count > 0)
        tasks_hold_open(&self->tasks, times->launcher_pid, false);
}

/* Whether anyone has the control segment attached, besides the recorder, a launcher that attaches
 * and those waiting to exit. A forked child has it from its first instant, so this finds children
 * that have yet to join. */
static bool has_unjoined_process(const recorder *self)
{
    struct shmid_ds status;
    return shmctl(self->control_id, IPC_STAT, &status) == 0 &&
           status.shm_nattch > 1U + self->control->attached + self->exits.waiters.count;
}

/* Lets the waiting processes exit, since the run goes on. The user may read the profile as soon as
 * the first process (or its launcher) is gone, so that one waits for a commit. */
static void release_waiters(recorder *self)
{
    FOR_EACH (const exit_waiter, waiter, self->exits.waiters) {
        bool launcher_follows = waiter->answer.owed != NULL && self->control->launcher_pid != 0;
        if (waiter->is_first && !launcher_follows)
            commit_profile(&self->decoder.targets, false, &waiter->answer, 1);
        else
            reply_give(waiter->answer);
    }
    self->exits.waiters.count = 0;
}

static bool run_is_over(recorder *self)
{
    if (self->exits.must_finish || decode_is_damaged(&self->decoder) || pulse_was_missed())
        return true;
    bool open = images_any_running(&self->images) || tasks_keep_run_open(&self->tasks);
    if (!open && !has_unjoined_process(self))
        return true;
    if (self->exits.waiters.count > 0 &&
        (open || self->clock.now_ns - self->exits.waiters.items[0].since_ns > EXIT_WAIT_NS))
        release_waiters(self);
    return false;
}

/* An idle program is committed too, so that its clock tells it from a stalled recorder. A commit
 * costs time for each origin, so a large profile waits longer. */
static uint64_t idle_commit_ns(const recorder *self)
{
    enum { ORIGINS_PER_SECOND = 20000, LONGEST_SECONDS = 10 };
    size_t seconds = 1 + self->draft.profile.catalog.origins.count / ORIGINS_PER_SECOND;
    return number_min(seconds, LONGEST_SECONDS) * COMMIT_NS;
}

static void do_chores(recorder *self, schedule *times)
{
    uint64_t now_ns = self->clock.now_ns;
    /* The timeline gets coarser as the run gets longer, and each process costs a read. */
    uint64_t rss_ns = now_ns / 2000 < MAX_RSS_NS ? now_ns / 2000 : MAX_RSS_NS;
    if (now_ns - times->rss_ns >=
        MIN_RSS_NS + rss_ns + self->images.all.count * MILLISECOND_NS / 2) {
        times->rss_ns = now_ns;
        rss_sample(&self->rss, &self->images);
    }
    run_progress progress = {now_ns, times->active_ns, tally_peaks_bytes(self->accounts.sink.sums),
                             self->draft.profile.catalog.origins.count,
                             self->draft.changed ? COMMIT_NS : idle_commit_ns(self)};
    bool is_due = times->committed ? commit_is_due(&times->commits, &progress)
                                   : self->images.all.count > 0 && self->images.all.items[0]->began;
    if ((is_due || self->draft.is_urgent || writer_wants_commit(self->draft.writer)) &&
        !writer_is_committing(self->draft.writer)) {
        times->committed = true;
        commit_note(&times->commits, &progress);
        commit_profile(&self->decoder.targets, false, NULL, 0);
    } else if (now_ns - times->symbols_ns >= SYMBOLS_NS &&
               self->draft.sent.stacks < self->draft.profile.catalog.stacks.count) {
        times->symbols_ns = now_ns;
        draft_send(&self->draft);
    }
    images_free_ended(&self->images);
}

static void rest(recorder *self, const schedule *times, uint32_t doorbell)
{
    bool asleep = self->clock.now_ns - times->burst_ns > STAY_AWAKE_NS;
    uint64_t sleep_ns = self->clock.now_ns - times->active_ns > STAY_DOZING_NS ? SLEEP_NS : DOZE_NS;
    uint64_t timeout_ns = self->exits.waiters.count > 0 ? EXIT_POLL_NS : asleep ? sleep_ns : NAP_NS;
    _Atomic uint32_t *pace = &self->control->pace;
    atomic_store_explicit(pace, asleep ? RECORDER_ASLEEP : RECORDER_NAPPING, memory_order_relaxed);
    system_wait(&self->control->doorbell, doorbell, timeout_ns);
    atomic_store_explicit(pace, RECORDER_BUSY, memory_order_relaxed);
}

static const char *finish(recorder *self)
{
    const char *damage = decode_is_damaged(&self->decoder) ? self->decoder.damage.text : NULL;
    if (self->exits.detaching && damage == NULL) /* the run may have been too short for a sample */
        rss_sample(&self->rss, &self->images);
    for (size_t i = 0; i < self->images.all.count && damage == NULL; i++)
        tasks_end_image(&self->tasks, self->images.all.items[i],
                        self->exits.detaching ? END_NONE : END_UNKNOWN, 0);
    inspector_poll(self->decoder.targets.inspector, true);
    if (!self->exits.detaching)
        children_check_at_end(&self->tasks);
    size_t count = damage == NULL ? self->exits.waiters.count : 0;
    SCOPED reply *answers = memory_allocate(count, sizeof *answers);
    for (size_t i = 0; i < count; i++)
        answers[i] = self->exits.waiters.items[i].answer;
    commit_profile(&self->decoder.targets, true, answers, count);
    writer_wait_until_idle(self->draft.writer);
    return damage != NULL ? damage : writer_failure(self->draft.writer);
}

const char *serve_run(recorder *self)
{
    assert(self->draft.writer != NULL);
    schedule times = {.launcher_pid = self->control->launcher_pid};
    if (times.launcher_pid != 0)
        tasks_hold_open(&self->tasks, times.launcher_pid, true);
    while (writer_failure(self->draft.writer) == NULL) {
        /* Pairs with the release of whoever rang: what they wrote before is seen in this round. */
        uint32_t doorbell = atomic_load_explicit(&self->control->doorbell, memory_order_acquire);
        uint64_t words_before = self->decoder.words_read;
        clock_update(&self->clock);
        segments_accept_posted(self->control, &self->tasks);
        warn_of_unused_settings(self, &times);
        take_launcher_report(self, &times);
        tasks_notice_deaths(&self->tasks);
        steering_notice(&self->steering);
        if (order_round(&self->merger))
            self->draft.changed = true;
        sink_advance(&self->accounts.sink, self->clock.now_ns);
        tasks_retire_dead(&self->tasks);
        inspector_poll(self->decoder.targets.inspector, false);
        steering_obey(&self->steering);
        if (self->control->attached)
            follow_attacher(self, &times);
        if (run_is_over(self))
            return finish(self);
        uint64_t words = self->decoder.words_read - words_before;
        if (words > 0)
            times.active_ns = self->clock.now_ns;
        if (words >= BURST_WORDS || doorbell != times.doorbell)
            times.burst_ns = self->clock.now_ns;
        times.doorbell = doorbell;
        do_chores(self, &times);
        if (words < BUSY_ROUND_WORDS)
            rest(self, &times, doorbell);
    }
    return writer_failure(self->draft.writer);
}
