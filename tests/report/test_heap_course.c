/* The course of the heap on seeded random runs, against a replay that adds up the whole heap again
 * after every event. */
#include "analyzer/query/heap_course.h"
#include "tests/support/store_fixture.h"

enum { SEEDS = 10, EVENTS = 3000, MOST_PATHS = 1000 };

/* The sites' holdings after the first `count` events. Returns their sum. */
static uint64_t heap_after(const report *whole, const random_run *run, size_t count, uint64_t *held)
{
    const run_catalog *catalog = &whole->profile->catalog;
    bool *ended = memory_allocate(catalog->processes.count, sizeof *ended);
    uint64_t total = 0;
    memset(held, 0, (whole->sites.count + 1) * sizeof *held);
    for (const event *next = run->events.items + count; next-- > run->events.items;) {
        if (next->kind == EVENT_PROCESS_END)
            ended[next->process] = true;
        if (next->kind != EVENT_ALLOC && next->kind != EVENT_FREE)
            continue;
        const origin *from = &catalog->origins.items[next->origin];
        if (from->kind == ORIGIN_HEAP && !ended[from->process]) {
            uint64_t change = next->kind == EVENT_ALLOC ? next->size : -next->size;
            held[site_index_find(whole->index, from->stack)] += change;
            total += change;
        }
    }
    free(ended);
    return total;
}

static bool is_span_edge(const event *one)
{
    return one->kind == EVENT_SPAN_BEGIN || one->kind == EVENT_SPAN_END;
}

/* How many events --at takes at that time. */
static size_t count_until(const random_run *run, uint64_t time_ns)
{
    size_t count = 0;
    while (count < run->events.count &&
           (is_span_edge(&run->events.items[count]) || run->events.items[count].time_ns <= time_ns))
        count++;
    return count;
}

/* Whether the end of a process left no heap, and none was allocated since. */
static bool has_exited(const report *whole, const random_run *run, size_t count, uint64_t *held)
{
    while (heap_after(whole, run, count, held) == 0 && count-- > 0)
        if (run->events.items[count].kind == EVENT_PROCESS_END)
            return true;
    return false;
}

/* The number of events before the heap that a track should show for a step, or SIZE_MAX. */
static size_t find_best(const report *whole, const random_run *run, course_track track, period step,
                        uint64_t *held)
{
    size_t first = step.start_ns > 0 ? count_until(run, step.start_ns - 1) : 0;
    size_t last = count_until(run, step.end_ns - 1), best = SIZE_MAX;
    uint64_t best_bytes = 0, time_ns = step.start_ns;
    for (size_t count = first; count <= last; count++) {
        if (count > first && !is_span_edge(&run->events.items[count - 1]))
            time_ns = run->events.items[count - 1].time_ns;
        if (track != TRACK_SPIKE && (count != count_until(run, time_ns) || time_ns >= whole->to_ns))
            continue;
        if (track == TRACK_LOW && has_exited(whole, run, count, held))
            continue;
        uint64_t bytes = heap_after(whole, run, count, held);
        if (best == SIZE_MAX || (track == TRACK_LOW ? bytes < best_bytes : bytes > best_bytes)) {
            best = count;
            best_bytes = bytes;
        }
    }
    return best;
}

/* Returns the track's highest heap. */
static uint64_t check_track(const report *whole, const random_run *run, const heap_course *course,
                            course_track track)
{
    uint64_t *held = memory_allocate(whole->sites.count + 1, sizeof *held), highest_bytes = 0;
    uint64_t *drawn = memory_allocate(whole->sites.count + 1, sizeof *drawn);
    for (size_t step = 0; step < course->step_count; step++) {
        const course_moment *shown = &course->steps[step].moments[track];
        period times = {step * course->step_ns, (step + 1) * course->step_ns};
        size_t best = find_best(whole, run, track, times, held);
        assert_int_equal(shown->known, best != SIZE_MAX);
        if (!shown->known)
            continue;
        assert_int_equal(shown->time_ns / course->step_ns, step);
        if (track != TRACK_SPIKE)
            assert_int_equal(count_until(run, shown->time_ns), best);
        assert_int_equal(shown->live_bytes, heap_after(whole, run, best, held));
        for (uint32_t id = 1; id <= whole->sites.count; id++) {
            int64_t changes[COURSE_STEPS];
            heap_course_changes(&course->sites.items[id], track, changes);
            drawn[id] += (uint64_t)changes[step];
            assert_int_equal(drawn[id], held[id]);
        }
        highest_bytes = number_max(highest_bytes, shown->live_bytes);
    }
    free(held);
    free(drawn);
    return highest_bytes;
}

/* However little room there is, a click finds the largest site. */
static void check_choice(const report *whole, const random_run *run, const heap_course *course)
{
    uint64_t *held = memory_allocate(course->sites.count, sizeof *held);
    bool *chosen = memory_allocate(course->sites.count, sizeof *chosen);
    course_sites_choose(&course->sites, 1, chosen);
    for (size_t step = 0; step < course->step_count; step++) {
        uint64_t time_ns = course->steps[step].moments[TRACK_HIGH].time_ns;
        heap_after(whole, run, count_until(run, time_ns), held);
        uint64_t largest_bytes = 0, largest_chosen_bytes = 0;
        for (size_t id = 1; id < course->sites.count; id++) {
            largest_bytes = number_max(largest_bytes, held[id]);
            largest_chosen_bytes = number_max(largest_chosen_bytes, chosen[id] ? held[id] : 0);
        }
        assert_int_equal(largest_chosen_bytes, largest_bytes);
    }
    free(held);
    free(chosen);
}

