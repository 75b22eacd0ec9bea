#include "analyzer/replay/source.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include "common/base/progress.h"
#include "common/model/tag_list.h"
#include "common/model/tally.h"

bool source_open(profile_source *self, const char *path, bool will_refigure, error *failure)
{
    *self = (profile_source){.path = path};
    profile_init(&self->loaded);
    self->file = store_open(path, failure);
    return self->file != NULL &&
           (will_refigure ? store_load_for_replay : store_load)(self->file, &self->loaded, failure);
}

void source_close_file(profile_source *self)
{
    store_close(self->file);
    self->file = NULL;
}

void source_close(profile_source *self)
{
    store_close(self->file);
    profile_free(&self->loaded);
    free(self->place.spans);
    free(self->criteria.kept.spans);
    ARRAY_FREE(self->criteria.lacks_tags);
    ARRAY_FREE(self->seeds);
}

bool source_select(profile_source *self, const selection *kept, const char *from, const char *to,
                   error *failure)
{
    const run_facts *run = &self->loaded.run;
    event_criteria *criteria = &self->criteria;
    size_t span_count = self->loaded.catalog.spans.count;
    self->filtered = true;
    *criteria = (event_criteria){
        .kept = {.origins = kept->origins + self->place.origin_shift,
                 .processes = kept->processes + self->place.process_shift,
                 .threads = kept->threads != NULL ? kept->threads + self->place.thread_shift : NULL,
                 .spans = memory_allocate(span_count, sizeof(bool))},
        .has_from = from != NULL,
        .has_to = to != NULL};
    for (size_t span = 0; span < span_count; span++)
        criteria->kept.spans[span] =
            kept->spans[self->place.spans != NULL ? self->place.spans[span] : span];

    error cause;
    if ((from != NULL && !instant_parse(&self->loaded, from, 0, &criteria->from, &cause)) ||
        (to != NULL &&
         !instant_parse(&self->loaded, to, criteria->from.mark, &criteria->to, &cause)))
        return error_set(failure, "%s: %s", self->path, cause.text);
    if (criteria->from.mark == 0 && criteria->from.time_ns > run->duration_ns)
        return error_set(failure, "%s: \"%s\" is after the end of the run, at %s", self->path, from,
                         format_duration(run->duration_ns).text);
    if (to != NULL && (criteria->to.time_ns < criteria->from.time_ns ||
                       (criteria->to.mark != 0 && criteria->to.mark < criteria->from.mark)))
        return error_set(failure, "%s: the period is empty, as \"%s\" comes before \"%s\"",
                         self->path, to, from);
    if (to != NULL && run->events_from_ns > 0 && criteria->to.time_ns <= run->events_from_ns)
        return error_set(failure,
                         "%s: \"%s\" is too early: the events before %s gave way to the size bound "
                         "(HEAPPROF_MAX_SIZE)",
                         self->path, to, format_duration(run->events_from_ns).text);
    if (run->events_from_ns > 0 && criteria->from.time_ns <= run->events_from_ns)
        criteria->from = (instant){0}; /* the event of its mark may have been dropped */
    if (criteria->to.mark == 0 && criteria->to.time_ns >= run->duration_ns)
        criteria->has_to = false;
    return true;
}

uint64_t source_from_ns(const profile_source *self)
{
    return self->filtered ? number_max(self->criteria.from.time_ns, self->loaded.run.events_from_ns)
                          : 0;
}

uint64_t source_to_ns(const profile_source *self)
{
    return self->criteria.has_to ? self->criteria.to.time_ns : self->loaded.run.duration_ns;
}

/* ---- Replay */

typedef struct {
    progress_meter meter;
    uint64_t from_ns;
    event_visitor *visit;
    void *context;
} metered_visitor;

static bool visit_metered(void *context, const event *events, size_t count)
{
    metered_visitor *self = context;
    if (count > 0)
        progress_update(&self->meter, number_less(events->time_ns, self->from_ns));
    return self->visit(self->context, events, count);
}

static bool replay_all(profile_source *self, const char *label, uint64_t to_ns,
                       event_visitor *visit, void *context, error *failure)
{
    uint64_t from_ns = self->loaded.run.events_from_ns;
    metered_visitor metered = {progress_begin(label, number_less(to_ns, from_ns)), from_ns, visit,
                               context};
    bool done =
        store_replay(self->file, &self->loaded.catalog, 0, visit_metered, &metered, failure);
    progress_end(&metered.meter);
    return done;
}

bool source_replay(profile_source *self, const char *label, event_visitor *visit, void *context,
                   error *failure)
{
    if (!self->filtered)
        return replay_all(self, label, source_to_ns(self), visit, context, failure);
    event_filter *filter =
        event_filter_create(&self->loaded.catalog, &self->criteria, visit, context);
    bool done = replay_all(self, label, source_to_ns(self), event_filter_visit, filter, failure);
    bool in_order = event_filter_destroy(filter);
    return done &&
           (in_order || error_set(failure, "%s: damaged: its events are out of order", self->path));
}

