/* A track shows what each site held at one instant of a step. Copying every site's holding at each
 * better instant would cost events times sites. Instead, `clock` counts the instants taken, and a
 * site saves its holding just before its first change after one. A site that has not changed since
 * still holds what it held then. Each stack is followed in the same way, as a site of its own. */
#include "analyzer/query/heap_course.h"

enum { SHORTEST_STEP_NS = 100000 }; /* event times are no finer */

typedef struct {
    uint64_t live_bytes;
    uint64_t clock; /* at its last change */
    uint64_t saved_bytes[COURSE_TRACKS];
    uint64_t written_bytes[COURSE_TRACKS]; /* at the last closed step */
    uint64_t highest_bytes;
    bool is_unwritten;
    uint32_t site, place; /* in heap_course.sites, and in that site's stacks or 0 */
} site_state;

typedef struct {
    const report *whole;
    heap_course *out;
    span_activity *activity;
    ARRAY(site_state) sites;   /* by id, and then the stacks */
    ARRAY(uint32_t) unwritten; /* the sites that the open step may have to write */
    ledger live;               /* a group is a stack's place in `sites` */

    bool in_file;
    bool gapless; /* every change is seen, so a step starts with the heap that the last one left */
    bool exited;  /* the end of a process took all the heap, and none was allocated since */
    uint64_t now_ns, live_bytes, clock;
    size_t step;
    uint64_t step_end_ns;
    course_moment best[COURSE_TRACKS]; /* of the open step, so far */
    uint64_t best_clocks[COURSE_TRACKS];
} follower;

static void save_site(follower *self, uint32_t site_id)
{
    site_state *one = &self->sites.items[site_id];
    for (course_track track = 0; track < COURSE_TRACKS; track++)
        if (one->clock < self->best_clocks[track])
            one->saved_bytes[track] = one->live_bytes;
    one->clock = self->clock;
    if (!one->is_unwritten)
        *ARRAY_PUSH(self->unwritten) = site_id;
    one->is_unwritten = true;
}

static inline void change_one(follower *self, uint32_t site_id, uint64_t change)
{
    if (self->sites.items[site_id].clock != self->clock)
        save_site(self, site_id);
    self->sites.items[site_id].live_bytes += change; /* a fall wraps around */
}

static inline void change_stack(follower *self, uint32_t group, uint64_t change)
{
    change_one(self, group, change);
    change_one(self, self->sites.items[group].site, change);
    self->live_bytes += change;
}

static site_course *course_of(const follower *self, const site_state *one)
{
    site_course *whole = &self->out->sites.items[one->site];
    return one->place != 0 ? &whole->stacks.items[one->place] : whole;
}

/* Offers the present heap to a track. */
static inline void offer(follower *self, course_track track, uint64_t time_ns)
{
    course_moment *best = &self->best[track];
    if (best->known && (track == TRACK_LOW ? self->live_bytes >= best->live_bytes
                                           : self->live_bytes <= best->live_bytes))
        return;
    *best = (course_moment){true, time_ns, self->live_bytes};
    self->best_clocks[track] = ++self->clock;
}

static uint64_t step_start_ns(const heap_course *course, size_t step)
{
    return number_plus(course->from_ns, step * course->step_ns);
}

/* The time with the fewest digits, from `first_ns` to `last_ns`. */
static uint64_t roundest_ns(uint64_t first_ns, uint64_t last_ns)
{
    uint64_t unit = 1;
    while (unit <= last_ns / 10 && last_ns - last_ns % (10 * unit) >= first_ns)
        unit *= 10;
    return last_ns - last_ns % unit;
}

/* Moves on to `next_ns`, within the open step. The heap has stood as it is since `now_ns`.
 * The period's last instant is no moment, since --at there gives what ended processes left. */
static void settle(follower *self, uint64_t next_ns)
{
    uint64_t first_ns = self->now_ns,
             last_ns = number_less(number_min(next_ns, self->whole->to_ns), 1);
    self->now_ns = next_ns;
    if (self->whole->sources.count > 1)
        last_ns = number_min(last_ns, step_start_ns(self->out, self->step));
    if (!self->gapless || first_ns > last_ns)
        return;
    uint64_t time_ns = roundest_ns(first_ns, last_ns);
    offer(self, TRACK_HIGH, time_ns);
    if (!self->exited || self->whole->sources.count > 1)
        offer(self, TRACK_LOW, time_ns);
}

static void open_step(follower *self, size_t step)
{
    self->step = step;
    self->now_ns = step_start_ns(self->out, step);
    self->step_end_ns =
        step + 1 < self->out->step_count ? step_start_ns(self->out, step + 1) : UINT64_MAX;
    memset(self->best, 0, sizeof self->best);
    self->clock++;
    if (self->gapless)
        offer(self, TRACK_SPIKE, self->now_ns);
}

