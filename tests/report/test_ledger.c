/* The rules that every replay shares, on runs small enough to add up by hand. */
#include "analyzer/query/heap_course.h"
#include "analyzer/query/lifetimes.h"
#include "tests/support/store_fixture.h"

enum { MS = 1000000 };

static uint32_t add_origin(recording *run, uint32_t process_id, origin_kind kind)
{
    run_catalog *catalog = &run->summary.catalog;
    const char *function = string_pool_add(&catalog->strings, "make");
    uint32_t line = (uint32_t)catalog->origins.count; /* so that each origin is a site */
    *ARRAY_PUSH(catalog->frames) =
        (frame){function, string_pool_add(&catalog->strings, "a.c"), line};
    *ARRAY_PUSH(catalog->locations) =
        (location){1, (uint32_t)catalog->frames.count - 1, 1, .offset = line};
    *ARRAY_PUSH(catalog->stacks) = (stack_node){0, (uint32_t)catalog->locations.count - 1};
    *ARRAY_PUSH(catalog->origins) =
        (origin){process_id, (uint32_t)catalog->stacks.count - 1, 0, kind, NULL};
    return (uint32_t)catalog->origins.count - 1;
}

static void add_block_event(recording *run, event_kind kind, uint32_t origin_id, uint64_t block,
                            uint64_t size_bytes)
{
    run->run.time_ns += MS;
    *ARRAY_PUSH(run->run.events) = (event){.kind = kind,
                                           .thread = 1,
                                           .origin = origin_id,
                                           .time_ns = run->run.time_ns,
                                           .size = size_bytes,
                                           .block = block};
}

static void an_unmatched_free_changes_no_answer(void **state)
{
    (void)state;
    recording *run = recording_start(1, 1 << 30);
    uint32_t small = add_origin(run, 1, ORIGIN_HEAP), large = add_origin(run, 1, ORIGIN_HEAP);
    add_block_event(run, EVENT_ALLOC, small, 11, 100); /* at 1 ms */
    add_block_event(run, EVENT_FREE, small, 3, 300);   /* of a block that no event allocated */
    add_block_event(run, EVENT_ALLOC, large, 12, 1000);
    add_block_event(run, EVENT_FREE, large, 12, 1000); /* at 4 ms */
    recording_add(run, 0);
    recording_finish(run);

    const char *path = run->path;
    report_options options = {.paths = {&path, 1, 1}, .at = "end", .what_if = true};
    report *whole = report_create(&options, &run->failure);
    assert_non_null(whole);
    const run_catalog *catalog = &whole->profile->catalog;
    assert_int_equal(whole->profile->figures.totals[ORIGIN_HEAP].peak_bytes, 1100);
    assert_int_equal(whole->profile->figures.totals[ORIGIN_HEAP].live_bytes, 100);

    uint32_t large_site = site_index_find(whole->index, catalog->origins.items[large].stack);
    uint32_t small_site = site_index_find(whole->index, catalog->origins.items[small].stack);
    assert_int_equal(whole->peak_without_bytes[large_site - 1], 100);
    assert_int_equal(whole->peak_without_bytes[small_site - 1], 1000);

    uint32_t *groups = memory_allocate(catalog->origins.count, sizeof *groups);
    groups[small] = groups[large] = 1;
    lifetimes lived[2] = {0};
    uint64_t peak_time_ns;
    assert_true(lifetimes_find(whole, groups, 2, lived, &peak_time_ns, &run->failure));
    assert_int_equal(lived[1].max_bytes, 1100);
    assert_int_equal(lived[1].total_us, 3000 + 1000);
    free(groups);

    span_activity activity;
    span_activity_init(&activity, whole->profile, 0, (period){0, whole->to_ns});
    heap_course course;
    assert_true(heap_course_find(whole, &activity, &course, &run->failure));
    assert_int_equal(course.steps[3 * MS / course.step_ns].moments[TRACK_SPIKE].live_bytes, 1100);
    heap_course_free(&course);
    span_activity_free(&activity);
    report_destroy(whole);
    recording_destroy(run);
}

static void rise(void *context, uint32_t group, sample_weight amount, uint64_t time_ns)
{
    (void)time_ns;
    ((uint64_t *)context)[group] += amount.bytes;
}

static void fall(void *context, uint32_t group, sample_weight amount, uint64_t time_ns)
{
    (void)time_ns;
    ((uint64_t *)context)[group] -= amount.bytes;
}

static void the_end_of_a_process_frees_its_blocks_once_and_no_others(void **state)
{
    (void)state;
    recording *run = recording_start(1, 1 << 30);
    uint32_t ending = add_origin(run, 1, ORIGIN_HEAP), staying = add_origin(run, 2, ORIGIN_HEAP);
    ledger live;
    ledger_init(&live, &run->summary.catalog);
    ledger_follow(&live, ending, 0);
    ledger_follow(&live, staying, 1);
    uint64_t held_bytes[2] = {0};
    ledger_begin_file(&live, 0, &(seed_list){(live_seed[]){{ending, 70, 2}, {staying, 5, 1}}, 2, 2},
                      0, rise, held_bytes);
    ledger_add(&live, &(event){EVENT_FREE, .origin = ending, .size = 30}, rise, fall, held_bytes);
    assert_int_equal(held_bytes[0], 40);

    for (int repeat = 0; repeat < 2; repeat++) {
        ledger_add(&live, &(event){EVENT_PROCESS_END, .process = 1}, rise, fall, held_bytes);
        ledger_add(&live, &(event){EVENT_ALLOC, .origin = ending, .size = 9}, rise, fall,
                   held_bytes);
        assert_int_equal(held_bytes[0], 0);
        assert_int_equal(held_bytes[1], 5);
    }
    ledger_free(&live);
    recording_destroy(run);
}

static void only_heap_blocks_and_copies_are_weighted(void **state)
{
    (void)state;
    /* One byte in 1,024 is kept with probability 1 - exp(-1 / 1024), which is 1 in 1,024.5. */
    event block = {EVENT_ALLOC, .size = 1, .block = 7},
          amount = {EVENT_AMOUNT, .size = 1, .count = 1};
    assert_in_range(counting_weigh(&block, ORIGIN_HEAP, 1024).count, 1024, 1025);
    assert_in_range(counting_weigh(&amount, ORIGIN_COPY, 1024).count, 1024, 1025);
    assert_int_equal(counting_weigh(&block, ORIGIN_HEAP, 0).count, 1);
    assert_int_equal(counting_weigh(&block, ORIGIN_POOL, 1024).count, 1);
    assert_int_equal(counting_weigh(&block, ORIGIN_MAPPING, 1024).count, 1);
    assert_int_equal(counting_weigh(&amount, ORIGIN_COUNT, 1024).count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unmatched_free_changes_no_answer),
        cmocka_unit_test(the_end_of_a_process_frees_its_blocks_once_and_no_others),
        cmocka_unit_test(only_heap_blocks_and_copies_are_weighted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