bool source_find_tags(profile_source *self, call_tags *tags, error *failure)
{
    return replay_all(self, "Finding tags", self->loaded.run.duration_ns, call_tags_visit, tags,
                      failure);
}

bool source_select_tags(profile_source *self, const name_list *tags, bool *any, error *failure)
{
    __auto_type lacking = &self->criteria.lacks_tags;
    for (size_t i = 0; i < tags->count; i++) {
        SCOPED_BY(call_tags_free) call_tags found = {.key = tags->items[i]};
        if (!source_find_tags(self, &found, failure))
            return false;
        ARRAY_EXTEND(*lacking, number_max(found.calls.count, 1));
        for (size_t ordinal = 0; ordinal < lacking->count; ordinal++) {
            uint32_t text = call_tags_of(&found, ordinal);
            lacking->items[ordinal] |= text == 0 || !tag_is_among(found.texts.texts.items[text - 1],
                                                                  tags->items, tags->count);
            *any |= i + 1 == tags->count && !lacking->items[ordinal];
        }
    }
    return true;
}

/* ---- The relay, which hands events to another thread, so that decoding and counting overlap */

/* Large enough that a thread is rarely woken, and all together small enough for its cache. */
enum { PARCEL_EVENTS = 8192, PARCELS = 4 };

/* A batch of events for the other thread, with copies of their texts. A parcel that is not full
 * ends the replay. */
typedef struct {
    size_t count;
    string_pool texts;
    event events[PARCEL_EVENTS];
} parcel;

typedef struct {
    event_visitor *visit;
    void *context;
    pthread_t thread;
    sem_t sent, spare;
    size_t filling; /* an index of `parcels` */
    parcel parcels[PARCELS];
} relay;

static void await(sem_t *counter)
{
    while (sem_wait(counter) != 0)
        continue;
}

static void *deliver(void *context)
{
    relay *self = context;
    for (size_t next = 0, count = PARCEL_EVENTS; count == PARCEL_EVENTS; next++) {
        parcel *one = &self->parcels[next % PARCELS];
        await(&self->sent);
        count = one->count;
        self->visit(self->context, one->events, count);
        string_pool_free(&one->texts);
        one->count = 0;
        sem_post(&self->spare);
    }
    return NULL;
}

/* Returns NULL with only one core, or no thread to be had. What `visit` returns is ignored. */
static relay *relay_start(event_visitor *visit, void *context)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1)
        return NULL;
    relay *self = memory_allocate(1, sizeof *self);
    self->visit = visit;
    self->context = context;
    sem_init(&self->sent, 0, 0);
    sem_init(&self->spare, 0, PARCELS - 1);
    if (pthread_create(&self->thread, NULL, deliver, self) == 0)
        return self;
    free(self);
    return NULL;
}

static bool relay_visit(void *context, const event *events, size_t count)
{
    relay *self = context;
    while (count > 0) {
        parcel *one = &self->parcels[self->filling];
        size_t taken = number_min(count, PARCEL_EVENTS - one->count);
        event *copies = memcpy(one->events + one->count, events, taken * sizeof *events);
        for (size_t i = 0; i < taken; i++)
            if (events[i].kind == EVENT_SPAN_TAG)
                copies[i].text = string_pool_add(&one->texts, events[i].text);
        events += taken;
        count -= taken;
        if ((one->count += taken) == PARCEL_EVENTS) {
            sem_post(&self->sent);
            await(&self->spare);
            self->filling = (self->filling + 1) % PARCELS;
        }
    }
    return true;
}

bool source_replay_aside(profile_source *self, const char *label, event_visitor *visit,
                         void *context, error *failure)
{
    SCOPED relay *aside = relay_start(visit, context);
    if (aside == NULL)
        return source_replay(self, label, visit, context, failure);
    bool done = source_replay(self, label, relay_visit, aside, failure);
    sem_post(&aside->sent);
    pthread_join(aside->thread, NULL);
    return done;
}

/* ---- The seeds: what each origin held before the stored events.
 *
 * That is what it held at the end, with the stored events undone. A ledger cannot do this: the
 * frees that it would ignore as unmatched are those of the very blocks that are sought. */

typedef struct {
    const profile *loaded;
    live_seed *held; /* by origin */
    bool *ended;     /* by process: within the stored events */
} rewinding;

