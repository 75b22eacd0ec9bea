#include "analyzer/query/report.h"
#include "tests/support/drawn_profile.h"

typedef struct {
    profile drawn[2]; /* before and after */
    report *reports[2];
    diff changes;
} comparison;

static int start(void **state)
{
    comparison *self = *state = memory_allocate(1, sizeof *self);
    drawn_start(&self->drawn[0]);
    drawn_start(&self->drawn[1]);
    return 0;
}

static int finish(void **state)
{
    comparison *self = *state;
    diff_free(&self->changes);
    for (size_t side = 0; side < 2; side++) {
        report_destroy(self->reports[side]);
        profile_free(&self->drawn[side]);
    }
    free(self);
    return 0;
}

static void add(comparison *self, size_t side, const char *file, const char *stack, uint64_t calls)
{
    drawn_origin(&self->drawn[side], file, stack,
                 (cost){.calls = calls, .bytes = 100 * calls, .peak_bytes = 10 * calls});
}

static const diff *compare(comparison *self)
{
    static const report_options options;
    for (size_t side = 0; side < 2; side++)
        self->reports[side] = report_from_profile(&self->drawn[side], &options);
    diff_make(&self->drawn[0], &self->reports[0]->sites, &self->drawn[1], &self->reports[1]->sites,
              METRIC_PEAK, &self->changes);
    return &self->changes;
}

static void moved_lines_folders_files_and_signatures_make_no_rows(void **state)
{
    add(*state, 0, "/old/app.cpp", "main:1 parse(int):10", 5);
    add(*state, 0, "/old/app.cpp", "main:1 parse(int):12", 7);
    add(*state, 0, "/old/app.cpp", "main:2 load():20", 3);
    add(*state, 1, "/new/app.cpp", "main:9 parse(long, bool):40", 12);
    add(*state, 1, "/new/loader.cpp", "main:9 load():5", 3);
    assert_int_equal(compare(*state)->sites.count, 0);
}

static void renaming_extracting_and_splitting_make_no_rows_and_hide_no_change(void **state)
{
    add(*state, 0, "/a.c", "old_name:1", 5);
    add(*state, 1, "/a.c", "new_name:1", 5);
    add(*state, 0, "/a.c", "long_one:1", 30);
    add(*state, 1, "/a.c", "long_one:1", 10);
    add(*state, 1, "/a.c", "extracted:1", 20);
    add(*state, 0, "/b.c", "both:1", 15);
    add(*state, 1, "/b.c", "first:1", 7);
    add(*state, 1, "/b.c", "second:1", 8);
    add(*state, 0, "/a.c", "worse:1", 100);
    add(*state, 1, "/a.c", "worse:2", 101);
    const diff *changes = compare(*state);
    assert_int_equal(changes->sites.count, 1);
    assert_string_equal(changes->sites.items[0].function, "worse");
    assert_int_equal(changes->sites.items[0].line, 2);
    assert_int_equal(changes->sites.items[0].before[ORIGIN_HEAP].calls, 100);
    assert_int_equal(changes->sites.items[0].after[ORIGIN_HEAP].calls, 101);
    assert_int_equal(changes->moved_count, 7);
}

static void a_function_that_shrank_has_the_old_line_that_lost_most(void **state)
{
    add(*state, 0, "/a.c", "main:8", 20);
    add(*state, 0, "/a.c", "main:9", 50);
    add(*state, 0, "/a.c", "main:10", 40);
    add(*state, 1, "/a.c", "main:7", 1);
    assert_int_equal(compare(*state)->sites.items[0].line, 9);
}

static void opposite_changes_in_functions_that_remain_are_both_rows(void **state)
{
    add(*state, 0, "/a.c", "rises:1", 10);
    add(*state, 1, "/a.c", "rises:1", 20);
    add(*state, 0, "/a.c", "falls:1", 20);
    add(*state, 1, "/a.c", "falls:1", 10);
    add(*state, 1, "/b.c", "added:1", 50);
    const diff *changes = compare(*state);
    assert_int_equal(changes->sites.count, 3);
    assert_string_equal(changes->sites.items[0].function, "added");
    assert_int_equal(changes->sites.items[0].site_before, 0);
}

