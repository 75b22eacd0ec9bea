#include "tests/support/store_fixture.h"

#include "common/store/chunk_format.h"
#include "tests/support/chunk_replay.h"

typedef struct {
    run_catalog catalog;
    random_run run;
    chunk *events;
    column_codec codec;
} fixture;

static int set_up(void **state)
{
    fixture *self = *state = memory_allocate(1, sizeof *self);
    catalog_init(&self->catalog);
    self->run = random_run_start(11, &self->catalog);
    random_run_extend(&self->run, 30000);
    self->events = chunk_create_for(UINT64_MAX);
    return 0;
}

static int tear_down(void **state)
{
    fixture *self = *state;
    column_codec_free(&self->codec);
    chunk_destroy(self->events);
    random_run_free(&self->run);
    catalog_free(&self->catalog);
    free(self);
    return 0;
}

/* Returns whether the chunk was sound. */
static bool decode(const run_catalog *catalog, blob packed, event_list *found)
{
    return chunk_replay_packed(packed, catalog, collect_events, found);
}

/* Asserts that the chunk holds these events, and clears it. */
static void assert_holds(fixture *self, const event *events, size_t count)
{
    event_list found = {0};
    packed_chunk packed = chunk_pack(self->events, &self->codec);
    assert_true(decode(&self->catalog, packed.data, &found));
    assert_int_equal(assert_tail_of(&found, events, count), count);
    assert_int_equal(packed.start_ns, count == 0 ? 0 : events[0].time_ns);
    free(packed.data.bytes);
    assert_int_equal(chunk_is_empty(self->events), count == 0);
    chunk_clear(self->events);
}

static uint32_t origin_of_kind(const fixture *self, origin_kind kind)
{
    uint32_t id = (uint32_t)self->catalog.origins.count - 1;
    while (self->catalog.origins.items[id].kind != kind)
        id--;
    return id;
}

static void any_stretch_of_a_run_decodes_alone(void **state)
{
    fixture *self = *state;
    for (size_t first = 0, count = 0; first + count <= self->run.events.count;
         count += 1 + count / 8) {
        for (size_t i = first; i < first + count; i++)
            assert_true(chunk_add(self->events, &self->run.events.items[i]));
        assert_holds(self, self->run.events.items + first, count);
        first += count;
    }
}

static void a_chunk_of_the_widest_values_fills_up_and_comes_back(void **state)
{
    fixture *self = *state;
    uint32_t heap = origin_of_kind(self, ORIGIN_HEAP), copy = origin_of_kind(self, ORIGIN_COPY);
    for (int kind = EVENT_ALLOC; kind <= EVENT_AMOUNT; kind++) {
        event_list added = {0};
        event *next;
        do {
            uint64_t wide = number_scramble(added.count) >> added.count % 64 / 60 * 50;
            next = ARRAY_PUSH(added);
            *next = (event){.kind = (uint8_t)kind, .size = ~wide, .block = wide};
            next->origin = kind == EVENT_AMOUNT ? copy : heap;
            if (kind == EVENT_ALLOC) {
                next->time_ns = wide;
                next->call = wide % EVENT_MAX_CALLS;
                next->thread = wide % 3;
            }
        } while (chunk_add(self->events, next));
        assert_in_range(added.count, CHUNK_FULL_OPS / 5, CHUNK_FULL_OPS);
        assert_holds(self, added.items, added.count);
        free(added.items);
    }
}

static void kinds_of_event_that_have_no_op_of_their_own_come_back(void **state)
{
    fixture *self = *state;
    event_list added = {0};
    for (unsigned kind = FIRST_EXTENDED_EVENT; kind <= UINT8_MAX; kind++) {
        *ARRAY_PUSH(added) = self->run.events.items[kind];
        *ARRAY_PUSH(added) = (event){.kind = (uint8_t)kind,
                                     .flags = kind % 16,
                                     .process = 1,
                                     .call = kind,
                                     .time_ns = self->run.events.items[kind].time_ns,
                                     .size = number_scramble(kind),
                                     .count = ~(uint64_t)kind};
    }
    for (size_t i = 0; i < added.count; i++)
        assert_true(chunk_add(self->events, &added.items[i]));
    assert_holds(self, added.items, added.count);
    free(added.items);
}

