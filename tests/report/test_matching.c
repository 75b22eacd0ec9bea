/* How typed names find spans, functions and instants, and what a near miss is told. */
#include "analyzer/replay/selection.h"
#include "common/base/suggest.h"
#include "common/model/span_match.h"
#include "tests/support/drawn_profile.h"

static suggestion_hint hint_for(const char *typed)
{
    const char *names[] = {"parse", "parser", "render", "Load", "index_all", NULL, "parse"};
    suggestion near = suggest_start(typed);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        suggest_offer(&near, names[i]);
    return suggest_hint(&near);
}

static void only_the_nearest_names_are_offered(void **state)
{
    (void)state;
    assert_string_equal(hint_for("prase").text, " (did you mean \"parse\"?)");
    assert_string_equal(hint_for("parsed").text, " (did you mean \"parse\" or \"parser\"?)");
    assert_string_equal(hint_for("LOAD").text, " (did you mean \"Load\"?)");
    assert_string_equal(hint_for("index").text, " (did you mean \"index_all\"?)");
    assert_string_equal(hint_for("banana").text, "");
    assert_string_equal(hint_for("").text, "");
}

static void a_pattern_matches_the_end_of_a_path_in_whole_names(void **state)
{
    (void)state;
    profile drawn;
    drawn_start(&drawn);
    uint32_t outer = drawn_span(&drawn, 0, "load", 1, 0),
             inner = drawn_span(&drawn, outer, "parse", 1, 0);
    uint32_t odd = drawn_span(&drawn, inner, "GET /a\\b", 1, 0);
    const struct {
        const char *pattern;
        uint32_t span; /* the only one that it matches */
    } cases[] = {{"load", outer},
                 {"/load", outer},
                 {"parse", inner},
                 {"load/parse", inner},
                 {"/load/parse", inner},
                 {"/parse", 0},
                 {"arse", 0},
                 {"pars", 0},
                 {"x/load", 0},
                 {"load/", 0},
                 {"", 0},
                 {"/", 0},
                 {"GET /a\\b", odd},
                 {"parse/GET \\/a\\\\b", odd},
                 {"a\\b", 0}};
    span_index spans = span_index_make(&drawn.catalog);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const span_id_list *found = span_index_find(&spans, cases[i].pattern);
        assert_int_equal(found->count, cases[i].span != 0);
        assert_int_equal(found->count > 0 ? found->items[0] : 0, cases[i].span);
    }
    span_index_free(&spans);

    error failure;
    assert_false(span_pattern_refuse(&drawn.catalog, "laod/parse", &failure));
    assert_string_equal(failure.text,
                        "no span named \"laod/parse\" (did you mean \"load/parse\"?)");
    profile_free(&drawn);
}

static void a_function_matches_whole_or_by_wildcard_and_never_by_a_part(void **state)
{
    (void)state;
    profile drawn;
    drawn_start(&drawn);
    drawn_origin(&drawn, "/a.cpp", "main:1 parse(int):2", (cost){0});
    drawn_origin(&drawn, "/a.cpp", "main:1 parse_all:3", (cost){0});
    drawn_origin(&drawn, "/a.cpp", "main:1 scoped:4", (cost){0});
    drawn.catalog.frames.items[4].function =
        string_pool_add(&drawn.catalog.strings, "json::parse()");
    site_index *index = site_index_create(&drawn.catalog, NULL);
    const struct {
        const char *pattern;
        unsigned origins; /* a bit for each */
    } cases[] = {{"parse", 5}, {"json::parse", 4}, {"parse*", 7},     {"*_all", 2},
                 {"main", 7},  {"pars", 0},        {"parse(int)", 1}, {"son::parse", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *pattern = cases[i].pattern;
        filter_options options = {.functions = {&pattern, 1, 1}};
        selection kept;
        error failure;
        assert_int_equal(selection_make(&drawn.catalog, index, &options, &kept, &failure),
                         cases[i].origins != 0);
        assert_int_equal(kept.origins[1] | kept.origins[2] << 1 | kept.origins[3] << 2,
                         cases[i].origins);
        selection_free(&kept);
    }
    site_index_destroy(index);
    profile_free(&drawn);
}

static void an_instant_is_a_mark_or_else_a_time(void **state)
{
    (void)state;
    profile drawn;
    drawn_start(&drawn);
    const char *marks[] = {"tick", "tick", "5"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        *ARRAY_PUSH(drawn.catalog.marks) = (mark){1, 100 * (i + 1), marks[i]};
    const struct {
        const char *text;
        uint32_t after_mark;
        instant wanted;
    } cases[] = {{"tick", 0, {100, 1, false}},      {"tick", 1, {200, 2, false}},
                 {"tick#2", 0, {200, 2, false}},    {"5", 0, {300, 3, false}},
                 {"2", 0, {2000000000, 0, false}},  {"0.29 s", 0, {290000000, 0, false}},
                 {"1.5ms", 0, {1500000, 0, false}}, {"2min", 0, {120000000000, 0, false}}};
    instant found;
    error failure;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(instant_parse(&drawn, cases[i].text, cases[i].after_mark, &found, &failure));
        assert_int_equal(found.time_ns, cases[i].wanted.time_ns);
        assert_int_equal(found.mark, cases[i].wanted.mark);
    }
    const char *wrong[] = {"", "-1", "1x", ".", "1,5s", "tick#3", "tick#0", "tock"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(instant_parse(&drawn, wrong[i], 0, &found, &failure));
    assert_non_null(strstr(failure.text, "did you mean \"tick\""));
    profile_free(&drawn);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_nearest_names_are_offered),
        cmocka_unit_test(a_pattern_matches_the_end_of_a_path_in_whole_names),
        cmocka_unit_test(a_function_matches_whole_or_by_wildcard_and_never_by_a_part),
        cmocka_unit_test(an_instant_is_a_mark_or_else_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
