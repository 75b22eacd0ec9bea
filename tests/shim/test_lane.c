/* The writing end of a ring, with this test in the recorder's place. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "preload/core/lane.h"

enum { RING_BYTES = 128 * 1024, RING_WORDS = RING_BYTES / 8, LANES = 2 };

static wire_control control;
static lane lanes[LANES];
static _Alignas(wire_ring) char memory[LANES][RING_BYTES];

typedef struct {
    const lane *source;
    uint64_t ticks, stamp;
    const uint64_t *record;
} reader;

static int open_lanes(void **state)
{
    (void)state;
    memset(&control, 0, sizeof control);
    memset(lanes, 0, sizeof lanes);
    memset(memory, 0, sizeof memory);
    control.state = RUN_OPEN;
    control.counter = WIRE_STAMP_ROUND;
    shim.control = &control;
    shim.follow = FOLLOW_RESOLVED | FOLLOW_RUN;
    for (size_t i = 0; i < LANES; i++) {
        lane_open(&lanes[i], (wire_ring *)memory[i], RING_BYTES);
        lane_reset(&lanes[i]);
    }
    return 0;
}

/* An event is a record of one word, which holds a number. */
static bool write_event(lane *out, uint64_t number)
{
    if (!lane_prepare(out, 1))
        return false;
    out->cursor[0] = wire_header(RECORD_PROGRESS, 0, number);
    lane_publish(out, 1);
    return true;
}

/* Reads up to the next event or message, and returns its value; or -1 if the ring is empty. */
static int64_t read_next(reader *self)
{
    wire_ring *ring = self->source->ring;
    for (uint32_t tail; (tail = ring->tail) != ring->head;) {
        self->record = lane_words(self->source) + tail;
        record_kind kind = wire_kind(self->record[0]);
        uint32_t value = (uint32_t)wire_value(self->record[0]);
        if (kind == RECORD_PROGRESS || kind >= MESSAGE_START) {
            ring->tail =
                tail + (kind == RECORD_PROGRESS ? 1 : WIRE_MESSAGE_WORDS + (value + 7) / 8);
            return value;
        }
        if (kind == RECORD_STAMP)
            self->stamp = self->record[1];
        if (kind == RECORD_TICKS)
            self->ticks = wire_ticks(self->record[0]);
        ring->tail = kind == RECORD_WRAP ? 0 : tail + (kind == RECORD_TICKS ? 1 : 2);
    }
    return -1;
}

static void a_lone_writer_takes_one_stamp(void **state)
{
    (void)state;
    for (int i = 0; i < 1000; i++)
        assert_true(write_event(&lanes[0], i));
    assert_int_equal(control.counter, WIRE_STAMP_ROUND + WIRE_STAMP_STEP);
}

static void writers_that_take_turns_get_rising_stamps(void **state)
{
    (void)state;
    reader readers[LANES] = {{.source = &lanes[0]}, {.source = &lanes[1]}};
    for (int i = 0; i < 100; i++) {
        assert_true(write_event(&lanes[i % LANES], i));
        assert_int_equal(read_next(&readers[i % LANES]), i);
        assert_int_equal(readers[i % LANES].stamp,
                         WIRE_STAMP_ROUND + (uint64_t)(i + 1) * WIRE_STAMP_STEP);
    }
}

static void in_a_timed_round_each_event_has_ticks_and_nobody_writes_the_counter(void **state)
{
    (void)state;
    control.counter = WIRE_STAMP_ROUND + WIRE_STAMP_TIMED;
    control.start_ticks = arch_cycles();
    reader readers[LANES] = {{.source = &lanes[0]}, {.source = &lanes[1]}};
    uint64_t last_ticks = 0;
    for (int i = 0; i < 3 * RING_WORDS && ARCH_CYCLES_ORDER_EVENTS; i++) {
        reader *in = &readers[i / 3 % LANES];
        assert_true(write_event(&lanes[i / 3 % LANES], i));
        assert_int_equal(read_next(in), i);
        assert_int_equal(in->stamp, WIRE_STAMP_ROUND + WIRE_STAMP_TIMED);
        assert_int_not_equal(in->ticks, last_ticks);
        last_ticks = in->ticks;
    }
    assert_int_equal(control.counter, WIRE_STAMP_ROUND + WIRE_STAMP_TIMED);
}

