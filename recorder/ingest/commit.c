/* Gathers the figures and run facts of all that has been read, and has the writer commit them. */
#include "recorder/ingest/messages.h"

#include "recorder/processes/identity.h"

/* A stop gets a warning if it is longer than this, and than a tenth of the run. */
#define LONG_STOP_NS ((uint64_t)100000000)

static uint64_t read_statistic(const _Atomic uint64_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

/* Returns whether anything is missing from the profile. */
static bool warn_of_losses(const message_targets *self, bool final)
{
    const run_facts *run = &self->draft->profile.run;
    bool lost_process = read_statistic(&self->control->lost_processes) > 0;
    if (lost_process)
        profile_warn(&self->draft->profile,
                     "a process stopped recording early: it could not get memory or share it with "
                     "the recorder, or it added a seccomp filter or a thread that the profiler "
                     "cannot work with");
    if (run->lost_events > 0)
        profile_warn(&self->draft->profile,
                     "events were lost in signal handlers that nested too deeply");
    if (self->damage->text[0] != '\0')
        profile_warn(&self->draft->profile, "%s", self->damage->text);
    if (final && run->wrong_stacks > 0)
        profile_warn(&self->draft->profile, "%s of %s stacks differ from a full unwind",
                     format_count(run->wrong_stacks).text, format_count(run->verified_stacks).text);
    if (final && run->recorded_ns == 0 && !self->control->started)
        profile_warn(&self->draft->profile,
                     "nothing was recorded: the run started stopped (HEAPPROF_START=0), "
                     "and the program never called heapprof_start()");
    if (final && run->recorded_ns > 0 && run->stopped_ns > LONG_STOP_NS &&
        run->stopped_ns > run->duration_ns / 10)
        profile_warn(&self->draft->profile,
                     "recording was stopped for %s of the run's %s; its figures, and any budget on "
                     "them, cover only the rest",
                     format_duration(run->stopped_ns).text, format_duration(run->duration_ns).text);
    return lost_process || run->lost_events > 0 || self->damage->text[0] != '\0';
}

static void update_facts(const message_targets *self, bool final)
{
    run_facts *run = &self->draft->profile.run;
    run->duration_ns = self->accounts->sink.now_ns;
    run->attached = self->control->attached;
    run->lost_events = read_statistic(&self->control->lost_events);
    run->verified_stacks = read_statistic(&self->control->verified_stacks);
    run->wrong_stacks = read_statistic(&self->control->wrong_stacks);
    run->waited_ns = clock_duration_ns(self->clock, read_statistic(&self->control->waited_ticks));
    run->recorder_bytes = rss_own_peak_bytes();
    images_update_facts(self->images);
    FOR_EACH_POINTER (owner, self->images->all)
        identity_read_title(self->draft, owner);
    if (warn_of_losses(self, final))
        run->state = STATE_TRUNCATED;
    else if (final)
        run->state = STATE_COMPLETE;
}

static void send_costs(void *draft, cost_page page)
{
    draft_send_costs(draft, page);
}

void commit_profile(const message_targets *self, bool final, const reply *answers,
                    size_t answer_count)
{
    assert(answers != NULL || answer_count == 0);
    sink_seal(&self->accounts->sink);
    if (final)
        guards_warn(&self->accounts->guards, self->draft);
    update_facts(self, final);
    self->draft->changed = self->draft->is_urgent = false;
    if (self->draft->writer == NULL) {
        for (size_t i = 0; i < answer_count; i++)
            reply_give(answers[i]);
        return;
    }
    draft_send(self->draft);
    atomic_store_explicit(&self->control->has_blind_spots,
                          self->draft->profile.blind_spots.count > 0, memory_order_relaxed);
    figures *sums = writer_spare_figures(self->draft->writer);
    tally_read_changes(self->accounts->sink.sums, self->accounts->sink.now_ns, sums, send_costs,
                       self->draft);
    wire_steering *shown = &self->control->steering;
    const cost *heap_cost = &sums->totals[ORIGIN_HEAP];
    atomic_store_explicit(&shown->allocations, heap_cost->calls, memory_order_relaxed);
    atomic_store_explicit(&shown->live_bytes, heap_cost->live_bytes, memory_order_relaxed);
    rss_raise_peaks(self->rss, sums);
    writer_submit(self->draft->writer,
                  (writer_job){JOB_COMMIT, .commit = {self->draft->profile.run, sums, final},
                               answers, answer_count});
}
