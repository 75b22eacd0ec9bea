/* The merge of rings by stamp. The tests write the rings themselves, in place of a shim. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "common/wire/arch/arch.h"
#include "recorder/recorder.h"
#include "tests/support/chunk_replay.h"

/* The decoder as it is on AArch64, whatever the processor. */
#undef ARCH_TAG_BITS
#define ARCH_TAG_BITS ((uint64_t)0xff << 56)
#include "recorder/ingest/decode.c" /* NOLINT(bugprone-suspicious-include) */

enum { PROCESSES = 2, RINGS_EACH = 8, RINGS = PROCESSES * RINGS_EACH, RING_BYTES = 64 * 1024 };
enum { NO_SUCH_PID = 0x7ffffff0 };

typedef struct {
    wire_control control;
    recorder *reader;
    wire_ring *rings[RINGS];
    uint64_t stamps[RINGS]; /* the last that each ring took */
    uint64_t ticks;
    ARRAY(event) events; /* as stored */
} fixture;

static void put(wire_ring *shared, const uint64_t *words, size_t count)
{
    memcpy((uint64_t *)(shared + 1) + shared->head, words, count * sizeof *words);
    shared->head += (uint32_t)count;
}

#define PUT(shared, ...)                                                                           \
    put(shared, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

/* As the shim does: takes a new stamp only if someone else has moved the counter. */
static wire_ring *stamped(fixture *self, size_t index)
{
    bool is_timed = self->control.counter & WIRE_STAMP_TIMED;
    if (self->control.counter != self->stamps[index]) {
        self->control.counter += is_timed ? 0 : WIRE_STAMP_STEP;
        self->stamps[index] = self->control.counter;
        PUT(self->rings[index], wire_header(RECORD_STAMP, 0, 0), self->stamps[index]);
    }
    if (is_timed) {
        uint64_t now_ticks = arch_cycles_in_order() - self->control.start_ticks;
        self->ticks = number_max(self->ticks + 1, now_ticks);
        PUT(self->rings[index], wire_ticks_header(self->ticks));
    }
    return self->rings[index];
}

static void allocate(fixture *self, size_t index, uint64_t address, uint64_t size)
{
    wire_ring *shared = stamped(self, index);
    PUT(shared, wire_header(RECORD_ALLOC, 0, size), address);
}

static void release(fixture *self, size_t index, uint64_t address)
{
    wire_ring *shared = stamped(self, index);
    PUT(shared, wire_free_header(RECORD_FREE, address, false));
}

static bool keep_events(void *context, const event *events, size_t count)
{
    fixture *self = context;
    for (size_t i = 0; i < count; i++)
        *ARRAY_PUSH(self->events) = events[i];
    return true;
}

/* Does one round, and reads back all events so far. */
static void merge(fixture *self)
{
    order_round(&self->reader->merger);
    self->events.count = 0;
    assert_true(chunk_replay(self->reader->accounts.sink.events,
                             &self->reader->draft.profile.catalog, keep_events, self));
}

static void assert_event(const fixture *self, size_t index, event_kind kind, uint64_t size)
{
    assert_true(index < self->events.count);
    assert_int_equal(self->events.items[index].kind, kind);
    assert_int_equal(self->events.items[index].size, size);
}

/* Two processes of eight threads, each of which has introduced itself and defined stack 0. */
static int set_up(void **state)
{
    fixture *self = *state = aligned_alloc(_Alignof(fixture), sizeof *self);
    memset(self, 0, sizeof *self);
    self->reader = recorder_create(&self->control, -1, NULL);
    for (size_t i = 0; i < PROCESSES; i++) {
        image *owner = tasks_add_image(&self->reader->tasks, NO_SUCH_PID + (int32_t)i, 0);
        for (size_t j = 0; j < RINGS_EACH; j++) {
            wire_ring *shared = aligned_alloc(_Alignof(wire_ring), RING_BYTES);
            memset(shared, 0, sizeof *shared);
            self->rings[i * RINGS_EACH + j] = shared;
            images_add_ring(owner, shared, RING_BYTES);
            PUT(shared, wire_header(MESSAGE_THREAD, 0, 0), 100 + j, j, 0);
            PUT(shared, wire_header(RECORD_STACK, 0, 1), 0, 0x1000);
        }
    }
    merge(self);
    return 0;
}

static int tear_down(void **state)
{
    fixture *self = *state;
    recorder_destroy(self->reader);
    for (size_t i = 0; i < RINGS; i++)
        free(self->rings[i]);
    free(self->events.items);
    free(self);
    return 0;
}

static void test_events_of_all_rings_come_out_as_they_happened(void **state)
{
    enum { EVENTS = 2000, EVENTS_PER_ROUND = 300 };
    fixture *self = *state;
    unsigned seed = 7;
    size_t index = 0;
    for (uint64_t size = 1; size <= EVENTS; size++) {
        if (rand_r(&seed) % 3 != 0)
            index = (size_t)rand_r(&seed) % RINGS;
        allocate(self, index, 16 * size, size);
        if (size % EVENTS_PER_ROUND == 0)
            merge(self);
    }
    merge(self);
    assert_int_equal(self->events.count, EVENTS);
    for (size_t i = 0; i < EVENTS; i++)
        assert_event(self, i, EVENT_ALLOC, i + 1);
    for (size_t i = 0; i < RINGS; i++)
        assert_int_equal(self->rings[i]->tail, self->rings[i]->head);
}

/* Some rounds have two rings that take turns, and some have many. In each, one more event is
 * stamped but only published during the next. */
static void test_rounds_are_timed_after_three_rings_took_turns_and_keep_the_order(void **state)
{
    enum { ROUNDS = 9, EVENTS_PER_ROUND = 200, SLOW_RING = RINGS - 1 };
    fixture *self = *state;
    self->control.cycle_clock = true;
    self->control.start_ticks = arch_cycles();
    unsigned seed = 3;
    uint64_t size = 0;
    for (size_t round = 0, last_rings = 0; round < ROUNDS; round++) {
        size_t rings = round % 4 >= 2 ? 2 : SLOW_RING;
        for (size_t i = 0; i < EVENTS_PER_ROUND; i++, size++)
            allocate(self, (size_t)rand_r(&seed) % rings, 16 * (size + 1), size);
        stamped(self, SLOW_RING);
        merge(self);
        PUT(self->rings[SLOW_RING], wire_header(RECORD_ALLOC, 0, size), 16 * (size + 1));
        size++;
        assert_int_equal(self->control.counter & WIRE_STAMP_TIMED,
                         ARCH_CYCLES_ORDER_EVENTS && last_rings > 2);
        last_rings = rings;
    }
    merge(self);
    for (size_t i = 0; i < size; i++)
        assert_event(self, i, EVENT_ALLOC, i);
}

/* The naive model of the live blocks is an array with a place for each address. */
static void test_blocks_of_any_size_and_thread_are_counted_and_stored_as_written(void **state)
{
    enum { EVENTS = 3500, ADDRESSES = 200 };
    fixture *self = *state;
    event_sink *sink = &self->reader->accounts.sink;
    static event expected[EVENTS], live[PROCESSES][ADDRESSES];
    uint64_t blocks = 0, live_bytes = 0, peak_bytes = 0;
    unsigned seed = 11;
    size_t index = 0;
    for (size_t i = 0; i < EVENTS; i++) {
        if (rand_r(&seed) % 30 == 0)
            index = (size_t)rand_r(&seed) % RINGS;
        size_t place = (size_t)rand_r(&seed) % ADDRESSES;
        event *held = &live[index / RINGS_EACH][place];
        if (held->block == 0) {
            uint64_t size = (uint64_t)rand_r(&seed) % (rand_r(&seed) % 10 == 0 ? 200000 : 300);
            expected[i] = *held = (event){.kind = EVENT_ALLOC, .size = size, .block = ++blocks};
            allocate(self, index, 16 * (place + 1), size);
            live_bytes += size;
        } else {
            expected[i] = (event){.kind = EVENT_FREE, .size = held->size, .block = held->block};
            release(self, index, 16 * (place + 1));
            live_bytes -= held->size;
            held->block = 0;
        }
        peak_bytes = live_bytes > peak_bytes ? live_bytes : peak_bytes;
        expected[i].thread = (uint32_t)(100 + index % RINGS_EACH);
        expected[i].time_ns = sink->now_ns;
        if (rand_r(&seed) % 100 == 0) {
            merge(self);
            sink_advance(sink, sink->now_ns + 1000000);
        }
    }
    merge(self);
    const thread *threads = self->reader->draft.profile.catalog.threads.items;
    assert_int_equal(self->events.count, EVENTS);
    for (size_t i = 0; i < EVENTS; i++) {
        assert_event(self, i, expected[i].kind, expected[i].size);
        assert_int_equal(self->events.items[i].block, expected[i].block);
        assert_int_equal(self->events.items[i].time_ns, expected[i].time_ns);
        assert_int_equal(threads[self->events.items[i].thread].tid, expected[i].thread);
    }
    figures sums = {0};
    tally_read(sink->sums, sink->now_ns, &sums);
    assert_int_equal(sums.totals[ORIGIN_HEAP].calls, blocks);
    assert_int_equal(sums.totals[ORIGIN_HEAP].live_bytes, live_bytes);
    assert_int_equal(sums.totals[ORIGIN_HEAP].peak_bytes, peak_bytes);
    figures_free(&sums);
}

static void test_a_free_from_a_thread_that_was_never_introduced_is_damage(void **state)
{
    fixture *self = *state;
    allocate(self, 0, 0x5000, 10);
    self->reader->images.all.items[0]->rings.items[1]->own_thread.id = 0;
    release(self, 1, 0x5000);
    merge(self);
    assert_true(decode_is_damaged(&self->reader->decoder));
    assert_int_equal(self->events.count, 1);
}

static void test_an_address_passed_between_threads_is_freed_before_it_is_reused(void **state)
{
    fixture *self = *state;
    allocate(self, 2, 0x5000, 100);
    release(self, 1, 0x5000);
    allocate(self, 0, 0x5000, 30);
    release(self, 2, 0x5000);
    merge(self);
    assert_int_equal(self->events.count, 4);
    assert_event(self, 0, EVENT_ALLOC, 100);
    assert_event(self, 1, EVENT_FREE, 100);
    assert_event(self, 2, EVENT_ALLOC, 30);
    assert_event(self, 3, EVENT_FREE, 30);
    assert_int_equal(self->reader->accounts.unseen_frees, 0);
}

static void test_a_thread_stopped_after_taking_a_stamp_holds_up_no_other(void **state)
{
    fixture *self = *state;
    self->control.counter += WIRE_STAMP_STEP;
    uint64_t unpublished = self->control.counter;
    allocate(self, 1, 0x5000, 10);
    merge(self);
    assert_event(self, 0, EVENT_ALLOC, 10);

    PUT(self->rings[0], wire_header(RECORD_STAMP, 0, 0), unpublished);
    PUT(self->rings[0], wire_header(RECORD_ALLOC, 0, 20), 0x6000);
    merge(self);
    assert_event(self, 1, EVENT_ALLOC, 20);
}

/* The recorder reads the heads one by one, so it can see a free and miss the earlier allocation. */
static void test_records_stamped_during_a_round_wait_for_the_next(void **state)
{
    fixture *self = *state;
    uint64_t during = self->control.counter + WIRE_STAMP_ROUND;
    PUT(self->rings[1], wire_header(RECORD_STAMP, 0, 0), during + 2);
    PUT(self->rings[1], wire_free_header(RECORD_FREE, 0x5000, false));
    merge(self);
    assert_int_equal(self->control.counter, during);

    allocate(self, 0, 0x5000, 10);
    self->control.counter = during + 2;
    merge(self);
    assert_event(self, 0, EVENT_ALLOC, 10);
    assert_event(self, 1, EVENT_FREE, 10);
}

static void test_order_holds_across_the_end_of_a_ring(void **state)
{
    fixture *self = *state;
    allocate(self, 0, 0x5000, 1);
    PUT(self->rings[0], wire_header(RECORD_WRAP, 0, 0));
    self->rings[0]->head = 0;
    allocate(self, 1, 0x6000, 2);
    allocate(self, 0, 0x7000, 3);
    merge(self);
    for (size_t i = 0; i < 3; i++)
        assert_event(self, i, EVENT_ALLOC, i + 1);
}

static void test_an_overwritten_stamp_does_not_block_its_ring(void **state)
{
    fixture *self = *state;
    PUT(self->rings[0], wire_header(RECORD_STAMP, 0, 0), UINT64_MAX);
    PUT(self->rings[0], wire_header(RECORD_ALLOC, 0, 10), 0x5000);
    merge(self);
    merge(self);
    assert_event(self, 0, EVENT_ALLOC, 10);
}

static void assert_refused_for_its_tag(fixture *self)
{
    merge(self);
    assert_non_null(strstr(self->reader->decoder.damage.text, "has tagged heap pointers"));
    assert_int_equal(self->events.count, 1);
}

static void test_a_tagged_block_ends_the_recording(void **state)
{
    allocate(*state, 0, 0x1000, 1); /* a tag may be 0 by chance */
    allocate(*state, 0, 0x0300000000002000, 2);
    assert_refused_for_its_tag(*state);
}

static void test_a_tagged_result_of_realloc_ends_the_recording(void **state)
{
    allocate(*state, 0, 0x1000, 1);
    wire_ring *shared = stamped(*state, 0);
    PUT(shared, wire_header(RECORD_REALLOC, 0, 2), 0xb400000000002000,
        wire_free_header(RECORD_FREE, 0x1000, false));
    assert_refused_for_its_tag(*state);
}

static void test_a_head_outside_its_ring_is_damage(void **state)
{
    fixture *self = *state;
    allocate(self, 0, 0x5000, 10);
    assert_false(decode_is_damaged(&self->reader->decoder));
    self->rings[1]->head = wire_ring_words(RING_BYTES);
    merge(self);
    assert_true(decode_is_damaged(&self->reader->decoder));
    assert_int_equal(self->events.count, 0);
}

static void test_a_program_announced_twice_at_no_time_is_only_expected(void **state)
{
    fixture *self = *state;
    self->reader->tasks.follows_children = true;
    for (int i = 0; i < 2; i++)
        PUT(self->rings[0], wire_header(MESSAGE_EXEC, 0, 0), NO_SUCH_PID + PROCESSES, FATE_JOINS,
            0);
    allocate(self, 0, 0x5000, 10);
    merge(self);
    assert_event(self, 0, EVENT_ALLOC, 10);
    assert_true(tasks_keep_run_open(&self->reader->tasks));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_events_of_all_rings_come_out_as_they_happened),
        TEST(test_rounds_are_timed_after_three_rings_took_turns_and_keep_the_order),
        TEST(test_blocks_of_any_size_and_thread_are_counted_and_stored_as_written),
        TEST(test_a_free_from_a_thread_that_was_never_introduced_is_damage),
        TEST(test_an_address_passed_between_threads_is_freed_before_it_is_reused),
        TEST(test_a_thread_stopped_after_taking_a_stamp_holds_up_no_other),
        TEST(test_records_stamped_during_a_round_wait_for_the_next),
        TEST(test_order_holds_across_the_end_of_a_ring),
        TEST(test_an_overwritten_stamp_does_not_block_its_ring),
        TEST(test_a_tagged_block_ends_the_recording),
        TEST(test_a_tagged_result_of_realloc_ends_the_recording),
        TEST(test_a_head_outside_its_ring_is_damage),
        TEST(test_a_program_announced_twice_at_no_time_is_only_expected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