static void check_activity(const random_run *run, const span_activity *activity)
{
    for (const event *next = run->events.items; next < run->events.items + run->events.count;
         next++) {
        uint32_t row = next->kind == EVENT_SPAN_BEGIN ? activity->row_of_span[next->span] : 0;
        if (row == 0 || next->time_ns > activity->whole.end_ns)
            continue;
        period periods[ACTIVITY_CELLS];
        size_t count = span_activity_periods(activity, row - 1, periods), covering = 0;
        for (size_t i = 0; i < count; i++)
            covering += periods[i].start_ns <= next->time_ns && next->time_ns < periods[i].end_ns;
        assert_int_equal(covering, 1);
    }
}

static void each_track_shows_the_right_heap_and_every_call_is_in_a_lane(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        recording *run = recording_start(seed, 1 << 30);
        recording_add(run, EVENTS);
        recording_finish(run);
        const char *path = run->path;
        report_options options = {.paths = {&path, 1, 1}};
        report *whole = report_create(&options, &run->failure);
        assert_non_null(whole);

        span_activity activity;
        span_activity_init(&activity, whole->profile, MOST_PATHS, (period){0, whole->to_ns});
        heap_course course;
        assert_true(heap_course_find(whole, &activity, &course, &run->failure));
        assert_true(course.step_count > 10 && activity.rows.count > 0);
        assert_int_equal(check_track(whole, &run->run, &course, TRACK_SPIKE),
                         whole->profile->figures.totals[ORIGIN_HEAP].peak_bytes);
        check_track(whole, &run->run, &course, TRACK_HIGH);
        check_track(whole, &run->run, &course, TRACK_LOW);
        check_choice(whole, &run->run, &course);
        check_activity(&run->run, &activity);
        heap_course_free(&course);
        span_activity_free(&activity);
        report_destroy(whole);
        recording_destroy(run);
    }
}

/* A run whose processes all end with blocks still live, `idle_ns` before it does. */
static recording *record_to_the_exit(uint64_t seed, size_t count, uint64_t idle_ns)
{
    recording *self = recording_start(seed, 1 << 30);
    recording_add(self, count);
    for (uint32_t id = 1; id < self->summary.catalog.processes.count; id++) {
        process *one = &self->summary.catalog.processes.items[id];
        if (one->end != END_NONE)
            continue;
        one->end = END_EXIT;
        one->end_ns = self->run.time_ns;
        *ARRAY_PUSH(self->run.events) =
            (event){.kind = EVENT_PROCESS_END, .process = id, .time_ns = one->end_ns};
    }
    recording_add(self, 0);
    self->run.time_ns += idle_ns;
    recording_finish(self);
    return self;
}

static uint64_t live_at(report_options options, const char *at)
{
    options.at = at;
    report *then = report_create(&options, &(error){""});
    assert_non_null(then);
    uint64_t live_bytes = then->profile->figures.totals[ORIGIN_HEAP].live_bytes;
    report_destroy(then);
    return live_bytes;
}

/* Checks every tenth step, from the last one back. */
static void assert_moments_equal_at(report_options options)
{
    error failure = {""};
    report *whole = report_create(&options, &failure);
    assert_non_null(whole);
    span_activity activity;
    span_activity_init(&activity, whole->profile, 1, (period){whole->from_ns, whole->to_ns});
    heap_course course;
    assert_true(heap_course_find(whole, &activity, &course, &failure));
    for (size_t back = 0; back < course.step_count; back += 10) {
        const course_moment *moments = course.steps[course.step_count - 1 - back].moments;
        assert_true(moments[TRACK_HIGH].known);
        for (course_track track = TRACK_HIGH; track <= TRACK_LOW; track++) {
            char at[32];
            snprintf(at, sizeof at, "%juns", (uintmax_t)moments[track].time_ns);
            if (moments[track].known)
                assert_int_equal(moments[track].live_bytes, live_at(options, at));
        }
    }
    heap_course_free(&course);
    span_activity_free(&activity);
    report_destroy(whole);
}

static void a_moment_equals_at_after_an_exit_and_after_the_end_of_a_shorter_file(void **state)
{
    (void)state;
    recording *brief = record_to_the_exit(1, 300, 0), *slow = record_to_the_exit(2, EVENTS, 0);
    assert_true(2 * brief->run.time_ns < slow->run.time_ns);
    /* This one ends at a round time, which is the one that its last step would like to name. */
    const uint64_t round_ns = 100000000000;
    recording *idle = record_to_the_exit(1, 300, round_ns - brief->run.time_ns);
    const char *both[] = {brief->path, slow->path}, *alone = idle->path;
    char half[32];
    snprintf(half, sizeof half, "%juns", (uintmax_t)brief->run.time_ns / 2);

    assert_moments_equal_at((report_options){.paths = {both, 2, 2}});
    assert_moments_equal_at((report_options){.paths = {both, 2, 2}, .filter.from = half});
    assert_moments_equal_at((report_options){.paths = {both, 1, 1}, .filter.from = half});
    assert_moments_equal_at((report_options){.paths = {&alone, 1, 1}});

    uint64_t brief_left = brief->summary.figures.totals[ORIGIN_HEAP].live_bytes;
    assert_true(brief_left > 0);
    assert_int_equal(live_at((report_options){.paths = {both, 2, 2}}, "end"),
                     brief_left + slow->summary.figures.totals[ORIGIN_HEAP].live_bytes);
    recording_destroy(brief);
    recording_destroy(slow);
    recording_destroy(idle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_track_shows_the_right_heap_and_every_call_is_in_a_lane),
        cmocka_unit_test(a_moment_equals_at_after_an_exit_and_after_the_end_of_a_shorter_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
