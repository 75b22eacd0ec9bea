/* The text report's shape, on random runs that fill every section. */
#include "analyzer/render/grid.h"
#include "analyzer/text/text.h"
#include "common/base/text.h"
#include "tests/support/store_fixture.h"

static char *rendered(const report_options *options)
{
    error failure = {""};
    report *whole = report_create(options, &failure);
    text_builder text;
    if (whole == NULL || !render_text(text_begin(&text), whole, &failure))
        fail_msg("%s", failure.text);
    report_destroy(whole);
    return text_finish(&text);
}

/* Returns the number of lines, and frees the text. */
static size_t check_lines(char *text)
{
    size_t count = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL && rest != NULL; count++) {
        char *safe = text_copy_safe(line);
        if (grid_text_width(line) > SCREEN_COLUMNS || strcmp(safe, line) != 0 ||
            text_ends_with(line, " "))
            fail_msg("line %zu is too wide, unsafe or padded: %s", count + 1, safe);
        free(safe);
    }
    free(text);
    return count;
}

static recording *record_long_names(uint64_t seed)
{
    recording *run = recording_start(seed, 1 << 30);
    run_catalog *catalog = &run->summary.catalog;
    recording_add(run, 20000);
    char name[300];
    for (size_t id = 1; id < catalog->frames.count; id += 2) {
        snprintf(name, sizeof name, "\u65e5\u672c\033[2J::%0*zu", (int)(id % 200), id);
        catalog->frames.items[id].function = string_pool_add(&catalog->strings, name);
    }
    for (size_t id = 1; id < catalog->spans.count; id++) {
        snprintf(name, sizeof name, "a\nb\xff%0*zu", (int)(id * 7 % 200), id);
        catalog->spans.items[id].name = string_pool_add(&catalog->strings, name);
    }
    for (int i = 0; i < 20; i++)
        profile_warn(&run->summary, "warning %d is a long one: %0*d and ends here", i, 10 * i, i);
    run->summary.run = (run_facts){.recorded_ns = 1, .recorder_bytes = 1, .sample_bytes = seed % 2};
    recording_finish(run);
    return run;
}

static void the_default_report_fits_a_screen_whatever_the_profile_holds(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        recording *run = record_long_names(seed);
        const char *path = run->path;
        report_options options = {.paths = {&path, 1, 1}};
        char *text = rendered(&options);
        assert_contains(text, "AT THE PEAK");
        assert_contains(text, "SPANS");
        assert_in_range(check_lines(text), 60, 70);

        options.has_top = true;
        options.top = 10;
        text = rendered(&options);
        const char *headings[] = {"HOT SITES", "THROUGHPUT", "WORST CALLS", "COPIES",
                                  "PROGRESS",  "COUNTS",     "MARKS",       "POOLS",
                                  "MAPPINGS",  "PROCESSES"};
        for (size_t i = 0; i < COUNT_OF(headings); i++)
            assert_contains(text, headings[i]);
        check_lines(text);
        recording_destroy(run);
    }
}

static void every_other_view_keeps_to_the_width(void **state)
{
    (void)state;
    recording *run = record_long_names(1), *other = record_long_names(2);
    const char *path = run->path, *sections[] = {"spans", "plot", "threads", "live"};
    const char *limit = "peak<=1%";
    report_options views[] = {{.site = 1},
                              {.what_if = true},
                              {.at = "10ms"},
                              {.sections = {sections, 4, 4}},
                              {.diff_base = other->path, .max_increases = {&limit, 1, 1}}};
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        views[i].paths = (name_list){&path, 1, 1};
        assert_true(check_lines(rendered(&views[i])) > 10);
    }
    for (metric which = 0; which < METRIC_LEAKED; which++)
        check_lines(
            rendered(&(report_options){{&path, 1, 1}, .has_metric = true, .metric = which}));

    text_builder summary;
    render_summary(text_begin(&summary), &run->summary, "it's.sqlite");
    char *text = text_finish(&summary);
    assert_contains(text, "Next: heapprof-analyze 'it'\\''s.sqlite'\n");
    assert_in_range(check_lines(text), 15, 35);
    recording_destroy(run);
    recording_destroy(other);
}

static void a_narrow_cell_keeps_the_file_and_line(void **state)
{
    (void)state;
    char function[200];
    snprintf(function, sizeof function, "space::%0150d_parse", 0);
    static const list_form FORM = {.columns = {{"", "id"}, {"site", "place"}}, .cut = CUT_NEVER};
    text_builder out;
    sheet rows = {.text = text_begin(&out), .width = SCREEN_COLUMNS};
    list_begin(&rows, &FORM);
    list_row(&rows);
    row_signed(&rows, "id", 1);
    cell_place(&rows, "place", function, "app.cpp", 12, "load");
    snprintf(function, sizeof function, "%0150d::Reader::read", 0);
    list_row(&rows);
    row_signed(&rows, "id", 2);
    cell_place(&rows, "place", "next", "app.cpp", 20, function);
    list_end(&rows, 2);
    char *text = text_finish(&out);
    assert_contains(text, "2  next  app.cpp:20 < Reader::read\n");
    assert_contains(text, "1  ...000");
    assert_contains(text, "000_parse\n     app.cpp:12\n");
    check_lines(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_report_fits_a_screen_whatever_the_profile_holds),
        cmocka_unit_test(every_other_view_keeps_to_the_width),
        cmocka_unit_test(a_narrow_cell_keeps_the_file_and_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
