/* Verdicts on budgets, and the budget file that is written from a run. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "analyzer/render/budgets.h"
#include "common/base/text.h"
#include "tests/support/naive_span_match.h"
#include "tests/support/typed_file.h"

typedef struct {
    profile run;
    bool replayed;
    budget_list budgets;
    site_list sites;
    verdict_list verdicts;
} fixture;

static void begin(fixture *self)
{
    *self = (fixture){0};
    profile_init(&self->run);
    self->run.run = (run_facts){.state = STATE_COMPLETE, .recorded_ns = 1, .copies = true};
    ARRAY_EXTEND(self->run.figures.spans, 1);
    ARRAY_EXTEND(self->run.figures.origins, 1);
    *ARRAY_PUSH(self->run.catalog.modules) = (module){"/home/user/app", ""};
}

static void end(fixture *self)
{
    verdicts_free(&self->verdicts);
    budget_list_free(&self->budgets);
    ARRAY_FREE(self->sites);
    profile_free(&self->run);
}

static span_figures *add_span(fixture *self, uint32_t parent, const char *name, uint64_t worst)
{
    run_catalog *catalog = &self->run.catalog;
    *ARRAY_PUSH(catalog->spans) = (span_path){parent, string_pool_add(&catalog->strings, name)};
    span_figures *span = ARRAY_PUSH(self->run.figures.spans);
    span->calls = 2;
    span->worst = (call_cost){worst, worst, worst, worst, worst, worst, .duration_ns = 0};
    return span;
}

static void add_site(fixture *self, uint32_t span, const char *function, uint64_t bytes)
{
    run_catalog *catalog = &self->run.catalog;
    uint32_t id = (uint32_t)catalog->frames.count;
    ARRAY_PUSH(catalog->frames)->function = string_pool_add(&catalog->strings, function);
    *ARRAY_PUSH(catalog->locations) = (location){1, id, 1, .offset = id};
    ARRAY_PUSH(catalog->stacks)->location = id;
    *ARRAY_PUSH(catalog->origins) = (origin){.stack = id, .span = span};
    *ARRAY_PUSH(self->run.figures.origins) = (cost){.calls = 1, .bytes = bytes};
}

/* Returns the first verdict. */
static const verdict *check(fixture *self, const char *text)
{
    verdicts_free(&self->verdicts);
    budget_list_free(&self->budgets);
    error failure;
    if (!budget_list_add_file(&self->budgets, typed_file(text, strlen(text)), &failure))
        fail_msg("%s", failure.text);
    site_index *index = site_index_create(&self->run.catalog, NULL);
    site_index_sum(index, self->run.figures.origins.items, self->run.figures.origins.count,
                   &self->sites);
    budgets_check(&self->budgets, &self->run, self->replayed, index, &self->sites, &self->verdicts);
    site_index_destroy(index);
    return &self->verdicts.items[0];
}

static void assert_unmeasured(fixture *self, const char *text, const char *reason)
{
    const verdict *first = check(self, text);
    assert_int_equal(first->status, VERDICT_UNMEASURED);
    assert_non_null(strstr(first->reason, reason));
    assert_true(verdicts_count(&self->verdicts, VERDICT_HELD) < self->verdicts.count);
}

static void the_worst_call_of_all_matching_paths_decides(void **state)
{
    (void)state;
    fixture test;
    begin(&test);
    add_span(&test, 0, "parse", 100);
    add_span(&test, 0, "load", 500);
    add_span(&test, 2, "parse", 300);
    assert_int_equal(check(&test, "parse: peak <= 300")->status, VERDICT_HELD);
    assert_int_equal(check(&test, "parse: peak <= 299")->status, VERDICT_BROKEN);
    assert_int_equal(test.verdicts.items[0].actual, 300);
    assert_int_equal(test.verdicts.items[0].calls, 4);
    assert_int_equal(check(&test, "/parse: peak <= 100")->status, VERDICT_HELD);
    end(&test);
}

static void a_failure_blames_the_top_sites_inside_its_span(void **state)
{
    (void)state;
    fixture test;
    begin(&test);
    add_span(&test, 0, "load", 100);
    add_span(&test, 1, "parse", 90);
    add_site(&test, 0, "outside", 999);
    add_site(&test, 1, "third", 20);
    add_site(&test, 1, "fourth", 10);
    add_site(&test, 2, "first", 40);
    add_site(&test, 2, "second", 30);
    const verdict *broken = check(&test, "load: allocated <= 0");
    assert_int_equal(broken->why.site_count, 3);
    assert_string_equal(broken->why.sites[0].where->function, "first");
    assert_string_equal(broken->why.sites[1].where->function, "second");
    assert_int_equal(broken->why.sites[2].amount, 20);
    end(&test);
}

