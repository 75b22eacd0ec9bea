/* The data of the HTML report's timeline. A series is written as its changes, which are short. */
#include "analyzer/html/html.h"

enum { PEAK_SITES = 20, TIMELINE_SITES = 120, LANE_PATHS = 16, MOST_MARKS = 100 };

/* Writes the changes, with a run of N zeroes shortened to [N]. */
static void write_changes(json_writer *json, const char *key, const int64_t *changes, size_t count)
{
    json_begin_array(json, key);
    for (size_t step = 0, end; step < count; step = end) {
        end = SCAN(step + 1, count, at, changes[step] == 0 && changes[at] == 0);
        if (end == step + 1) {
            json_signed(json, NULL, changes[step]);
            continue;
        }
        json_begin_array(json, NULL);
        json_unsigned(json, NULL, end - step);
        json_end_array(json);
    }
    json_end_array(json);
}

/* Writes one member of every step. `first` points to that member in the first step. */
static void write_series(json_writer *json, const char *key, const heap_course *course,
                         const uint64_t *first)
{
    int64_t changes[COURSE_STEPS];
    uint64_t previous = 0;
    for (size_t step = 0; step < course->step_count; step++) {
        uint64_t value = *(const uint64_t *)((const char *)first + step * sizeof(course_step));
        changes[step] = (int64_t)(value - previous);
        previous = value;
    }
    write_changes(json, key, changes, course->step_count);
}

static void write_moments(json_writer *json, const heap_course *course)
{
    json_unsigned(json, "step_ns", course->step_ns);
    write_series(json, "highest_bytes", course, &course->steps[0].highest_bytes);
    write_series(json, "rss_bytes", course, &course->steps[0].rss_bytes);
    json_begin_array(json, "tracks");
    for (course_track track = 0; track < COURSE_TRACKS; track++) {
        json_begin_object(json, NULL);
        write_series(json, "times_ns", course, &course->steps[0].moments[track].time_ns);
        write_series(json, "live_bytes", course, &course->steps[0].moments[track].live_bytes);
        json_begin_array(json, "unknown_steps");
        for (size_t step = 0; step < course->step_count; step++)
            if (!course->steps[step].moments[track].known)
                json_unsigned(json, NULL, step);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

/* Most sites hold the same on all tracks, so each track is written as its difference from the track
 * before. */
void html_write_tracks(json_writer *json, const heap_course *course, const site_course *one)
{
    int64_t changes[COURSE_STEPS], earlier[COURSE_STEPS] = {0};
    json_begin_array(json, "tracks");
    for (course_track track = 0; track < COURSE_TRACKS; track++) {
        heap_course_changes(one, track, changes);
        for (size_t step = 0; step < course->step_count; step++) {
            int64_t own = changes[step];
            changes[step] = (int64_t)((uint64_t)own - (uint64_t)earlier[step]);
            earlier[step] = own;
        }
        write_changes(json, NULL, changes, course->step_count);
    }
    json_end_array(json);
}

static void write_holders(sheet *self, heap_course *course)
{
    SCOPED bool *chosen = memory_allocate(course->sites.count, sizeof *chosen);
    size_t rows = sheet_top(self->whole, TIMELINE_SITES);
    course_sites_choose(&course->sites, rows < SIZE_MAX ? number_max(rows, TIMELINE_SITES) : 0,
                        chosen);
    json_begin_array(self->json, "holders");
    for (uint32_t id = 1; id < course->sites.count; id++) {
        bool is_wanted = chosen[id] || id <= PEAK_SITES || id == self->whole->options->site;
        if (is_wanted && course->sites.items[id].highest_bytes > 0) {
            self->named_sites[id] = course->sites.items[id].is_on_timeline = true;
            json_begin_object(self->json, NULL);
            json_unsigned(self->json, "site", id);
            html_write_tracks(self->json, course, &course->sites.items[id]);
            json_end_object(self->json);
        }
    }
    json_end_array(self->json);
}

static void write_activity(sheet *self, const span_activity *activity)
{
    const run_catalog *catalog = &self->whole->profile->catalog;
    json_writer *json = self->json;
    json_begin_array(json, "spans");
    for (size_t row = 0; row < activity->rows.count; row++) {
        period periods[ACTIVITY_CELLS];
        size_t count = span_activity_periods(activity, row, periods);
        json_begin_object(json, NULL);
        json_string(self->json, "name", catalog->spans.items[activity->rows.items[row].span].name);
        json_unsigned(json, "depth", activity->rows.items[row].depth);
        json_begin_array(json, "edges_ns");
        for (size_t i = 0; i < count; i++) {
            json_unsigned(json, NULL, periods[i].start_ns - (i > 0 ? periods[i - 1].end_ns : 0));
            json_unsigned(json, NULL, periods[i].end_ns - periods[i].start_ns);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

/* If there are too many marks, every Nth is kept. */
static void write_marks(sheet *self)
{
    const run_catalog *catalog = &self->whole->profile->catalog;
    size_t seen = 0,
           count = ARRAY_SUM(catalog->marks,
                             item->name != NULL && report_covers(self->whole, item->time_ns));
    size_t stride = number_less(count, 1) / MOST_MARKS + 1;
    json_unsigned(self->json, "mark_count", count);
    json_begin_array(self->json, "marks");
    FOR_EACH_ID (const mark, one, id, catalog->marks) {
        if (!report_covers(self->whole, one->time_ns) || seen++ % stride != 0)
            continue;
        json_begin_object(self->json, NULL);
        json_string(self->json, "name", one->name);
        json_unsigned(self->json, "time_ns", one->time_ns);
        json_end_object(self->json);
    }
    json_end_array(self->json);
}

bool html_timeline_fields(sheet *self, heap_course *course, error *failure)
{
    const report *whole = self->whole;
    SCOPED_BY(span_activity_free) span_activity activity;
    span_activity_init(&activity, whole->profile, LANE_PATHS,
                       (period){whole->from_ns, whole->to_ns});
    if (!heap_course_find(whole, &activity, course, failure))
        return false;
    json_begin_object(self->json, "timeline");
    write_moments(self->json, course);
    write_holders(self, course);
    write_activity(self, &activity);
    write_marks(self);
    json_end_object(self->json);
    return true;
}