/* Returns whether a later step has to write the site even if it does not change again. */
static bool write_site(follower *self, uint32_t site_id)
{
    site_state *one = &self->sites.items[site_id];
    bool is_behind = false;
    for (course_track track = 0; track < COURSE_TRACKS; track++) {
        uint64_t *written_bytes = &one->written_bytes[track];
        uint64_t held_bytes =
            one->clock < self->best_clocks[track] ? one->live_bytes : one->saved_bytes[track];
        if (self->best[track].known && held_bytes != *written_bytes) {
            *ARRAY_PUSH(course_of(self, one)->changes) = (course_change){
                (uint16_t)self->step, (uint16_t)track, (int64_t)(held_bytes - *written_bytes)};
            *written_bytes = held_bytes;
            one->highest_bytes = number_max(one->highest_bytes, held_bytes);
        }
        is_behind |= *written_bytes != one->live_bytes;
    }
    return is_behind;
}

static void close_step(follower *self)
{
    if (self->now_ns < self->step_end_ns)
        settle(self, self->step_end_ns);
    for (course_track track = 0; track < COURSE_TRACKS; track++) {
        course_moment *moment = &self->out->steps[self->step].moments[track];
        moment->known |= self->best[track].known;
        moment->time_ns = number_max(moment->time_ns, self->best[track].time_ns);
        moment->live_bytes += self->best[track].live_bytes;
    }
    FOR_EACH (const uint32_t, id, self->unwritten)
        self->sites.items[*id].is_unwritten = *id != 0 && write_site(self, *id);
    ARRAY_KEEP(self->unwritten, self->sites.items[*item].is_unwritten);
}

static void advance(follower *self, uint64_t time_ns)
{
    if (self->gapless)
        offer(self, TRACK_SPIKE, self->now_ns);
    while (time_ns >= self->step_end_ns && self->step + 1 < self->out->step_count) {
        close_step(self);
        open_step(self, self->step + 1);
    }
    if (time_ns > self->now_ns)
        settle(self, time_ns);
}

static void finish_file(follower *self)
{
    if (!self->in_file)
        return;
    advance(self, UINT64_MAX);
    close_step(self);
    FOR_EACH (site_state, one, self->sites) {
        course_of(self, one)->highest_bytes += one->highest_bytes;
        *one = (site_state){.site = one->site, .place = one->place};
    }
    self->unwritten.count = self->live_bytes = 0;
}

/* ---- The time before the stored events */

/* Moves on to `time_ns` and empties the heap. The caller then adds what each site held at that
 * time. */
static void jump_to(follower *self, uint64_t time_ns)
{
    advance(self, time_ns);
    for (uint32_t group = (uint32_t)self->out->sites.count; group < self->sites.count; group++)
        if (self->sites.items[group].live_bytes != 0)
            change_stack(self, group, -self->sites.items[group].live_bytes);
}

/* Adds what one of a file's origins held, by the file's summaries, to its stack. */
static void add_holding(follower *self, const profile_source *file, uint32_t origin_id,
                        uint64_t live_bytes)
{
    uint32_t group = ledger_group(&self->live, origin_id + file->place.origin_shift);
    if (group != LEDGER_NO_GROUP)
        change_stack(self, group, live_bytes);
}

static void offer_peak(follower *self, const profile_source *file)
{
    const figures *sums = &file->loaded.figures;
    jump_to(self, sums->peak_time_ns);
    for (uint32_t id = 1; id < sums->origins.count; id++)
        add_holding(self, file, id, sums->origins.items[id].peak_bytes);
    offer(self, TRACK_SPIKE, sums->peak_time_ns);
}

static void offer_history(follower *self, const profile_source *file)
{
    const figures *sums = &file->loaded.figures;
    uint64_t end_ns = file->loaded.run.events_from_ns;
    bool peak_is_due = sums->peak_time_ns <= end_ns;
    for (size_t i = 0; i < sums->history.count && sums->history.items[i].time_ns < end_ns; i++) {
        const snapshot *taken = &sums->history.items[i];
        if (peak_is_due && sums->peak_time_ns < taken->time_ns) {
            offer_peak(self, file);
            peak_is_due = false;
        }
        jump_to(self, taken->time_ns);
        FOR_EACH (const holding, held, taken->holdings)
            add_holding(self, file, held->origin, held->live_bytes);
        for (course_track track = 0; track < COURSE_TRACKS; track++)
            offer(self, track, taken->time_ns);
    }
    if (peak_is_due)
        offer_peak(self, file);
}

/* ---- The replay */

/* Only the last of several rises in a row can be a spike. So the heap is offered to TRACK_SPIKE by
 * the next fall or advance, and not here. */
static inline void rise(void *context, uint32_t group, sample_weight amount, uint64_t time_ns)
{
    (void)time_ns;
    follower *self = context;
    change_stack(self, group, amount.bytes);
    self->exited = false;
}

static inline void fall(void *context, uint32_t group, sample_weight amount, uint64_t time_ns)
{
    (void)time_ns;
    follower *self = context;
    offer(self, TRACK_SPIKE, self->now_ns);
    change_stack(self, group, -amount.bytes);
}