static void long_tags_fill_a_chunk_by_their_bytes(void **state)
{
    fixture *self = *state;
    char text[EVENT_MAX_TEXT + 1] = "";
    memset(text, 'x', EVENT_MAX_TEXT);
    event_list added = {0};
    do
        *ARRAY_PUSH(added) = (event){.kind = EVENT_SPAN_TAG, .call = 1, .text = text};
    while (chunk_add(self->events, &added.items[0]));
    assert_in_range(added.count * EVENT_MAX_TEXT, 1 << 19, 1 << 21);
    assert_holds(self, added.items, added.count);
    free(added.items);
}

static void ids_that_the_catalog_lacks_are_refused(void **state)
{
    fixture *self = *state;
    const run_catalog *catalog = &self->catalog;
    uint32_t heap = origin_of_kind(self, ORIGIN_HEAP), copy = origin_of_kind(self, ORIGIN_COPY);
    const event wrong[] = {
        {.kind = EVENT_ALLOC, .origin = 0},
        {.kind = EVENT_ALLOC, .origin = (uint32_t)catalog->origins.count},
        {.kind = EVENT_ALLOC, .origin = copy},
        {.kind = EVENT_FREE, .origin = copy},
        {.kind = EVENT_AMOUNT, .origin = heap},
        {.kind = EVENT_ALLOC, .origin = heap, .thread = (uint32_t)catalog->threads.count},
        {.kind = EVENT_ALLOC, .origin = heap, .call = EVENT_MAX_CALLS},
        {.kind = EVENT_SPAN_BEGIN, .span = (uint32_t)catalog->spans.count, .call = 1},
        {.kind = EVENT_SPAN_BEGIN, .span = 1, .call = 1, .parent_call = EVENT_MAX_CALLS},
        {.kind = EVENT_SPAN_END, .call = EVENT_MAX_CALLS},
        {.kind = EVENT_MARK, .mark = (uint32_t)catalog->marks.count},
        {.kind = EVENT_RSS, .process = 0},
        {.kind = EVENT_KINDS, .process = (uint32_t)catalog->processes.count},
        {.kind = EVENT_PROCESS_END, .process = (uint32_t)catalog->processes.count},
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        event_list found = {0};
        chunk_clear(self->events);
        chunk_add(self->events, &wrong[i]);
        assert_false(chunk_replay(self->events, catalog, collect_events, &found));
        assert_int_equal(found.count, 0);
    }
    chunk_clear(self->events);
}

static void a_damaged_byte_never_gives_other_events(void **state)
{
    fixture *self = *state;
    enum { EVENTS = 300 };
    for (size_t i = 0; i < EVENTS; i++)
        chunk_add(self->events, &self->run.events.items[i]);
    blob packed = chunk_pack(self->events, &self->codec).data;
    chunk_clear(self->events);
    for (size_t at = 0; at < packed.size; at++) {
        event_list found = {0};
        assert_false(decode(&self->catalog, (blob){packed.bytes, at}, &found));
        packed.bytes[at] ^= 1 << at % 8;
        if (decode(&self->catalog, packed, &found))
            assert_int_equal(assert_tail_of(&found, self->run.events.items, EVENTS), EVENTS);
        packed.bytes[at] ^= 1 << at % 8;
        free(found.items);
    }
    free(packed.bytes);
}

static void a_decompression_bomb_is_refused_unopened(void **state)
{
    fixture *self = *state;
    uint8_t *zeroes = memory_allocate(CHUNK_MAX_COLUMN_BYTES + 1, 1);
    column columns[CHUNK_COLUMNS] = {
        [COLUMN_SIZES] = {zeroes, zeroes + CHUNK_MAX_COLUMN_BYTES + 1}};
    blob packed = columns_pack(&self->codec, columns, CHUNK_COLUMNS);
    chunk_decoder *decoder = chunk_decoder_create(&self->catalog);
    assert_false(chunk_decoder_open(decoder, packed.bytes, packed.size));
    chunk_decoder_destroy(decoder);
    free(packed.bytes);
    free(zeroes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_stretch_of_a_run_decodes_alone),
        cmocka_unit_test(a_chunk_of_the_widest_values_fills_up_and_comes_back),
        cmocka_unit_test(kinds_of_event_that_have_no_op_of_their_own_come_back),
        cmocka_unit_test(long_tags_fill_a_chunk_by_their_bytes),
        cmocka_unit_test(ids_that_the_catalog_lacks_are_refused),
        cmocka_unit_test(a_damaged_byte_never_gives_other_events),
        cmocka_unit_test(a_decompression_bomb_is_refused_unopened),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
