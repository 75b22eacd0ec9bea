#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "recorder/output/interner.h"

enum { CALLERS = 20, CALLEES = 50 };

/* The offsets agree in their low 16 bits, and each comes in two modules. */
static void each_distinct_call_gets_one_id_however_alike_they_are(void **state)
{
    (void)state;
    run_catalog catalog;
    interner ids;
    catalog_init(&catalog);
    interner_init(&ids, &catalog);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t caller = 0; caller < CALLERS; caller++) {
            for (uint32_t i = 0; i < CALLEES; i++) {
                uint64_t offset = (uint64_t)(i / 2) << 16 | 0x1234;
                uint32_t stack = interner_stack(&ids, caller, i % 2, offset);
                assert_int_equal(stack, 1 + caller * CALLEES + i);
                assert_int_equal(catalog.stacks.items[stack].parent, caller);
                location call = catalog.locations.items[catalog.stacks.items[stack].location];
                assert_int_equal(call.module, i % 2);
                assert_int_equal(call.offset, offset);
            }
        }
    }
    assert_int_equal(catalog.locations.count, 1 + CALLEES);
    interner_free(&ids);
    catalog_free(&catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_distinct_call_gets_one_id_however_alike_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