static void spans_are_matched_by_their_whole_path(void **state)
{
    profile *drawn = ((comparison *)*state)->drawn;
    drawn_span(&drawn[0], drawn_span(&drawn[0], 0, "load", 1, 900), "parse", 4, 400);
    drawn_span(&drawn[0], 0, "gone", 1, 5);
    drawn_span(&drawn[1], 0, "parse", 1, 50);
    drawn_span(&drawn[1], drawn_span(&drawn[1], 0, "load", 1, 900), "parse", 4, 100);
    const diff *changes = compare(*state);
    const uint32_t wanted[][3] = {{2, 3, true}, {0, 1, true}, {3, 0, true}, {1, 2, false}};
    assert_int_equal(changes->spans.count, COUNT_OF(wanted));
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        assert_int_equal(changes->spans.items[i].span_before, wanted[i][0]);
        assert_int_equal(changes->spans.items[i].span_after, wanted[i][1]);
        assert_int_equal(changes->spans.items[i].changed, wanted[i][2]);
    }
}

static increase_list check(comparison *self, const char *text)
{
    if (self->reports[0] == NULL)
        compare(self);
    compared_run runs[2];
    for (size_t side = 0; side < 2; side++)
        runs[side] = (compared_run){&self->drawn[side], false, self->reports[side]->index,
                                    &self->reports[side]->sites, NULL};
    increase_list list = {0};
    error failure;
    if (!increase_parse(text, &list, &failure) ||
        !increase_check(&list, runs[0], runs[1], &failure))
        fail_msg("%s", failure.text);
    return list;
}

static bool all_hold(comparison *self, const char *text)
{
    increase_list list = check(self, text);
    bool held = true;
    for (size_t i = 0; i < list.count; i++)
        held = held && list.items[i].status == VERDICT_HELD;
    increase_free(&list);
    return held;
}

