#include "common/model/timeline.h"

void timeline_init(timeline *self)
{
    *self = (timeline){.run = {.state = TRACK_RUNNING, .open = true},
                       .run_step.width_ns = TIMELINE_FIRST_STEP_NS,
                       .process_step.width_ns = TIMELINE_FIRST_STEP_NS};
    ARRAY_EXTEND(self->processes, 1);
}

void timeline_free(timeline *self)
{
    free(self->run.points.items);
    ARRAY_FREE_WITH(self->processes, free(item->points.items));
    free(self->open_processes.items);
}

static uint64_t step_end(timeline_step step)
{
    return number_plus(step.start_ns, step.width_ns);
}

static timeline_step step_at(uint64_t time_ns, uint64_t width_ns)
{
    return (timeline_step){time_ns - time_ns % width_ns, width_ns};
}

void timeline_start_at(timeline *self, uint64_t time_ns)
{
    self->from_ns = time_ns;
    self->run_step = self->process_step = step_at(time_ns, TIMELINE_FIRST_STEP_NS);
}

track *timeline_track(timeline *self, uint32_t process_id)
{
    assert(process_id > 0);
    ARRAY_EXTEND(self->processes, (size_t)process_id + 1);
    track *own = &self->processes.items[process_id];
    if (own->state == TRACK_UNUSED) {
        own->state = TRACK_RUNNING;
        own->open = true;
        *ARRAY_PUSH(self->open_processes) = process_id;
    }
    return own;
}

void timeline_set_rss(timeline *self, uint32_t process_id, uint64_t rss_bytes)
{
    track *own = timeline_track(self, process_id);
    if (own->state == TRACK_ENDED)
        return;
    uint64_t change = rss_bytes - own->rss.now; /* a fall wraps around, and so do the sums */
    gauge_raise(&own->rss, change);
    gauge_raise(&self->run.rss, change);
}

void timeline_end_process(timeline *self, uint32_t process_id)
{
    track *own = timeline_track(self, process_id);
    self->run.heap.now -= own->heap.now;
    self->run.rss.now -= own->rss.now;
    own->heap.now = own->rss.now = 0;
    own->state = TRACK_ENDED;
}

static bool is_change(const track *self, uint64_t live_bytes, uint64_t rss_bytes)
{
    if (self->points.count == 0)
        return live_bytes != 0 || rss_bytes != 0;
    const timeline_point *last = &self->points.items[self->points.count - 1];
    return last->live_bytes != live_bytes || last->rss_bytes != rss_bytes;
}

static void add_point(track *self, uint64_t time_ns, uint64_t live_bytes, uint64_t rss_bytes)
{
    if (is_change(self, live_bytes, rss_bytes))
        *ARRAY_PUSH(self->points) = (timeline_point){time_ns, 0, live_bytes, rss_bytes};
}

static void restart_gauge(gauge *self)
{
    self->peak = gauge_peak(self);
    self->high = self->now;
}

static void close_step(track *self, timeline_step step, uint64_t next_start_ns)
{
    add_point(self, step.start_ns, self->heap.high, self->rss.high);
    restart_gauge(&self->heap);
    restart_gauge(&self->rss);
    self->open = self->state == TRACK_RUNNING;
    if (step_end(step) < next_start_ns || !self->open)
        add_point(self, step_end(step), self->heap.now, self->rss.now);
}

/* Redraws a track in steps of `width_ns`, a multiple of the width of its open step. */
static void widen(track *self, timeline_step open_step, uint64_t width_ns)
{
    if (self->open)
        add_point(self, open_step.start_ns, self->heap.high, self->rss.high);
    timeline_point *points = self->points.items, held = {0};
    size_t count = self->points.count;
    self->points.items = NULL;
    self->points.count = self->points.capacity = 0;

    for (size_t i = 0; i < count;) {
        timeline_step step = step_at(points[i].time_ns, width_ns);
        timeline_point high = points[i].time_ns > step.start_ns ? held : points[i];
        for (; i < count && points[i].time_ns - step.start_ns < width_ns; i++) {
            held = points[i];
            high.live_bytes = number_max(high.live_bytes, held.live_bytes);
            high.rss_bytes = number_max(high.rss_bytes, held.rss_bytes);
        }
        if (self->open && open_step.start_ns - step.start_ns < width_ns) {
            self->heap.high = high.live_bytes;
            self->rss.high = high.rss_bytes;
            break;
        }
        add_point(self, step.start_ns, high.live_bytes, high.rss_bytes);
        timeline_step next = {step_end(step), width_ns};
        bool next_is_drawn = i < count
                                 ? points[i].time_ns - next.start_ns < width_ns
                                 : self->open && open_step.start_ns - next.start_ns < width_ns;
        if (!next_is_drawn)
            add_point(self, next.start_ns, held.live_bytes, held.rss_bytes);
    }
    free(points);
}

