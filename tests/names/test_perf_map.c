/* The names in the perf maps of Node, as its versions write them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "common/debuginfo/perf_map.h"

static void assert_reads(const char *name, const char *function, const char *file)
{
    char line[200];
    perf_map_entry entry;
    snprintf(line, sizeof line, "1000 40 %s\n", name);
    assert_true(perf_map_parse(line, &entry));
    assert_string_equal(entry.function, function);
    assert_string_equal(entry.file, file);
}

static void every_tier_has_one_name(void **state)
{
    (void)state;
    assert_reads("JS:~rows app.js:1:18", "rows", "app.js");
    assert_reads("JS:*'rows app.js:1:18", "rows", "app.js");
    assert_reads("JS:o+rows app.js:1:18", "rows", "app.js");
    assert_reads("JS:o*open app.js:1:18", "open", "app.js");
    assert_reads("JS:open app.js:1:18", "open", "app.js");
    assert_reads("LazyCompile:^o app.js:1", "o", "app.js");
}

static void a_name_and_a_path_may_have_spaces(void **state)
{
    (void)state;
    assert_reads("JS:~GET the rows /srv/my app/a.js:3:1", "GET the rows", "/srv/my app/a.js");
    assert_reads("JS:~get size file:///srv/a.mjs:3:1", "size", "/srv/a.mjs");
    assert_reads("JS:~get node:internal/url:30:1", "get", "node:internal/url");
}

static void anonymous_functions_are_told_apart(void **state)
{
    (void)state;
    assert_reads("JS:~ /srv/a.js:12:7", "(anonymous from line 12)", "/srv/a.js");
    assert_reads("JS:o* a.js:40:7", "(anonymous from line 40)", "a.js");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tier_has_one_name),
        cmocka_unit_test(a_name_and_a_path_may_have_spaces),
        cmocka_unit_test(anonymous_functions_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
