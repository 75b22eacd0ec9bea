/* Growth, on histories drawn from formulas. A shape gives live bytes for a time from 0 to 1. */
#include <math.h>
#include <signal.h>

#include "analyzer/query/report.h"
#include "common/base/number.h"
#include "tests/support/drawn_profile.h"

enum { POINTS = 50, STEP_NS = 100000000, MB = 1000000 };

typedef double shape(double time);

static uint64_t dice;
static int fatal_signal; /* that ends the drawn program, or 0 */

static double noise(void)
{
    return (double)(number_scramble(dice++) % 1000) / 1000;
}

static double ramp(double time, double from, double to)
{
    return fmin(1, fmax(0, (time - from) / (to - from)));
}

#define SHAPE(name, formula)                                                                       \
    static double name(double time)                                                                \
    {                                                                                              \
        (void)time;                                                                                \
        return formula;                                                                            \
    }

SHAPE(leak, 50000 * time)
SHAPE(fast_leak, 5 * MB * time)
SHAPE(late_leak, MB *ramp(time, 0.6, 1))
SHAPE(leak_then_idle, MB *ramp(time, 0.3, 0.6))
SHAPE(leak_after_a_jump, (time > 0.1 ? 100 * MB : 0) + 50000 * time)
SHAPE(leak_under_noise, MB *time + 100000 * noise())
SHAPE(leak_freed_at_exit, 5 * MB * time * (1 - ramp(time, 0.9, 0.97)))
SHAPE(leak_freed_long_ago, time < 0.72 ? 5 * MB * time : 0)
SHAPE(last_phase, time < 0.99 ? 5 * MB * ramp(time, 0.75, 0.98) : 0)
SHAPE(leak_then_stall, 60 * MB * ramp(time, 0, 0.4))
SHAPE(trickle, 5000 * time)
SHAPE(doubling_vector, 4096 * exp2(ceil(log2(1 + 100 * time))))
SHAPE(cache, 100 * MB * ramp(time, 0, 0.2))
SHAPE(slow_cache, 100 * MB * ramp(time, 0, 0.6))
SHAPE(slower_cache, 100 * MB * ramp(time, 0, 0.7))
SHAPE(saturating_cache, 100 * MB * (1 - exp(-6 * time)))
SHAPE(jump, time > 0.5 ? 10 * MB : 0)
SHAPE(late_jump, time > 0.97 ? 10 * MB : 1000 * time)
SHAPE(working_set, MB *(1 + noise()))
SHAPE(sawtooth, 10 * MB * fmod(time * 2.99, 1))
SHAPE(draining, 5 * MB * (1 - time))
SHAPE(vast_draining, 100 * MB * (1 - time / 10))

typedef struct {
    const char *stack;
    shape *live;
} holder;

/* Gives the growing functions, joined by spaces. The program allocates until `busy_until`. */
static const char *growing(const holder *holders, size_t count, double busy_until, growth *first)
{
    profile drawn;
    drawn_start(&drawn);
    for (size_t i = 0; i < count; i++)
        drawn_origin(&drawn, "/home/app.c", holders[i].stack,
                     (cost){.calls = 1, .bytes = 1, .live_bytes = (uint64_t)holders[i].live(1)});
    for (uint64_t point = 1; point <= POINTS; point++) {
        double time = (double)point / POINTS;
        snapshot *moment = ARRAY_PUSH(drawn.figures.history);
        moment->time_ns = point * STEP_NS;
        moment->allocations = (uint64_t)(MB * fmin(time, busy_until));
        for (uint32_t i = 0; i < count; i++)
            *ARRAY_PUSH(moment->holdings) = (holding){i + 1, (uint64_t)holders[i].live(time)};
    }
    if (fatal_signal != 0) {
        drawn.catalog.processes.items[1].end = END_SIGNAL;
        drawn.catalog.processes.items[1].status = fatal_signal;
    }
    report_options options = {0};
    report *whole = report_from_profile(&drawn, &options);
    static char names[200];
    names[0] = '\0';
    for (size_t i = 0; i < whole->growing.count; i++)
        snprintf(names + strlen(names), 40, "%s%s", i > 0 ? " " : "",
                 whole->growing.items[i].function);
    if (first != NULL && whole->growing.count > 0)
        *first = whole->growing.items[0];
    report_destroy(whole);
    profile_free(&drawn);
    return names;
}

