/* Budgets as people type and save them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "common/base/text.h"
#include "common/budget/budget_list.h"
#include "tests/support/typed_file.h"

static budget_list read_budgets(const void *bytes, size_t size)
{
    budget_list budgets = {0};
    error failure;
    if (!budget_list_add_file(&budgets, typed_file(bytes, size), &failure))
        fail_msg("%s", failure.text);
    return budgets;
}

static void assert_is_the_sample(const void *bytes, size_t size)
{
    budget_list budgets = read_budgets(bytes, size);
    assert_int_equal(budgets.count, 2);
    const budget *run = &budgets.items[0], *span = &budgets.items[1];
    assert_null(run->span);
    assert_string_equal(span->span, "read file");
    for (limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
        assert_int_equal(run->limits.given[kind], kind == LIMIT_PEAK);
        assert_int_equal(span->limits.given[kind],
                         kind == LIMIT_ALLOCATIONS || kind == LIMIT_COPIED);
    }
    assert_int_equal(run->limits.most[LIMIT_PEAK], 1536);
    assert_int_equal(span->limits.most[LIMIT_ALLOCATIONS], 10);
    assert_int_equal(span->limits.most[LIMIT_COPIED], 4000);
    budget_list_free(&budgets);
}

static void every_way_of_typing_gives_the_same_budgets(void **state)
{
    (void)state;
    static const char *const files[] = {
        "peak <= 1536\nread file: allocations <= 10, copied <= 4000\n",
        "\ufeffpeak <= 1.5 KiB\r\n\r\n\"read file\" : allocations <= 10, copied <= 4 kB,\r\n",
        "PEAK<=1,5kib\rread file:Allocations<=10,COPIED<=4KB",
        "# limits: all\n\tpeak\t<=\t1536 B # note: soft\n read file\t: allocations <= 10; copied "
        "<= 4 000 // x: y",
        "peak\u00a0\u2264\u00a01.5\u202fKiB\n\u00a0read\u00a0file\u00a0: allocations \u2264 10.0, "
        "copied_bytes =< 4_000",
        "peak <= 1.5\u00a0KiB\n\u201cread file\u201d: allocations <= 10, copied <= 4 kB\n,,\n",
        "peak <= 1536\n\"read\\u0020file\": allocations <= 10, copied <= 4000",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_is_the_sample(files[i], strlen(files[i]));
}

static void assert_is_refused_at(const char *line, const void *bytes, size_t size)
{
    budget_list budgets = {0};
    error failure;
    assert_false(budget_list_add_file(&budgets, typed_file(bytes, size), &failure));
    assert_true(text_starts_with(failure.text + strlen(TYPED_FILE), line));
    assert_non_null(strstr(failure.text, "save the file as UTF-8"));
    assert_int_equal(budgets.count, 0);
}

#define ASSERT_IS_REFUSED_AT(line, literal) assert_is_refused_at(line, literal, sizeof(literal) - 1)

static void another_encoding_is_refused_with_its_line(void **state)
{
    (void)state;
    ASSERT_IS_REFUSED_AT(":1:", "\xff\xfe#\0\n\0");
    ASSERT_IS_REFUSED_AT(":1:", "\0#\0\n");
    ASSERT_IS_REFUSED_AT(":3:", "peak <= 1\r\n\rcaf\xe9: peak <= 1");
    ASSERT_IS_REFUSED_AT(":2:", "peak <= 1\npeak <= 1\0, copies <= 0");
    ASSERT_IS_REFUSED_AT(":1:", "peak <= 1 # \xe2\x89");
}

static void a_bad_line_gets_its_file_line_and_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"allocations <= 1,900", "ambiguous"},
                                           {"peak <= 64 K", "ambiguous"},
                                           {"peek <= 1", "did you mean \"peak\""},
                                           {"rss <= 1", "unknown limit"},
                                           {"peak < 1", "needs \"<=\""},
                                           {"peak >= 1", "needs \"<=\""},
                                           {"peak <=", "no value"},
                                           {"parse:", "empty"},
                                           {"parse: # later", "empty"},
                                           {": peak <= 1", "no span"},
                                           {"peak <= 1 copies <= 2", "comma"},
                                           {"peak <= 1, peak <= 2", "twice"},
                                           {"allocations <= 1, 900", "does not start with a limit"},
                                           {"allocations <= 4 kB", "not a count"},
                                           {"allocations <= 1.5", "whole"},
                                           {"peak <= -1", "negative"},
                                           {"peak <= 5%", "unknown unit"},
                                           {"a: peak <= 1, b: peak <= 2", "one budget a line"},
                                           {"parse #2: peak <= 1", "double quotes"},
                                           {"\"parse: peak <= 1", "closing quote"},
                                           {"\"parse\" peak <= 1", "needs \":\""},
                                           {"\"a\\qb\": peak <= 1", "bad escape"},
                                           {"\"a\\u0000\": peak <= 1", "bad escape"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[128];
        int size = snprintf(text, sizeof text, "peak <= 1\r\n\r\n%s\r\n", cases[i][0]);
        budget_list budgets = {0};
        error failure;
        assert_false(budget_list_add_file(&budgets, typed_file(text, (size_t)size), &failure));
        if (!text_starts_with(failure.text, TYPED_FILE ":3: ") ||
            strstr(failure.text, cases[i][1]) == NULL)
            fail_msg("%s gave: %s", cases[i][0], failure.text);
        budget_list_free(&budgets);
    }
}

static void nothing_to_check_is_an_error(void **state)
{
    (void)state;
    budget_list budgets = {0};
    limits parsed;
    error failure;
    assert_false(budget_list_add_file(&budgets, typed_file("", 0), &failure));
    assert_false(budget_list_add_file(&budgets, typed_file("# peak <= 1\n", 12), &failure));
    assert_false(budget_list_add_text(&budgets, "--budget", " ", &failure));
    assert_false(limits_parse(" , ", &parsed, &failure));
}

static void a_qualified_name_needs_no_quotes(void **state)
{
    (void)state;
    budget_list budgets = {0};
    error failure;
    assert_true(
        budget_list_add_text(&budgets, "--budget", "load/Parser::parse: peak <= 1", &failure));
    assert_string_equal(budgets.items[0].span, "load/Parser::parse");
    budget_list_free(&budgets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_typing_gives_the_same_budgets),
        cmocka_unit_test(another_encoding_is_refused_with_its_line),
        cmocka_unit_test(a_bad_line_gets_its_file_line_and_cause),
        cmocka_unit_test(nothing_to_check_is_an_error),
        cmocka_unit_test(a_qualified_name_needs_no_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