static void an_inexact_run_fails_every_budget(void **state)
{
    (void)state;
    static const struct {
        run_facts run;
        const char *reason;
    } cases[] = {{{.state = STATE_COMPLETE, .sample_bytes = 1}, "sampled"},
                 {{.state = STATE_COMPLETE, .lost_events = 1}, "lost events"},
                 {{.state = STATE_COMPLETE, .events_from_ns = 1}, "size bound"},
                 {{.state = STATE_TRUNCATED}, "truncated"},
                 {{.state = STATE_RUNNING}, "still running"}};
    fixture test;
    begin(&test);
    add_span(&test, 0, "parse", 0);
    test.replayed = true;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test.run.run = cases[i].run;
        assert_unmeasured(&test, "peak <= 1 GiB", cases[i].reason);
        assert_unmeasured(&test, "parse: peak <= 1 GiB", cases[i].reason);
        error failure;
        assert_false(render_budget_file(stdout, &test.run, true, 10, &failure));
    }
    end(&test);
}

static void what_was_not_seen_fails_only_its_own_budget(void **state)
{
    (void)state;
    fixture test;
    begin(&test);
    add_span(&test, 0, "parse", 0);
    add_span(&test, 0, "paused", 0)->unmeasured_calls = 1;
    add_span(&test, 0, "open", 0)->unfinished_calls = 1;
    add_span(&test, 0, "idle", 0)->calls = 0;
    test.run.run.copies = false;
    test.run.run.events_from_ns = 1;
    assert_int_equal(check(&test, "parse: peak <= 0")->status, VERDICT_HELD);
    assert_unmeasured(&test, "prase: peak <= 0", "did you mean \"parse\"");
    assert_unmeasured(&test, "paused: peak <= 0", "stopped");
    assert_unmeasured(&test, "open: peak <= 0", "never ended");
    assert_unmeasured(&test, "idle: peak <= 0", "never ran");
    assert_unmeasured(&test, "parse: copied <= 0", "copies were not followed");
    test.run.run.recorded_ns = 0;
    assert_unmeasured(&test, "peak <= 0", "nothing was recorded");
    end(&test);
}

static void the_index_finds_what_matching_each_span_finds(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "b", "/", "\\", ""};
    for (unsigned round = 0; round < 100; round++) {
        fixture test;
        begin(&test);
        unsigned seed = round;
        char text[8];
        for (uint32_t count = 0; count < 30; count++) {
            snprintf(text, sizeof text, "%s%s", parts[rand_r(&seed) % 5], parts[rand_r(&seed) % 5]);
            add_span(&test, (uint32_t)rand_r(&seed) % (count + 1), text, 0);
        }
        span_index spans = span_index_make(&test.run.catalog);
        for (int pattern = 0; pattern < 100; pattern++) {
            for (size_t length = 0, letter = 0; letter < 4; letter++)
                length += (size_t)snprintf(text + length, 2, "%s", parts[rand_r(&seed) % 5]);
            const span_id_list *found = span_index_find(&spans, text);
            size_t next = 0;
            for (uint32_t id = 1; id < test.run.catalog.spans.count; id++)
                if (span_matches(&test.run.catalog, id, text))
                    assert_true(next < found->count && found->items[next++] == id);
            assert_int_equal(next, found->count);
        }
        span_index_free(&spans);
        end(&test);
    }
}

static void written_budgets_hold_for_any_names_and_figures(void **state)
{
    (void)state;
    static const char *const parts[] = {"a",  "b",  "/",    "\\",     "#",  ":", " ",
                                        "\"", "\n", "\xff", "\u00a0", "<=", ""};
    for (unsigned round = 0; round < 300; round++) {
        fixture test;
        begin(&test);
        unsigned seed = round;
        enum { SPANS = 12 };
        for (uint32_t count = 1; count <= SPANS; count++) {
            char name[16] = "", *name_end = name;
            for (int left = rand_r(&seed) % 3; left >= 0; left--)
                name_end = stpcpy(name_end, parts[(size_t)rand_r(&seed) % COUNT_OF(parts)]);
            uint32_t parent = (uint32_t)rand_r(&seed) % count;
            add_span(&test, parent, name, (uint64_t)rand_r(&seed) >> (count * 2));
        }
        text_builder file;
        error failure;
        assert_true(render_budget_file(text_begin(&file), &test.run, false, 10, &failure));
        char *text = text_finish(&file);
        check(&test, text);
        assert_int_equal(test.budgets.count, SPANS + 1);
        assert_int_equal(verdicts_count(&test.verdicts, VERDICT_HELD), test.verdicts.count);
        for (size_t i = 0; i < test.verdicts.count; i++) {
            const verdict *held = &test.verdicts.items[i];
            assert_true(held->most * 10 >= held->actual * 11);
            assert_true(held->most <= held->actual * 5 / 4 + (held->actual > 0));
        }
        free(text);
        end(&test);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_worst_call_of_all_matching_paths_decides),
        cmocka_unit_test(a_failure_blames_the_top_sites_inside_its_span),
        cmocka_unit_test(an_inexact_run_fails_every_budget),
        cmocka_unit_test(what_was_not_seen_fails_only_its_own_budget),
        cmocka_unit_test(the_index_finds_what_matching_each_span_finds),
        cmocka_unit_test(written_budgets_hold_for_any_names_and_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