static bool rewind_events(void *context, const event *events, size_t count)
{
    rewinding *self = context;
    for (const event *next = events; next < events + count; next++) {
        if (next->kind == EVENT_PROCESS_END)
            self->ended[next->process] = true;
        if (next->kind != EVENT_ALLOC && next->kind != EVENT_FREE)
            continue;
        origin_kind kind = self->loaded->catalog.origins.items[next->origin].kind;
        sample_weight weight = counting_weigh(next, kind, self->loaded->run.sample_bytes);
        live_seed *held = &self->held[next->origin];
        held->live_bytes += next->kind == EVENT_FREE ? weight.bytes : -weight.bytes;
        held->live_blocks += next->kind == EVENT_FREE ? weight.count : -weight.count;
    }
    return true;
}

bool source_seed(profile_source *self, error *failure)
{
    const profile *loaded = &self->loaded;
    /* An old block's thread, time and tags are unknown, so no filter by those keeps it. */
    if (self->seeded || loaded->run.events_from_ns == 0 ||
        event_criteria_pick_blocks(&self->criteria))
        return true;
    const run_catalog *catalog = &loaded->catalog;
    SCOPED live_seed *undone = memory_allocate(catalog->origins.count, sizeof *undone);
    SCOPED bool *ended = memory_allocate(catalog->processes.count, sizeof *ended);
    rewinding back = {loaded, undone, ended};
    self->seeded = replay_all(self, "Finding the live blocks", loaded->run.duration_ns,
                              rewind_events, &back, failure);
    for (uint32_t id = 1; self->seeded && id < loaded->figures.origins.count; id++) {
        const cost *last = &loaded->figures.origins.items[id];
        live_seed held = {id, back.held[id].live_bytes + last->live_bytes,
                          back.held[id].live_blocks + last->live_blocks};
        uint32_t owner_id = catalog->origins.items[id].process;
        const process *owner = &catalog->processes.items[owner_id];
        bool gone = owner->end != END_NONE && !back.ended[owner_id] &&
                    owner->end_ns <= loaded->run.events_from_ns;
        if (!gone && (int64_t)held.live_blocks > 0 && (int64_t)held.live_bytes >= 0 &&
            (!self->filtered || self->criteria.kept.origins[id]))
            *ARRAY_PUSH(self->seeds) = held;
    }
    return self->seeded;
}

/* ---- Figures */

static bool count_events(void *context, const event *events, size_t count)
{
    tally_add_all(context, events, count);
    return true;
}

static void forget_ended_processes(profile *whole, const tally *counted)
{
    figures *sums = &whole->figures;
    FOR_EACH_ID (cost, spent, id, sums->origins) {
        const origin *from = &whole->catalog.origins.items[id];
        if (!tally_has_ended(counted, from->process))
            continue;
        sums->totals[from->kind].live_bytes -= spent->live_bytes;
        sums->totals[from->kind].live_blocks -= spent->live_blocks;
        sums->processes.items[from->process].live_bytes = 0;
        spent->live_bytes = spent->live_blocks = 0;
    }
}

/* The kernel's peak RSS of a process has no time, and is among no events. It counts if the period
 * covers the process's life. The peak PSS is known only for the run as a whole. */
static void keep_kernel_peaks(const profile_source *self, const figures *stored, figures *sums)
{
    bool is_whole = true;
    for (size_t id = 1; id < stored->processes.count; id++) {
        const process *one = &self->loaded.catalog.processes.items[id];
        bool covered =
            (!self->filtered || self->criteria.kept.processes[id]) &&
            source_from_ns(self) <= one->start_ns &&
            (!self->criteria.has_to || (one->end != END_NONE && one->end_ns <= source_to_ns(self)));
        is_whole &= covered;
        if (!covered)
            continue;
        ARRAY_EXTEND(sums->processes, id + 1);
        uint64_t peak_bytes = stored->processes.items[id].peak_rss_bytes;
        sums->processes.items[id].peak_rss_bytes = peak_bytes;
        sums->peak_rss_bytes = number_max(sums->peak_rss_bytes, peak_bytes);
    }
    if (is_whole) {
        sums->peak_rss_bytes = stored->peak_rss_bytes;
        sums->peak_pss_bytes = stored->peak_pss_bytes;
    }
}

bool source_refigure(profile_source *self, bool heap_at_end, error *failure)
{
    self->heap_at_end = heap_at_end;
    if (!source_seed(self, failure))
        return false;
    tally *sums = tally_create(&self->loaded.catalog, self->loaded.run.sample_bytes);
    FOR_EACH (const live_seed, seed, self->seeds)
        tally_seed(sums, seed->origin, seed->live_bytes, seed->live_blocks);
    bool done = source_replay_aside(self, "Replaying events", count_events, sums, failure);
    if (done) {
        figures stored = self->loaded.figures;
        self->loaded.figures = (figures){0};
        tally_read(sums, source_to_ns(self), &self->loaded.figures);
        keep_kernel_peaks(self, &stored, &self->loaded.figures);
        figures_free(&stored);
    }
    if (done && heap_at_end)
        forget_ended_processes(&self->loaded, sums);
    tally_destroy(sums);
    return done;
}
