#include "recorder/ingest/order.h"

#define NO_KEY UINT64_MAX

/* Two threads pass the counter between them for less than reading the clock would cost. Among more
 * they queue for it, and timed rounds pay once a third ring takes a turn every few events. */
enum { MOST_WORDS_PER_THIRD_TURN = 12, LEAST_THIRD_TURNS = 64 };

static void list_unread(ring_merger *self)
{
    self->unread.count = 0;
    FOR_EACH_POINTER (owner, self->images->all) {
        for (size_t j = 0; j < owner->rings.count && !owner->ended; j++) {
            ring *source = owner->rings.items[j];
            source->head = atomic_load_explicit(&source->shared->head, memory_order_seq_cst);
            if (source->head >= source->capacity_words)
                decode_reject(self->decoder, source);
            else if (source->head != source->tail)
                *ARRAY_PUSH(self->unread) = source;
        }
    }
}

static inline uint64_t key_of(const ring_merger *self, size_t index, unsigned index_bits)
{
    const ring *source = self->unread.items[index];
    bool is_late = source->stamp <= self->late_stamp || source->place < self->first_place;
    uint64_t place = is_late ? 0 : source->place - self->first_place;
    return (place << index_bits | index) & NO_KEY >> 1;
}

/* Gives a ring a new key, and returns the least of all. No branch depends on the keys. */
static inline uint64_t set_key(uint64_t *keys, size_t node, uint64_t key)
{
    for (; node > 1; node /= 2) {
        keys[node] = key;
        key = keys[node ^ 1] < key ? keys[node ^ 1] : key;
    }
    return key;
}

/* Threads that run at once change turns at nearly every record, so this is one loop, with all of
 * the decoder's hot path inlined. Returns how many turns went to a third ring: one that had neither
 * of the two turns before.
 *
 * A stamp is compared with `last_stamp` only after the ring has had a turn. So a ring whose stamp
 * was overwritten with a huge one still moves on in each round. */
static __attribute__((flatten, noinline)) uint64_t merge(ring_merger *self, uint64_t last_stamp)
{
    unsigned index_bits = 0;
    while ((size_t)1 << index_bits < self->unread.count)
        index_bits++;
    size_t leaves = (size_t)1 << index_bits;
    ARRAY_EXTEND(self->keys, 2 * leaves);
    uint64_t *keys = memset(self->keys.items, 0xff, 2 * leaves * sizeof *keys);
    uint64_t least = NO_KEY, third_turns = 0;
    for (size_t i = 0; i < self->unread.count; i++)
        least = set_key(keys, leaves + i, key_of(self, i, index_bits));

    for (size_t last = 0, before_last = 0; least != NO_KEY;) {
        size_t index = least & (leaves - 1);
        third_turns += (index != last) & (index != before_last);
        before_last = index != last ? last : before_last;
        last = index;
        ring *first = self->unread.items[index];
        decode_result result = decode_run(self->decoder, first);
        if (result == DECODE_DAMAGED)
            break;
        bool goes_on = result == DECODE_NEW_STAMP && first->stamp <= last_stamp;
        if (!goes_on)
            decode_set_aside(self->decoder, first);
        least = set_key(keys, leaves + index, goes_on ? key_of(self, index, index_bits) : NO_KEY);
    }
    return third_turns;
}

bool order_round(ring_merger *self)
{
    wire_control *control = self->control;
    uint64_t ticks = control_ticks(control) - control->start_ticks;
    bool is_timed = ARCH_CYCLES_ORDER_EVENTS && control->cycle_clock && self->wants_timed &&
                    ticks < WIRE_MAX_TICKS / 2;
    /* Pairs with each increment that stamped a record, and makes every thread take a new stamp.
     * It and the loads of the heads are sequentially consistent: wire.h says why. Only this thread
     * changes the flag, which an addition of 1 turns over. */
    bool was_timed =
        atomic_load_explicit(&control->counter, memory_order_relaxed) & WIRE_STAMP_TIMED;
    uint64_t last_stamp = atomic_fetch_add_explicit(
        &control->counter, WIRE_STAMP_ROUND + (is_timed != was_timed), memory_order_seq_cst);
    list_unread(self);

    uint64_t words_before = self->decoder->words_read;
    uint64_t turns = decode_is_damaged(self->decoder) ? 0 : merge(self, last_stamp);
    uint64_t words = self->decoder->words_read - words_before;
    self->wants_timed = turns >= LEAST_THIRD_TURNS && turns * MOST_WORDS_PER_THIRD_TURN > words;
    self->late_stamp = last_stamp;
    self->first_place = is_timed ? ticks : last_stamp;
    return self->unread.count > 0;
}

void order_free(ring_merger *self)
{
    ARRAY_FREE(self->unread);
    ARRAY_FREE(self->keys);
}
