/* Which pages of a region are taken for the kernel's page of zeroes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "recorder/inspect/memory_map.h"

/* In the second region, RSS includes the shared page. The first could look as it does because it
 * has grown since, so its shared page must stay listed. */
static void shared_pages_beyond_rss_are_zeroes_and_stay_listed(void **state)
{
    (void)state;
    memory_map map;
    memory_map_parse(&map,
                     memory_copy_text("10000-12000 rw-p 00000000 00:00 0\nRss: 4 kB\n"
                                      "20000-22000 rw-p 00000000 00:00 0\nRss: 8 kB\n"),
                     0x1000);
    for (uint64_t start = 0x10000; start <= 0x20000; start += 0x10000) {
        memory_map_add_pages(&map, (address_range){start | PAGE_RESIDENT, 0x1000});
        memory_map_add_pages(&map, (address_range){(start + 0x1000) | PAGE_SHARED, 0x1000});
    }
    memory_map_mark_zero_pages(&map);
    assert_int_equal(map.runs.count, 4);
    for (size_t i = 0; i < map.runs.count; i++)
        assert_int_equal(map.runs.items[i].is_zeroes, i == 1);
    memory_map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_pages_beyond_rss_are_zeroes_and_stay_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
