/* Live heap and RSS over time, for the whole run and for each process, in bounded memory.
 *
 * Time is cut into equal steps, and a step's figure is the highest level in it. Steps double in
 * width whenever the run outgrows TIMELINE_STEPS of them. The processes share a width of their own,
 * which also doubles when they have more than TIMELINE_PROCESS_POINTS and three points each. */
#pragma once

#include "common/model/figures.h"

enum { TIMELINE_STEPS = 1024, TIMELINE_FIRST_STEP_NS = 100000, TIMELINE_PROCESS_POINTS = 8192 };

typedef struct {
    uint64_t now;
    uint64_t high; /* in the open step; whoever raises `now` keeps this up */
    uint64_t peak; /* in the steps that have closed */
} gauge;

typedef enum { TRACK_UNUSED, TRACK_RUNNING, TRACK_ENDED } track_state;

typedef struct {
    gauge heap, rss;
    track_state state;
    bool open;                    /* whether it has a share in the open step */
    ARRAY(timeline_point) points; /* the closed steps that differ from the step before */
} track;

typedef struct {
    uint64_t start_ns, width_ns;
} timeline_step;

typedef struct {
    track run;
    ARRAY(track) processes;         /* by id; item 0 stays unused */
    ARRAY(uint32_t) open_processes; /* the ids of the open tracks */
    timeline_step run_step, process_step;
    size_t process_points;
    uint64_t from_ns; /* nothing is known of the time before this */
} timeline;

void timeline_init(timeline *self);
void timeline_free(timeline *self);

/* Makes the timeline start at `time_ns`. Only before the first timeline_advance. */
void timeline_start_at(timeline *self, uint64_t time_ns);

/* Returns the track of a process above 0, started if it is new. That may move all the tracks. */
track *timeline_track(timeline *self, uint32_t process_id);

/* Takes a sample of a process's RSS. */
void timeline_set_rss(timeline *self, uint32_t process_id, uint64_t rss_bytes);

/* Takes a process out of the run's levels. */
void timeline_end_process(timeline *self, uint32_t process_id);

/* Closes the steps that end by `now_ns`. Returns when the next one does. */
uint64_t timeline_advance(timeline *self, uint64_t now_ns);

/* Replaces `out->timeline`. The run has a point for each step, and a process for each change. */
void timeline_read(const timeline *self, figures *out);

static inline void gauge_raise(gauge *self, uint64_t amount)
{
    self->now += amount;
    self->high = self->now > self->high ? self->now : self->high;
}

static inline uint64_t gauge_peak(const gauge *self)
{
    return self->high > self->peak ? self->high : self->peak;
}
