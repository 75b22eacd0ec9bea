/* Who held the heap, and which spans were open, over a report's period, in a fixed number of steps.
 *
 * Each step is represented by a few of its instants, one for each track, so every moment is a heap
 * that really existed. Before the oldest stored event, only the history's snapshots and the peak
 * are known. Several files are summed step by step. */
#pragma once

#include "analyzer/query/report.h"
#include "analyzer/query/span_activity.h"

enum { COURSE_STEPS = 360 };

/* Many events share a time, and --at gives the heap after the last of them. Such a heap is
 * "settled". Several files have only one settled moment a step in common: its start. */
typedef enum {
    TRACK_SPIKE, /* the highest heap, however brief; the peak is one of these */
    TRACK_HIGH,  /* the highest settled heap */
    TRACK_LOW,   /* the lowest settled heap, which has no scratch memory; not after the exit */
    COURSE_TRACKS
} course_track;

typedef struct {
    bool known;       /* whether the other figures, and the sites' holdings, are */
    uint64_t time_ns; /* of a settled moment: the roundest time at which --at gives it */
    uint64_t live_bytes;
} course_moment;

typedef struct {
    course_moment moments[COURSE_TRACKS];
    uint64_t highest_bytes, rss_bytes; /* from the stored timeline, which has no gaps */
} course_step;

typedef struct {
    uint16_t step, track;
    int64_t bytes;
} course_change;

/* What a site held, or one of its stacks. */
typedef struct site_course site_course;
typedef ARRAY(site_course) course_list; /* item 0 is not used */
struct site_course {
    uint64_t highest_bytes; /* at any of the moments */
    ARRAY(course_change) changes;
    course_list stacks;  /* of a site */
    bool is_on_timeline; /* the page sets it for the sites that it draws */
    uint32_t stack;      /* of one of those */
};

typedef struct {
    uint64_t from_ns, step_ns;
    size_t step_count; /* at least 1 */
    course_step steps[COURSE_STEPS];
    course_list sites; /* by id */
} heap_course;

/* Replays the report's events, and gives those of spans to `activity`. Free `*out` even after a
 * failure. */
bool heap_course_find(const report *whole, span_activity *activity, heap_course *out,
                      error *failure);
void heap_course_free(heap_course *self);

/* What a site held at each moment of a track, less what it held at the one before. */
void heap_course_changes(const site_course *one, course_track track, int64_t out[COURSE_STEPS]);

/* Chooses the sites, or a site's stacks, that a timeline needs, when it has no room for all. Sets
 * `chosen[id]` for the `most` sites that held most at any time, for the `most` that lead the change
 * over some stretch of the run, however small they are, and for the largest site of each step's
 * highest settled heap. With 0, for all. */
void course_sites_choose(const course_list *sites, size_t most, bool *chosen);