static const char *alone(shape *live)
{
    return growing(&(holder){"main:1 grow:2", live}, 1, 1, NULL);
}

static void steady_growth_is_found_whatever_else_its_stack_does(void **state)
{
    (void)state;
    shape *shapes[] = {leak, late_leak, leak_after_a_jump, leak_freed_at_exit, doubling_vector};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (strcmp(alone(shapes[i]), "grow") != 0)
            fail_msg("shape %zu is missed", i);
    for (int round = 0; round < 100; round++)
        assert_string_equal(alone(leak_under_noise), "grow");
}

static void caches_jumps_and_working_sets_are_no_growth(void **state)
{
    (void)state;
    shape *shapes[] = {cache,     slow_cache, saturating_cache, jump,
                       late_jump, sawtooth,   leak_then_idle};
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (strcmp(alone(shapes[i]), "") != 0)
            fail_msg("shape %zu counts as growth", i);
    for (int round = 0; round < 500; round++)
        assert_string_equal(alone(working_set), "");
}

static void the_rate_is_that_of_the_time_it_grew(void **state)
{
    (void)state;
    growth found = {0};
    growing(&(holder){"main:1 grow:2", late_leak}, 1, 1, &found);
    assert_in_range(found.bytes_per_second, MB / 2 - 10, MB / 2 + 10); /* 1 MB in the last 2 s */
    assert_int_equal(found.from_ns, 30 * (uint64_t)STEP_NS);
}

static void a_row_says_what_is_still_held_and_goes_once_that_is_long_freed(void **state)
{
    (void)state;
    growth found = {0};
    growing(&(holder){"main:1 grow:2", late_leak}, 1, 1, &found);
    assert_in_range(found.still_held_bytes, MB - 10, MB);
    growing(&(holder){"main:1 grow:2", leak_freed_at_exit}, 1, 1, &found);
    assert_int_equal(found.still_held_bytes, 0);
    assert_int_equal(found.to_ns, 45 * (uint64_t)STEP_NS);
    assert_string_equal(alone(leak_freed_long_ago), "");
    assert_string_equal(alone(last_phase), "");
}

static void a_leak_that_ends_in_a_stall_is_still_growth(void **state)
{
    (void)state;
    assert_string_equal(growing(&(holder){"main:1 grow:2", leak_then_stall}, 1, 0.4, NULL), "grow");
    holder brief = {"main:1 grow:2", cache};
    fatal_signal = SIGTERM;
    assert_string_equal(growing(&brief, 1, 0.2, NULL), "");
    fatal_signal = SIGKILL;
    assert_string_equal(growing(&brief, 1, 0.2, NULL), "grow");
    assert_string_equal(growing(&brief, 1, 1, NULL), "");
    fatal_signal = 0;
}

static void a_trickle_matters_only_in_a_small_heap(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 note:10", trickle}, {"main:2 fill:20", cache}};
    assert_string_equal(growing(holders, 1, 1, NULL), "note");
    assert_string_equal(growing(holders, 2, 1, NULL), "");
}

static void a_trickle_beside_a_leak_two_hundred_times_its_size_gets_no_row(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 note:10", trickle}, {"main:2 keep:20", leak_under_noise}};
    assert_string_equal(growing(holders, 2, 1, NULL), "keep");
}

#define TURN(number) SHAPE(turn_##number, MB *ramp(time, (number) / 4.0, (number) / 4.0 + 0.25))
TURN(0)
TURN(1)
TURN(2)
TURN(3)

static void stacks_that_take_turns_to_leak_are_one_whole_row(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 left:10 left:10 grow:50", turn_0},
                        {"main:1 left:10 right:20 grow:50", turn_1},
                        {"main:1 right:20 left:10 grow:50", turn_2},
                        {"main:1 right:20 right:20 grow:50", turn_3}};
    growth found = {0};
    assert_string_equal(growing(holders, 4, 1, &found), "grow");
    assert_in_range(found.grown_bytes, 4 * MB / POINTS * (POINTS - 1) - 10, 4 * MB);
}

