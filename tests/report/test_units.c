/* Sizes, counts and times as they are typed and shown, and text for a terminal. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "analyzer/render/spell.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"

static void bytes_move_to_the_next_unit_when_rounding_reaches_it(void **state)
{
    (void)state;
    assert_string_equal(format_bytes(1023).text, "1023 B");
    assert_string_equal(format_bytes(1536).text, "1.5 KiB");
    assert_string_equal(format_bytes((1 << 20) - 1).text, "1.0 MiB");
    assert_string_equal(format_bytes(UINT64_MAX).text, "16.0 EiB");
}

static void counts_are_grouped_by_thousands(void **state)
{
    (void)state;
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(462033).text, "462,033");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

static void durations_keep_two_or_three_digits(void **state)
{
    (void)state;
    assert_string_equal(format_duration(85).text, "85 ns");
    assert_string_equal(format_duration(1250).text, "1.3 us");
    assert_string_equal(format_duration(999999).text, "1.0 ms");
    assert_string_equal(format_duration(610000000).text, "0.61 s");
    assert_string_equal(format_duration(900000000000).text, "15.0 min");
    assert_string_equal(format_duration(86400000000000).text, "24.0 h");
}

static void sizes_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"4096", 4096},         {"512KiB", 512 << 10},
                 {" 1.5 MB ", 1500000},  {"1,5 mib", 3 << 19},
                 {"64M", 64 << 20},      {"2Gi", 2ULL << 30},
                 {"4 KB", 4000},         {"10 bytes", 10},
                 {".5 KiB", 512},        {"1.1 KiB", 1126},
                 {"1,000,000", 1000000}, {"1_000 B", 1000},
                 {"1 048 576", 1 << 20}, {"1,024.5 kB", 1024500},
                 {"0,125 KiB", 128},     {"18446744073709551615", UINT64_MAX}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes = 0;
        error failure;
        if (!parse_size(cases[i].text, &bytes, &failure))
            fail_msg("%s", failure.text);
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void an_ambiguous_size_offers_only_spellings_that_are_read(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"1,900", "write 1900"},
                                           {"1,900 bytes", "write 1900"},
                                           {"1,900 KiB", "write 1900 or 1.900"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes;
        error failure;
        assert_false(parse_size(cases[i][0], &bytes, &failure));
        assert_string_equal(strstr(failure.text, "write"), cases[i][1]);
    }
}

static void a_bad_size_is_quoted_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "not a number"},
        {"lots", "not a number"},
        {"-1", "negative"},
        {"1,900", "ambiguous"},
        {"1,900 KiB", "ambiguous"},
        {"1.000", "ambiguous"},
        {"1.5", "whole"},
        {"1 2", "not a number"},
        {"1.2.3 MB", "not a number"},
        {"0x10", "not a number"},
        {"5 Mbit", "unknown unit"},
        {"18446744073709551616", "too large"},
        {"99999999999999999999999999999999999999999 TiB", "too large"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t bytes;
        error failure;
        assert_false(parse_size(cases[i][0], &bytes, &failure));
        assert_non_null(strstr(failure.text, cases[i][0]));
        assert_non_null(strstr(failure.text, cases[i][1]));
    }
}

static void text_cannot_steer_a_terminal(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"caf\u00e9 \U0001f600 a\\b", "caf\u00e9 \U0001f600 a\\b"},
        {"\x1b[2J\r\n\t\x7f", "\\x1b[2J\\r\\n\\t\\x7f"},
        {"\xc2\x9b \xe2\x80\xa8", "\\u009b \\u2028"},
        {"\xff \xc0\x80 \xed\xa0\x80 \xe2\x82", "\\xff \\xc0\\x80 \\xed\\xa0\\x80 \\xe2\\x82"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *safe = text_copy_safe(cases[i][0]);
        assert_string_equal(safe, cases[i][1]);
        free(safe);
    }
}

static void a_change_is_not_rounded_to_none_or_to_all(void **state)
{
    (void)state;
    assert_string_equal(spell_rise(-0.01).text, "<0.1%");
    assert_string_equal(spell_rise(12.34).text, "+12.3%");
    assert_string_equal(spell_rise(-99.99).text, "-99.9%");
    assert_string_equal(spell_rise(-100).text, "-100.0%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_move_to_the_next_unit_when_rounding_reaches_it),
        cmocka_unit_test(counts_are_grouped_by_thousands),
        cmocka_unit_test(durations_keep_two_or_three_digits),
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(an_ambiguous_size_offers_only_spellings_that_are_read),
        cmocka_unit_test(a_bad_size_is_quoted_with_its_cause),
        cmocka_unit_test(a_change_is_not_rounded_to_none_or_to_all),
        cmocka_unit_test(text_cannot_steer_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