static void widen_processes(timeline *self, uint64_t width_ns)
{
    self->process_points = 0;
    for (size_t id = 1; id < self->processes.count; id++) {
        widen(&self->processes.items[id], self->process_step, width_ns);
        self->process_points += self->processes.items[id].points.count;
    }
    self->process_step = step_at(self->process_step.start_ns, width_ns);
}

static void advance_processes(timeline *self, uint64_t now_ns)
{
    timeline_step next = step_at(now_ns, self->process_step.width_ns);
    if (next.start_ns <= self->process_step.start_ns)
        return;
    FOR_EACH (const uint32_t, id, self->open_processes) {
        track *own = &self->processes.items[*id];
        self->process_points -= own->points.count;
        close_step(own, self->process_step, next.start_ns);
        self->process_points += own->points.count;
    }
    ARRAY_KEEP(self->open_processes, self->processes.items[*item].open);
    self->process_step = next;

    while (self->process_points > TIMELINE_PROCESS_POINTS + 3 * self->processes.count &&
           self->process_step.width_ns <= now_ns / 2)
        widen_processes(self, 2 * self->process_step.width_ns);
}

uint64_t timeline_advance(timeline *self, uint64_t now_ns)
{
    timeline_step next = step_at(now_ns, self->run_step.width_ns);
    if (next.start_ns > self->run_step.start_ns) {
        close_step(&self->run, self->run_step, next.start_ns);
        advance_processes(self, now_ns);

        uint64_t width_ns = next.width_ns;
        while (now_ns / width_ns - self->from_ns / width_ns >= TIMELINE_STEPS)
            width_ns *= 2;
        if (width_ns > next.width_ns)
            widen(&self->run, next, width_ns);
        if (width_ns > self->process_step.width_ns)
            widen_processes(self, width_ns);
        self->run_step = step_at(now_ns, width_ns);
    }
    return step_end(self->run_step);
}

DEFINE_ORDER(by_time_and_process, timeline_point, item->time_ns, item->process)

static void read_run(const timeline *self, figures *out)
{
    const track *run = &self->run;
    timeline_point held = {0};
    size_t next = 0;
    for (timeline_step step = step_at(self->from_ns, self->run_step.width_ns);
         step.start_ns < self->run_step.start_ns; step.start_ns = step_end(step)) {
        while (next < run->points.count && run->points.items[next].time_ns <= step.start_ns)
            held = run->points.items[next++];
        held.time_ns = step.start_ns;
        *ARRAY_PUSH(out->timeline) = held;
    }
    *ARRAY_PUSH(out->timeline) =
        (timeline_point){self->run_step.start_ns, 0, run->heap.high, run->rss.high};
}

void timeline_read(const timeline *self, figures *out)
{
    out->timeline.count = 0;
    read_run(self, out);
    uint64_t open_ns = self->process_step.start_ns;
    FOR_EACH_ID (const track, own, id, self->processes) {
        FOR_EACH (const timeline_point, point, own->points)
            if (point->time_ns <= open_ns)
                *ARRAY_PUSH(out->timeline) =
                    (timeline_point){point->time_ns, id, point->live_bytes, point->rss_bytes};
        if (own->open && is_change(own, own->heap.high, own->rss.high))
            *ARRAY_PUSH(out->timeline) =
                (timeline_point){open_ns, id, own->heap.high, own->rss.high};
    }
    ARRAY_SORT(out->timeline, by_time_and_process);
}
