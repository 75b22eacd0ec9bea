/* Follows a run as the recorder does, by the pages that change, and compares with a naive tally. */
#include "common/sites/sites.h"
#include "tests/support/naive_tally.h"
#include "tests/support/store_fixture.h"

enum { STEPS = 60, STEP_EVENTS = 40, STEP_ORIGINS = 700 };

typedef struct {
    run_catalog live; /* the tally's: the run's catalog, but for the origins */
    recording *made;
    site_index *index;
    size_t given_pages, final_pages;
} follower;

static void take_page(void *context, cost_page page)
{
    follower *self = context;
    const run_catalog *saved = &self->made->summary.catalog;
    if (cost_book_update(&self->made->costs, saved, &page))
        site_index_add(self->index, &saved->origins.items[page.first], page.costs, page.count);
    if (page.is_final)
        ARRAY_RELEASE(self->live.origins, page.first, page.count);
    self->given_pages++;
    self->final_pages += page.is_final;
    free(page.costs);
}

/* Some steps end a process, and some reach a new peak, which ended processes have no part in. */
static void make_step(random_run *run, size_t step)
{
    for (size_t i = 0; i < STEP_ORIGINS; i++) {
        origin idle = {run->running[i % RANDOM_RUN_PROCESSES], .kind = i % 2 * ORIGIN_COPY};
        idle.stack = random_below(run, run->catalog->stacks.count);
        *ARRAY_PUSH(run->catalog->origins) = idle;
    }
    random_run_extend(run, STEP_EVENTS);
    if (step % 2 == 0)
        random_replace_process(run, &run->running[step / 2 % RANDOM_RUN_PROCESSES]);
    for (size_t i = 0; step % 14 == 7 && i < 20; i++) {
        random_allocate(run, run->running[0], 0);
        run->events.items[run->events.count - 1].size = run->live.items[run->live.count - 1].size =
            (uint64_t)1 << (36 + step / 7);
    }
}

static void check_sites(follower *self, run_catalog *whole, const naive_tally *model, size_t count)
{
    site_index *index = site_index_create(whole, NULL);
    site_list wanted = {0}, *found = &self->made->sites;
    site_index_sum(index, model->origins, count, &wanted);
    site_index_list(self->index, found);
    assert_int_equal(found->count, wanted.count);
    for (size_t i = 0; i < wanted.count; i++) {
        assert_string_equal(found->items[i].function, wanted.items[i].function);
        assert_memory_equal(found->items[i].costs, wanted.items[i].costs,
                            sizeof wanted.items->costs);
    }
    ARRAY_FREE(wanted);
    site_index_destroy(index);
}

static void check_file(const recording *made, const naive_tally *model, size_t count)
{
    profile loaded;
    store_close(load_profile(made->path, &loaded));
    assert_int_equal(loaded.figures.origins.count, count);
    assert_memory_equal(loaded.figures.origins.items, model->origins, count * sizeof(cost));
    assert_memory_equal(loaded.figures.totals, made->summary.figures.totals,
                        sizeof loaded.figures.totals);
    assert_memory_equal(loaded.figures.processes.items, model->processes,
                        model->catalog->processes.count * sizeof(process_figures));
    for (size_t id = 1; id < count; id++)
        assert_memory_equal(&loaded.catalog.origins.items[id], &model->catalog->origins.items[id],
                            offsetof(origin, name));
    assert_int_equal(ask_sqlite(made->path, "SELECT sum(total) FROM counts"),
                     loaded.figures.totals[ORIGIN_COUNT].bytes);
    profile_free(&loaded);
}

static void check_page(void *context, const origin *origins, const cost *costs, size_t count)
{
    naive_tally *rest = context;
    assert_memory_equal(costs, rest->origins, count * sizeof *costs);
    for (size_t i = 0; i < count; i++)
        assert_int_not_equal(origins[i].process, 0);
    rest->origins += count;
}

static void follow_run(uint64_t seed)
{
    recording *made = recording_start(seed, 1 << 30);
    random_run *run = &made->run;
    run_catalog *saved = &made->summary.catalog;
    size_t event_ends[STEPS], origin_ends[STEPS];
    for (size_t step = 0; step < STEPS; step++) {
        make_step(run, step);
        event_ends[step] = run->events.count;
        origin_ends[step] = saved->origins.count;
    }
    saved->processes.items[run->running[0]].pid = getpid(); /* or a reader waits for the end */
    run_catalog whole = *saved;
    memset(&saved->origins, 0, sizeof saved->origins);
    memset(&whole.strings, 0, sizeof whole.strings);
    follower self = {*saved, made, .index = site_index_create(saved, NULL)};
    tally *sums = tally_create(&self.live, 0);
    naive_tally model = naive_start(&whole, 0, run->last_block);

    for (size_t step = 0, next = 0; step < STEPS; step++) {
        for (size_t id = saved->origins.count; id < origin_ends[step]; id++) {
            *ARRAY_PUSH(saved->origins) = whole.origins.items[id];
            *ARRAY_PUSH(self.live.origins) = whole.origins.items[id];
        }
        for (; next < event_ends[step]; next++) {
            tally_add(sums, &run->events.items[next]);
            naive_add(&model, &run->events.items[next]);
        }
        tally_read_changes(sums, 0, &made->summary.figures, take_page, &self);
        naive_tally rest = {.origins = model.origins + 1};
        cost_book_visit(&made->costs, saved, check_page, &rest);
        assert_ptr_equal(rest.origins, model.origins + origin_ends[step]);
        /* The other commits are left out, as when a reader makes the store put them off. */
        if (step % 12 == 11) {
            check_sites(&self, &whole, &model, origin_ends[step]);
            assert_true(store_commit(made->file, &made->summary, &made->costs, &made->sites,
                                     &made->failure));
            check_file(made, &model, origin_ends[step]);
        }
        cost_book_shelve(&made->costs, saved, store_last_origin(made->file));
    }
    assert_in_range(self.final_pages, 4, made->costs.pages.count - 1);
    assert_int_equal(saved->origins.items[1].process + saved->origins.items[5000].process, 0);
    cost_book_restore(&made->costs, saved);
    assert_memory_equal(saved->origins.items, whole.origins.items,
                        whole.origins.count * sizeof(origin));

    naive_free(&model);
    tally_destroy(sums);
    site_index_destroy(self.index);
    ARRAY_FREE(self.live.origins);
    ARRAY_FREE(whole.origins);
    string_pool_free(&whole.strings);
    recording_destroy(made);
}

