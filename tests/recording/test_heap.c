#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "common/base/memory.h"
#include "recorder/tracking/heap.h"

enum { ADDRESSES = 20000, STEPS = 400000 };

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 16;
}

static void sum_owner(void *sum, uint32_t owner)
{
    *(uint64_t *)sum += owner;
}

static void sum_block(void *sum, uint64_t address, const block *live)
{
    *(uint64_t *)sum += live->number * (address + live->size + live->origin + live->owner);
}

/* The naive model is an array with a place for each address. */
static void check_against_array(uint64_t seed, uint64_t stride, uint64_t first_number)
{
    static const int size_bits[] = {0, 6, 16, 17, 36, 37, 46};
    block *naive = memory_allocate(ADDRESSES, sizeof *naive);
    heap *table = heap_create();
    for (uint64_t step = 0; step < STEPS; step++) {
        uint64_t index = next_random(&seed) % ADDRESSES, address = 0x7f0000000000 + index * stride;
        block *expected = &naive[index], found;
        if (next_random(&seed) % 5 < 3) {
            int bits = size_bits[next_random(&seed) % (step % 100 == 0 ? COUNT_OF(size_bits) : 4)];
            block added = {next_random(&seed) % ((uint64_t)1 << bits), first_number + step,
                           (uint32_t)(next_random(&seed) % (step % 3 == 0 ? INT32_MAX : 1000)),
                           (uint32_t)(next_random(&seed) % 3)};
            added.size = step % 97 == 0 ? UINT16_MAX - 1 + step % 3 : added.size;
            bool is_quick =
                step % 2 == 0 && added.owner == 0 && heap_try_insert(table, address, &added);
            assert_int_equal(is_quick || heap_insert(table, address, &added),
                             expected->number == 0);
            *expected = expected->number == 0 ? added : *expected;
        } else {
            bool is_quick = step % 2 == 0 && heap_try_release(table, address, &found);
            assert_true(!is_quick || (expected->owner == 0 && expected->size <= UINT16_MAX));
            assert_int_equal(is_quick || heap_release(table, address, &found),
                             expected->number != 0);
            if (expected->number != 0)
                assert_memory_equal(&found, expected, sizeof found);
            *expected = (block){0};
        }
    }
    uint64_t released = 0, owned = 0, visited = 0, live = 0, count = 0;
    for (size_t i = 0; i < ADDRESSES; i++) {
        owned += naive[i].owner;
        count += naive[i].number != 0;
        sum_block(&live, 0x7f0000000000 + i * stride, &naive[i]);
    }
    heap_visit(table, sum_block, &visited);
    assert_int_equal(visited, live);
    assert_true(heap_most_blocks(table) >= count);
    heap_destroy(table, sum_owner, &released);
    assert_int_equal(released, owned);
    free(naive);
}

static void agrees_with_an_array_whatever_the_spacing(void **state)
{
    (void)state;
    static const uint64_t strides[] = {1, 8, 32, 48, 4096, 1 << 21};
    for (size_t i = 0; i < COUNT_OF(strides); i++)
        check_against_array(i + 1, strides[i], 1);
}

static void block_numbers_are_kept_whole(void **state)
{
    (void)state;
    check_against_array(7, 32, UINT64_MAX - STEPS);
}

static void small_blocks_side_by_side_take_the_quick_path(void **state)
{
    (void)state;
    enum { BLOCKS = 1000000, BLOCKS_PER_REGION = (128 << 10) / 64 };
    heap *table = heap_create();
    size_t slow = 0;
    for (uint64_t i = 0; i < BLOCKS; i++) {
        block added = {48, i + 1, 1, 0};
        if (!heap_try_insert(table, 0x20000 + i * 64, &added))
            slow += heap_insert(table, 0x20000 + i * 64, &added);
    }
    assert_int_equal(slow, BLOCKS / BLOCKS_PER_REGION + 1);
    heap_destroy(table, NULL, NULL);
}

/* Of 1,600 batches, each of 100 addresses that are `stride` apart, within a heap of 8 MiB. */
static int count_prefetched(uint64_t stride)
{
    enum { HEAP_BYTES = 8 << 20, START = 1 << 30 };
    heap *table = heap_create();
    for (uint64_t at = 0; at < HEAP_BYTES; at += 32)
        heap_insert(table, START + at, &(block){16, at + 1, 1, 0});
    int count = 0;
    for (uint64_t batch = 0, at = 0, addresses[100]; batch < 1600; batch++) {
        for (size_t i = 0; i < COUNT_OF(addresses); i++, at += stride)
            addresses[i] = START + at % HEAP_BYTES;
        if (heap_wants_prefetch(table)) {
            heap_prefetch(table, addresses, COUNT_OF(addresses));
            count++;
        }
    }
    heap_destroy(table, sum_owner, &(uint64_t){0});
    return count;
}

static void prefetching_rests_while_the_program_stays_in_one_place(void **state)
{
    (void)state;
    assert_int_equal(count_prefetched(4096 + 32), 1600);
    assert_in_range(count_prefetched(0), 1, 1600 / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array_whatever_the_spacing),
        cmocka_unit_test(small_blocks_side_by_side_take_the_quick_path),
        cmocka_unit_test(block_numbers_are_kept_whole),
        cmocka_unit_test(prefetching_rests_while_the_program_stays_in_one_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