static void a_limit_on_an_increase_holds_up_to_its_very_figure(void **state)
{
    comparison *self = *state;
    add(self, 0, "/a.c", "f:1", 1000);
    add(self, 1, "/a.c", "f:1", 1050);
    drawn_span(&self->drawn[0], 0, "a::b", 1, 2000);
    drawn_span(&self->drawn[1], 0, "a::b", 1, 3024);
    const char *kept[] = {"peak<=5%", " Allocations \u2264 +50, allocated <= 5 kB,", "live<=0%",
                          "a::b: allocated<=1KiB", "\"a::b\": Allocated_bytes\u00a0<= 52% # why"};
    const char *broken[] = {"peak<=4.9 %", "peak<=5%,allocations<=49", "a::b: allocated<=1kB"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_true(all_hold(self, kept[i]));
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_false(all_hold(self, broken[i]));
}

static void a_limit_on_an_increase_never_holds_unmeasured_on_either_side(void **state)
{
    comparison *self = *state;
    const char *limit = "work: copied<=1GB";
    for (profile *side = self->drawn; side < self->drawn + 2; side++)
        drawn_span(side, 0, "work", 1, 10);
    for (profile *side = self->drawn; side < self->drawn + 2; side++) {
        const run_facts whole = side->run;
        run_facts faulty[] = {whole, whole, whole, whole, whole};
        faulty[0].state = STATE_TRUNCATED;
        faulty[1].state = STATE_RUNNING;
        faulty[2].sample_bytes = 4096;
        faulty[3].lost_events = 1;
        faulty[4].copies = false;
        for (size_t i = 0; i < COUNT_OF(faulty); i++) {
            side->run = faulty[i];
            assert_false(all_hold(self, limit));
        }
        side->run = whole;
        span_figures *work = &side->figures.spans.items[1];
        work->unmeasured_calls = 1;
        assert_false(all_hold(self, limit));
        work->unmeasured_calls = 0;
        assert_true(all_hold(self, limit));
    }
}

static void a_new_span_rises_from_zero_and_one_that_is_gone_fails(void **state)
{
    comparison *self = *state;
    drawn_span(&self->drawn[0], 0, "gone", 1, 10);
    drawn_span(&self->drawn[1], 0, "new", 1, 10);
    assert_true(all_hold(self, "new: allocated<=10"));
    assert_false(all_hold(self, "new: allocated<=9"));
    assert_false(all_hold(self, "gone: allocated<=10"));
}

/* One line is behind the broken limit, and no other is named. */
static void assert_blames(comparison *self, const char *limit, const char *file, uint32_t line,
                          uint64_t rise)
{
    increase_list list = check(self, limit);
    const explanation *why = &list.items[0].why;
    assert_int_equal(why->site_count, 1);
    assert_string_equal(why->sites[0].where->file, file);
    assert_int_equal(why->sites[0].where->line, line);
    assert_int_equal(why->sites[0].amount, rise);
    increase_free(&list);
}

static void of_two_functions_with_one_name_the_one_that_rose_is_blamed(void **state)
{
    comparison *self = *state;
    for (size_t side = 0; side < 2; side++) {
        uint64_t tree_calls = side == 0 ? 10 : 30;
        add(self, side, "/src/lexer.c", "grow:2", 100);
        add(self, side, "/src/tree.c", "grow:4", tree_calls);
        add(self, side, "/src/other/tree.c", "grow:4", 50);
        add(self, side, "/src/main.c", "outside:1", side == 0 ? 1 : 900);
        uint32_t span = drawn_span(&self->drawn[side], 0, "parse", 1, 100 * (150 + tree_calls));
        for (size_t id = 1; id <= 3; id++)
            self->drawn[side].catalog.origins.items[id].span = span;
    }
    assert_blames(self, "parse: allocated<=10%", "/src/tree.c", 4, 2000);
}

/* Each build has the calls of one function's lines, and the later build has moved them all. */
static void within_a_function_only_the_line_that_rose_is_blamed(void **state)
{
    static const struct {
        uint64_t calls[2][4];
        uint32_t blamed, rise;
    } cases[] = {
        {{{900, 10}, {900, 30}}, 1, 20},
        {{{100, 200, 50}, {200, 200, 50}}, 0, 100}, /* it now costs what its neighbour does */
        {{{900, 10}, {40, 900, 10}}, 0, 40},        /* a new line */
        {{{900, 10}, {500, 900}}, 0, 490},          /* one came, and one went */
        {{{900, 10}, {10, 900, 7}}, 2, 7},          /* two changed places */
        {{{5, 900, 10}, {900, 70}}, 1, 60},         /* one went */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        finish(state);
        start(state);
        for (uint32_t side = 0; side < 2; side++) {
            for (uint32_t rank = 0; cases[i].calls[side][rank] > 0; rank++) {
                char stack[32];
                snprintf(stack, sizeof stack, "load:%u", 10 + side + rank);
                add(*state, side, side == 0 ? "/old/a.c" : "/new/a.c", stack,
                    cases[i].calls[side][rank]);
            }
        }
        assert_blames(*state, "allocations<=0", "/new/a.c", 11 + cases[i].blamed, cases[i].rise);
    }
}

static void a_renamed_function_is_not_blamed(void **state)
{
    add(*state, 0, "/a.c", "read:1", 900);
    add(*state, 0, "/a.c", "keep:5", 1);
    add(*state, 1, "/a.c", "load:1", 900);
    add(*state, 1, "/a.c", "keep:5", 3);
    assert_blames(*state, "peak<=0", "/a.c", 5, 20);
}

static void a_limit_that_is_unclear_is_an_error(void **state)
{
    (void)state;
    const char *texts[] = {
        "",         ",",           "peak",          "peak<5%",           "peek<=5%",
        "peak<=",   "peak<=%",     "peak<=-5%",     "peak<=nan%",        "peak<=1.2.3%",
        "peak<=5M", "copies<=1kB", "copies<=1,900", "peak<=5% copies<=0"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        increase_list list = {0};
        error failure;
        if (increase_parse(texts[i], &list, &failure))
            fail_msg("\"%s\" is accepted", texts[i]);
        increase_free(&list);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(moved_lines_folders_files_and_signatures_make_no_rows),
        TEST(renaming_extracting_and_splitting_make_no_rows_and_hide_no_change),
        TEST(a_function_that_shrank_has_the_old_line_that_lost_most),
        TEST(opposite_changes_in_functions_that_remain_are_both_rows),
        TEST(spans_are_matched_by_their_whole_path),
        TEST(a_limit_on_an_increase_holds_up_to_its_very_figure),
        TEST(a_limit_on_an_increase_never_holds_unmeasured_on_either_side),
        TEST(a_new_span_rises_from_zero_and_one_that_is_gone_fails),
        TEST(of_two_functions_with_one_name_the_one_that_rose_is_blamed),
        TEST(within_a_function_only_the_line_that_rose_is_blamed),
        TEST(a_renamed_function_is_not_blamed),
        TEST(a_limit_that_is_unclear_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