static void costs_stay_exact_as_processes_end_and_the_peak_moves(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 2; seed++)
        follow_run(seed);
}

typedef struct {
    unsigned given, finals; /* a bit for each page */
    cost first_costs[3];    /* of each page's first origin */
} page_log;

static void log_page(void *context, cost_page page)
{
    page_log *log = context;
    log->given |= 1U << page.first / COST_PAGE_ORIGINS;
    log->finals |= (unsigned)page.is_final << page.first / COST_PAGE_ORIGINS;
    log->first_costs[page.first / COST_PAGE_ORIGINS] = page.costs[0];
    free(page.costs);
}

static unsigned changed_pages(tally *sums, page_log *log)
{
    figures found = {0};
    log->given = 0;
    tally_read_changes(sums, 0, &found, log_page, log);
    figures_free(&found);
    return log->given;
}

/* Process N has page N - 1. */
static void only_the_pages_that_can_have_changed_are_read(void **state)
{
    (void)state;
    run_catalog catalog;
    catalog_init(&catalog);
    ARRAY_EXTEND(catalog.processes, 4);
    for (uint32_t i = 0; i < 3 * COST_PAGE_ORIGINS; i++)
        ARRAY_PUSH(catalog.origins)->process = 1 + i / COST_PAGE_ORIGINS;
    tally *sums = tally_create(&catalog, 0);
    const uint32_t second = 1 + COST_PAGE_ORIGINS, third = second + COST_PAGE_ORIGINS;
    page_log log = {0};
    tally_add(sums, &(event){EVENT_ALLOC, .origin = 1, .size = 100});
    tally_add(sums, &(event){EVENT_ALLOC, .origin = second, .size = 20});
    assert_int_equal(changed_pages(sums, &log), 7);
    assert_int_equal(changed_pages(sums, &log), 0);

    tally_add_plain_free(sums, 2, &(event){EVENT_FREE, .origin = second, .size = 20});
    assert_int_equal(changed_pages(sums, &log), 2);
    assert_int_equal(log.first_costs[1].peak_bytes, 20);
    tally_add_plain_alloc(sums, 1, &(event){EVENT_ALLOC, .origin = 1, .size = 30});
    assert_int_equal(changed_pages(sums, &log), 3);
    assert_int_equal(log.first_costs[1].peak_bytes, 0);

    tally_add(sums, &(event){EVENT_PROCESS_END, .process = 1});
    tally_add(sums, &(event){EVENT_PROCESS_END, .process = 2});
    changed_pages(sums, &log);
    assert_int_equal(log.finals, 2);
    assert_int_equal(log.first_costs[0].peak_bytes, 130);
    tally_add(sums, &(event){EVENT_ALLOC, .origin = third, .size = 131});
    assert_int_equal(changed_pages(sums, &log), 5);
    assert_int_equal(log.finals, 3);
    assert_int_equal(log.first_costs[0].peak_bytes, 0);
    assert_int_equal(log.first_costs[0].live_bytes, 130);
    tally_destroy(sums);
    catalog_free(&catalog);
}

static void releasing_a_part_of_an_array_zeroes_that_part_alone(void **state)
{
    (void)state;
    enum { ITEMS = 100000, PART = 7001 };
    uint32_t *items = memory_allocate(ITEMS, sizeof *items);
    memset(items, 0xff, ITEMS * sizeof *items);
    const size_t firsts[] = {0, 2 * PART, PART, 3 * PART + 1, ITEMS - PART};
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        memory_release(items, ITEMS, firsts[i], PART, sizeof *items);
    for (size_t i = 0; i < ITEMS; i++)
        assert_int_equal(items[i] != 0, i == 3 * PART || (i > 4 * PART && i < ITEMS - PART));
    free(items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(costs_stay_exact_as_processes_end_and_the_peak_moves),
        cmocka_unit_test(only_the_pages_that_can_have_changed_are_read),
        cmocka_unit_test(releasing_a_part_of_an_array_zeroes_that_part_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