static void an_event_after_a_round_began_is_stamped_beyond_it(void **state)
{
    (void)state;
    reader in = {.source = &lanes[0]};
    assert_true(write_event(&lanes[0], 1));
    uint64_t last_of_round = atomic_fetch_add(&control.counter, WIRE_STAMP_ROUND);
    assert_true(write_event(&lanes[0], 2));
    assert_int_equal(read_next(&in), 1);
    assert_true(in.stamp <= last_of_round);
    assert_int_equal(read_next(&in), 2);
    assert_true(in.stamp > last_of_round);
}

static void only_the_first_32_kib_are_used_while_the_reader_keeps_up(void **state)
{
    (void)state;
    reader in = {.source = &lanes[0]};
    for (int i = 0; i < 3 * RING_WORDS; i++) {
        assert_true(write_event(&lanes[0], i));
        assert_int_equal(read_next(&in), i);
    }
    for (size_t i = sizeof(wire_ring) + (size_t)32 * 1024; i < RING_BYTES; i++)
        assert_int_equal(memory[0][i], 0);
}

static void *write_three_ringfuls(void *out)
{
    for (int i = 0; i < 3 * RING_WORDS && write_event(out, i); i++)
        continue;
    return NULL;
}

static pthread_t fill_until_the_writer_waits(lane *out)
{
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, write_three_ringfuls, out), 0);
    while (!out->ring->waiting)
        sched_yield();
    return writer;
}

static void a_full_ring_makes_the_writer_wait_and_loses_nothing(void **state)
{
    (void)state;
    pthread_t writer = fill_until_the_writer_waits(&lanes[0]);
    reader in = {.source = &lanes[0]};
    for (int i = 0; i < 3 * RING_WORDS; i++) {
        int64_t number;
        while ((number = read_next(&in)) < 0)
            sched_yield();
        assert_int_equal(number, i);
    }
    pthread_join(writer, NULL);
    assert_int_equal(read_next(&in), -1);
}

static void a_waiting_writer_gives_up_when_the_run_ends(void **state)
{
    (void)state;
    pthread_t writer = fill_until_the_writer_waits(&lanes[0]);
    control.state = RUN_CLOSED;
    pthread_join(writer, NULL);
    assert_false(following(FOLLOW_RUN));
    assert_false(write_event(&lanes[0], 0));
}

static void messages_of_every_length_arrive_whole(void **state)
{
    (void)state;
    char text[WIRE_MAX_TEXT];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)('a' + i % 23);
    reader in = {.source = &lanes[0]};
    for (size_t length = 0; length <= WIRE_MAX_TEXT; length++) {
        message mark = {MESSAGE_MARK, .arguments = {7, 8, length}, .text = text, .length = length};
        assert_true(lane_send(&lanes[0], &mark));
        assert_int_equal(read_next(&in), length);
        assert_memory_equal(in.record + 1, mark.arguments, sizeof mark.arguments);
        assert_memory_equal(in.record + WIRE_MESSAGE_WORDS, text, length);
    }
}

static void a_busy_lane_cannot_be_claimed(void **state)
{
    (void)state;
    assert_true(lane_claim(&lanes[0]));
    assert_false(lane_claim(&lanes[0]));
    lane_leave(&lanes[0]);
    assert_true(lane_claim(&lanes[0]));
}

static void an_alerted_lane_stays_unready_until_its_writer_has_acted(void **state)
{
    (void)state;
    lane *out = &lanes[0];
    assert_true(lane_refresh(out, 1) && lane_is_ready(out));
    lane_alert_all();
    assert_false(lane_is_ready(out));
    assert_true(lane_refresh(out, 1) && out->alerted);
    assert_false(lane_is_ready(out));
    out->alerted = false;
    assert_true(lane_refresh(out, 1) && lane_is_ready(out));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, open_lanes)
    const struct CMUnitTest tests[] = {
        TEST(a_lone_writer_takes_one_stamp),
        TEST(writers_that_take_turns_get_rising_stamps),
        TEST(in_a_timed_round_each_event_has_ticks_and_nobody_writes_the_counter),
        TEST(an_event_after_a_round_began_is_stamped_beyond_it),
        TEST(only_the_first_32_kib_are_used_while_the_reader_keeps_up),
        TEST(a_full_ring_makes_the_writer_wait_and_loses_nothing),
        TEST(a_waiting_writer_gives_up_when_the_run_ends),
        TEST(messages_of_every_length_arrive_whole),
        TEST(a_busy_lane_cannot_be_claimed),
        /* Last, since an alert also reaches lanes that are opened later. */
        TEST(an_alerted_lane_stays_unready_until_its_writer_has_acted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
