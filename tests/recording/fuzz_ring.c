/* Feeds the recorder two rings of one process, as a program that scribbles on them might. Whatever
 * the records, the figures must stay consistent and the stored events must decode. */
#include <string.h>

#include "recorder/recorder.h"
#include "tests/support/chunk_replay.h"

enum { RING_BYTES = 64 * 1024, RINGS = 2, NO_SUCH_PID = 0x7ffffff0 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Most words of a valid record are small, so the input spells a word as a length and its bytes.
 * A first byte of 0x80 or more is a header: its kind, then a stack id and a value. */
static size_t spell_words(const uint8_t *data, size_t size, uint64_t *words, size_t capacity)
{
    size_t count = 0;
    for (size_t at = 0; at + 3 <= size && count < capacity;) {
        uint8_t first = data[at++];
        size_t length = first % 9 < size - at ? first % 9 : size - at;
        uint64_t word = 0;
        if (first >= 0x80) {
            word = wire_header(first % RECORD_KINDS, data[at] % 4, data[at + 1]);
            length = 2;
        } else {
            memcpy(&word, data + at, length);
        }
        words[count++] = word;
        at += length;
    }
    return count;
}

static bool ignore_events(void *context, const event *events, size_t count)
{
    (void)context, (void)events, (void)count;
    return true;
}

static void check_outcome(recorder *self)
{
    figures sums = {0};
    event_sink *sink = &self->accounts.sink;
    sink_flush_copies(sink);
    tally_read(sink->sums, sink->now_ns, &sums);
    const cost *total = &sums.totals[ORIGIN_HEAP];
    if ((self->draft.profile.run.sample_bytes == 0 && total->live_blocks > total->calls) ||
        !chunk_replay(sink->events, &self->draft.profile.catalog, ignore_events, NULL))
        abort();
    figures_free(&sums);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static wire_control control;
    static wire_segment segment;
    if (size < 2)
        return 0;
    control =
        (wire_control){.children = true, .copies = true, .sample_bytes = data[0] & 1 ? 64 : 0};
    control.counter = UINT32_MAX;
    recorder *self = recorder_create(&control, -1, NULL);
    image *owner = tasks_add_image(&self->tasks, NO_SUCH_PID, 0);
    owner->foreign_pids = data[1] & 1;
    memset(&segment, 0, sizeof segment);
    *ARRAY_PUSH(owner->segments) = (void *)&segment;

    wire_ring *rings[RINGS];
    size_t first_part = (size - 2) * data[1] / 255;
    for (size_t i = 0; i < RINGS; i++) {
        wire_ring *shared = rings[i] = aligned_alloc(_Alignof(wire_ring), RING_BYTES);
        memset(shared, 0, RING_BYTES);
        uint64_t *words = (uint64_t *)(shared + 1);
        size_t count = 0;
        if (data[0] & 2) {
            words[0] = wire_header(MESSAGE_THREAD, 0, 0);
            words[2] = i;
            count = WIRE_MESSAGE_WORDS;
        }
        count += spell_words(data + 2 + i * first_part, i == 0 ? first_part : size - 2 - first_part,
                             words + count, wire_ring_words(RING_BYTES) - count);
        shared->head = (uint32_t)count;
        images_add_ring(owner, shared, RING_BYTES);
    }
    order_round(&self->merger);
    /* A head that has gone back reads as a ring that has wrapped. */
    rings[0]->head = data[0] >> 2;
    order_round(&self->merger);
    check_outcome(self);
    recorder_destroy(self);
    for (size_t i = 0; i < RINGS; i++)
        free(rings[i]);
    return 0;
}