static void behind_one_wrapper_the_caller_that_leaks_is_named(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 fill:10 make:40 grab:50", cache},
                        {"main:2 serve:5 work:20 make:40 grab:50", working_set},
                        {"main:2 serve:6 remember:30 make:40 grab:50", leak}};
    growth found = {0};
    for (int round = 0; round < 20; round++)
        assert_string_equal(growing(holders, 3, 1, &found), "remember");
    assert_int_equal(found.line, 30);
    assert_in_range(found.bytes_per_second, 9990, 10010);

    holders[2].live = fast_leak;
    holders[0].live = jump;
    assert_string_equal(growing(holders, 3, 1, NULL), "remember");
}

static void two_sites_under_one_caller_keep_their_own_figures(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 fill:10 grab:50", cache},
                        {"main:1 fill:10 take:60", cache},
                        {"main:2 keep:20 grab:50", fast_leak},
                        {"main:2 keep:20 take:60", fast_leak}};
    growth found = {0};
    assert_string_equal(growing(holders, 4, 1, &found), "keep keep");
    assert_in_range(found.still_held_bytes, 4 * MB, 5 * MB);
}

static void a_site_that_grows_under_all_its_callers_is_named_itself(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 left:10 grow:50", leak}, {"main:2 right:20 grow:50", leak}};
    growth found = {0};
    assert_string_equal(growing(holders, 2, 1, &found), "grow");
    assert_in_range(found.bytes_per_second, 19990, 20010);
}

static void growth_that_stopped_with_the_work_counts_but_a_first_filling_does_not(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 fill:10", cache}, {"main:2 script:20", leak_then_idle}};
    assert_string_equal(growing(holders, 2, 0.6, NULL), "script");
    assert_string_equal(growing(holders, 2, 1, NULL), "");
    assert_string_equal(growing(holders, 1, 0.2, NULL), "");
}

static void a_busy_loading_is_no_growth_when_a_quiet_leak_follows_it(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 fill:10", slower_cache}, {"main:2 remember:20", leak}};
    assert_string_equal(growing(holders, 2, 0.7, NULL), "remember");
}

static void memory_that_only_moves_is_no_growth_and_hides_no_leak(void **state)
{
    (void)state;
    holder holders[] = {{"main:1 migrate:5 old_form:10", draining},
                        {"main:1 migrate:6 new_form:20", fast_leak},
                        {"main:2 remember:30", leak}};
    assert_string_equal(growing(holders, 2, 1, NULL), "");
    assert_string_equal(growing(holders, 3, 1, NULL), "remember");
    holders[2].live = fast_leak;
    assert_string_equal(growing(holders, 3, 1, NULL), "remember");

    holder unrelated[] = {{"main:1 expire:10", vast_draining}, {"main:2 remember:30", leak}};
    assert_string_equal(growing(unrelated, 2, 1, NULL), "remember");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_growth_is_found_whatever_else_its_stack_does),
        cmocka_unit_test(caches_jumps_and_working_sets_are_no_growth),
        cmocka_unit_test(the_rate_is_that_of_the_time_it_grew),
        cmocka_unit_test(a_row_says_what_is_still_held_and_goes_once_that_is_long_freed),
        cmocka_unit_test(a_trickle_matters_only_in_a_small_heap),
        cmocka_unit_test(a_trickle_beside_a_leak_two_hundred_times_its_size_gets_no_row),
        cmocka_unit_test(stacks_that_take_turns_to_leak_are_one_whole_row),
        cmocka_unit_test(behind_one_wrapper_the_caller_that_leaks_is_named),
        cmocka_unit_test(two_sites_under_one_caller_keep_their_own_figures),
        cmocka_unit_test(a_site_that_grows_under_all_its_callers_is_named_itself),
        cmocka_unit_test(growth_that_stopped_with_the_work_counts_but_a_first_filling_does_not),
        cmocka_unit_test(a_leak_that_ends_in_a_stall_is_still_growth),
        cmocka_unit_test(a_busy_loading_is_no_growth_when_a_quiet_leak_follows_it),
        cmocka_unit_test(memory_that_only_moves_is_no_growth_and_hides_no_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