static void begin_file(void *context, size_t file_index, const seed_list *seeds)
{
    follower *self = context;
    const profile_source *file = &self->whole->sources.items[file_index];
    uint64_t events_from_ns = file->loaded.run.events_from_ns;
    finish_file(self);
    span_activity_end_calls(self->activity);
    self->in_file = true;
    self->gapless = self->exited = false;
    open_step(self, 0);
    if (events_from_ns > 0 && !self->whole->replayed)
        offer_history(self, file);

    jump_to(self, events_from_ns);
    uint64_t start_ns = number_max(events_from_ns, self->out->from_ns);
    ledger_begin_file(&self->live, file->loaded.run.sample_bytes, seeds, start_ns, rise, self);
    offer(self, TRACK_SPIKE, start_ns);
    self->gapless = true;
}

static bool follow_events(void *context, const event *events, size_t count)
{
    follower *self = context;
    for (const event *next = events; next < events + count; next++) {
        if (next->kind == EVENT_SPAN_BEGIN || next->kind == EVENT_SPAN_END) {
            span_activity_add(self->activity, next);
            continue;
        }
        if (next->time_ns > self->now_ns)
            advance(self, next->time_ns);
        ledger_add(&self->live, next, rise, fall, self);
        if (next->kind == EVENT_PROCESS_END)
            self->exited = self->live_bytes == 0;
    }
    return true;
}

/* A point of the timeline holds until the next one, and so may reach over several steps. */
static void add_levels(const figures *sums, heap_course *out)
{
    timeline_point held = {0};
    size_t next = 0;
    for (size_t step = 0; step < out->step_count; step++) {
        uint64_t start_ns = step_start_ns(out, step);
        uint64_t end_ns = step + 1 < out->step_count ? step_start_ns(out, step + 1) : UINT64_MAX;
        timeline_point high = held;
        for (; next < sums->timeline.count && sums->timeline.items[next].time_ns < end_ns; next++) {
            if (sums->timeline.items[next].process != 0)
                continue;
            held = sums->timeline.items[next];
            if (held.time_ns <= start_ns)
                high = held;
            high.live_bytes = number_max(high.live_bytes, held.live_bytes);
            high.rss_bytes = number_max(high.rss_bytes, held.rss_bytes);
        }
        out->steps[step].highest_bytes = high.live_bytes;
        out->steps[step].rss_bytes = high.rss_bytes;
    }
}

static void follow_stacks(follower *self)
{
    const run_catalog *catalog = &self->whole->profile->catalog;
    SCOPED id_map groups = {0};
    for (uint32_t id = 0; id < self->out->sites.count; id++) {
        ARRAY_PUSH(self->sites)->site = id;
        ARRAY_EXTEND(self->out->sites.items[id].stacks, 1);
    }
    ledger_init(&self->live, catalog);
    for (uint32_t id = 1; id < catalog->origins.count; id++) {
        uint32_t stack = catalog->origins.items[id].stack;
        if (catalog->origins.items[id].kind != ORIGIN_HEAP)
            continue;
        site_state first = {.site = site_index_find(self->whole->index, stack)};
        course_list *stacks = &self->out->sites.items[first.site].stacks;
        first.place = (uint32_t)stacks->count;
        uint32_t group = INDEX_BY_KEY(self->sites, groups, stack + UINT64_C(1), first);
        if (self->sites.items[group].place == stacks->count)
            ARRAY_PUSH(*stacks)->stack = stack;
        ledger_follow(&self->live, id, group);
    }
}

bool heap_course_find(const report *whole, span_activity *activity, heap_course *out,
                      error *failure)
{
    uint64_t period_ns = number_less(whole->to_ns, whole->from_ns);
    *out = (heap_course){.from_ns = whole->from_ns};
    out->step_count = number_min(period_ns / SHORTEST_STEP_NS + 1, COURSE_STEPS);
    out->step_ns = period_ns / out->step_count + 1;
    ARRAY_EXTEND(out->sites, whole->sites.count + 1);
    add_levels(&whole->profile->figures, out);

    follower state = {.whole = whole, .out = out, .activity = activity};
    follow_stacks(&state);
    bool done = report_replay(whole, &(replay_sink){begin_file, follow_events, &state}, failure);
    finish_file(&state);
    span_activity_end_calls(activity);
    ARRAY_FREE(state.sites);
    ARRAY_FREE(state.unwritten);
    ledger_free(&state.live);
    return done;
}

void heap_course_free(heap_course *self)
{
    FOR_EACH (site_course, one, self->sites) {
        ARRAY_FREE_WITH(one->stacks, ARRAY_FREE(item->changes));
        ARRAY_FREE(one->changes);
    }
    ARRAY_FREE(self->sites);
}

void heap_course_changes(const site_course *one, course_track track, int64_t out[COURSE_STEPS])
{
    memset(out, 0, COURSE_STEPS * sizeof *out);
    FOR_EACH (const course_change, change, one->changes) {
        int64_t *sum = &out[change->step];
        if (change->track == track)
            *sum = (int64_t)((uint64_t)*sum + (uint64_t)change->bytes);
    }
}
