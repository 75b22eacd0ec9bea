#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/base/memory.h"
#include "common/base/number.h"
#include "common/model/sampling.h"

static double keep_probability(uint64_t size, uint64_t interval_bytes)
{
    return 1 - exp(-(double)number_max(size, 1) / (double)interval_bytes);
}

/* Rounding to the nearest would be off by up to a third for sizes near the interval. */
static void the_mean_weight_is_one_over_the_probability(void **state)
{
    (void)state;
    enum { DRAWS = 40000, INTERVAL_BYTES = 64 };
    static const uint64_t sizes[] = {0, 1, 7, 50, 64, 90, 300, 1000};
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        event sampled = {.kind = i % 2 ? EVENT_AMOUNT : EVENT_ALLOC, .size = sizes[i / 2]};
        double count = 0, bytes = 0;
        for (uint64_t draw = 1; draw <= DRAWS; draw++) {
            sampled.time_ns = draw * 100000;
            sampled.block = sampled.kind == EVENT_ALLOC ? draw : 1;
            sample_weight weight = sampling_weigh(&sampled, INTERVAL_BYTES);
            count += (double)weight.count / DRAWS;
            bytes += (double)weight.bytes / DRAWS;
        }
        /* Rounding has a deviation of at most 0.5, so this allows four standard errors. */
        double probability = keep_probability(sampled.size, INTERVAL_BYTES);
        assert_true(fabs(count - 1 / probability) < 2 / sqrt(DRAWS));
        assert_true(fabs(bytes - (double)sampled.size / probability) < 2 / sqrt(DRAWS));
    }
}

static void estimates_are_unbiased_for_small_large_and_periodic_sizes(void **state)
{
    (void)state;
    enum { BLOCKS = 300000, INTERVAL_BYTES = 4096 };
    static const uint64_t patterns[][4] = {
        {16, 24, 32, 8}, {3000, 9000, 100000, 5000}, {4088, 8, 4088, 8}};
    for (size_t pattern = 0; pattern < COUNT_OF(patterns); pattern++) {
        double deviation = 0, variance = 0;
        for (uint64_t block = 1; block <= BLOCKS; block++) {
            event made = {
                .kind = EVENT_ALLOC, .block = block, .size = patterns[pattern][block % 4]};
            double size = (double)made.size;
            double probability = keep_probability(made.size, INTERVAL_BYTES);
            if ((double)number_scramble(~block) * 0x1p-64 < probability)
                deviation += (double)sampling_weigh(&made, INTERVAL_BYTES).bytes;
            deviation -= size;
            variance += size * size * (1 - probability) / probability;
        }
        assert_true(fabs(deviation) < 4 * sqrt(variance));
    }
}

static void a_free_weighs_what_its_allocation_did(void **state)
{
    (void)state;
    for (uint64_t block = 1; block < 1000; block++) {
        event made = {.kind = EVENT_ALLOC, .block = block, .size = 100};
        event freed = {.kind = EVENT_FREE, .block = block, .size = 100, .time_ns = 5, .thread = 2};
        sample_weight before = sampling_weigh(&made, 150), after = sampling_weigh(&freed, 150);
        assert_memory_equal(&before, &after, sizeof before);
    }
}

static void a_block_that_is_sure_to_be_kept_stands_for_itself(void **state)
{
    (void)state;
    event huge = {.kind = EVENT_ALLOC, .block = 1, .size = (UINT64_C(1) << 60) + 1};
    assert_int_equal(sampling_weigh(&huge, 4096).bytes, huge.size);
    assert_int_equal(sampling_weigh(&huge, 4096).count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mean_weight_is_one_over_the_probability),
        cmocka_unit_test(estimates_are_unbiased_for_small_large_and_periodic_sizes),
        cmocka_unit_test(a_free_weighs_what_its_allocation_did),
        cmocka_unit_test(a_block_that_is_sure_to_be_kept_stands_for_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
