/* Samples fall on the stream of bytes as a Poisson process, so an event of s bytes is picked with
 * probability 1 - exp(-s / interval), whatever the sizes around it. An empty one counts as 1 byte.
 * All in integers: floating point here would touch the program's exception flags. */
#include "preload/record/sample.h"

/* The held blocks are in buckets by a hash of their address. One whose bucket is full goes to the
 * next level, which is larger, so a process with few samples touches only the first. */
enum { BUCKET_KEYS = 7, LEVELS = 3, FIRST_LEVEL_BITS = 9, LEVEL_STEP_BITS = 3 };
enum { LAST_LEVEL_BITS = FIRST_LEVEL_BITS + (LEVELS - 1) * LEVEL_STEP_BITS };

/* A count that reaches this stays there, and every free that it covers is recorded. */
enum { LOST_COUNT = UINT8_MAX };

typedef struct {
    _Alignas(64) _Atomic uint64_t keys[BUCKET_KEYS]; /* 0 where there is none */
    _Atomic bool overflowed;
} bucket;

_Atomic uint8_t sample_counts[UINT16_MAX + 1];

/* Relaxed, like the counts. A forked child inherits both, and the recorder ignores the frees of
 * blocks that were its parent's. The level of 2^n buckets starts at 2^n / 7, rounded down. */
static bucket buckets[(1 << (LAST_LEVEL_BITS + LEVEL_STEP_BITS)) / 7];

static uint64_t next_random(void)
{
    uint64_t bits = this_thread.random += 0x9e3779b97f4a7c15U; /* SplitMix64 */
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Von Neumann's method: x is accepted if the falling run of numbers that it starts has an odd
 * length, which happens with probability exp(-x). Each rejection adds one interval. */
static int64_t draw_distance(void)
{
    for (uint64_t whole = 0;; whole++) {
        uint64_t first = next_random(), last = first, next;
        bool odd = true;
        for (; (next = next_random()) < last; last = next)
            odd = !odd;
        if (odd)
            return (int64_t)(whole * shim.sample_bytes +
                             (uint64_t)((unsigned __int128)first * shim.sample_bytes >> 64));
    }
}

/* Each thread of each process gets a stream of its own, by the order in which they first sample. */
static void seed_thread(void)
{
    this_thread.random = shim.control->sample_seed;
    this_thread.random = next_random() + atomic_fetch_add_explicit(&shim.control->sample_streams, 1,
                                                                   memory_order_relaxed);
    this_thread.random = next_random() | 1;
}

NOINLINE bool sample_again(int stream, size_t size)
{
    if (this_thread.random == 0) {
        seed_thread();
        this_thread.bytes_to_sample[SAMPLE_ALLOCATIONS] = draw_distance();
        this_thread.bytes_to_sample[SAMPLE_COPIES] = draw_distance();
        if ((this_thread.bytes_to_sample[stream] -= (int64_t)(size + (size == 0))) >= 0)
            return false;
    }
    this_thread.bytes_to_sample[stream] = draw_distance();
    return true;
}

/* Without the top byte, which may hold a tag and is not in a record. */
static uint64_t key_of(const void *block)
{
    return (uint64_t)(uintptr_t)block << 8 | 1;
}

static bucket *bucket_of(uint64_t key, int level)
{
    int bits = FIRST_LEVEL_BITS + level * LEVEL_STEP_BITS;
    return &buckets[(1U << bits) / 7 + (key * 0x9e3779b97f4a7c15U >> (64 - bits))];
}

/* Replaces `old` with `fresh`, in any one place of a bucket. */
static bool replace_key(bucket *self, uint64_t old, uint64_t fresh)
{
    for (int i = 0; i < BUCKET_KEYS; i++) {
        uint64_t found = atomic_load_explicit(&self->keys[i], memory_order_relaxed);
        if (found == old &&
            atomic_compare_exchange_strong_explicit(&self->keys[i], &found, fresh,
                                                    memory_order_relaxed, memory_order_relaxed))
            return true;
    }
    return false;
}

static void add_to_count(_Atomic uint8_t *count, int amount)
{
    uint8_t old = atomic_load_explicit(count, memory_order_relaxed);
    while (old != LOST_COUNT &&
           !atomic_compare_exchange_weak_explicit(count, &old, (uint8_t)(old + amount),
                                                  memory_order_relaxed, memory_order_relaxed))
        continue;
}

NOINLINE bool sample_release_slowly(const void *block)
{
    uint64_t key = key_of(block);
    for (int level = 0; level < LEVELS; level++) {
        bucket *place = bucket_of(key, level);
        if (replace_key(place, key, 0)) {
            add_to_count(sample_count_at(block), -1);
            return true;
        }
        if (!atomic_load_explicit(&place->overflowed, memory_order_relaxed))
            break;
    }
    return atomic_load_explicit(sample_count_at(block), memory_order_relaxed) == LOST_COUNT;
}

NOINLINE void sample_hold(const void *block)
{
    /* The table still has this address if its last block was freed by a call that no hook saw. */
    (void)sample_release(block);
    /* The count is raised before the key is stored. It is then never too low, even if a fork or a
     * signal handler's jump comes in between. */
    add_to_count(sample_count_at(block), 1);
    uint64_t key = key_of(block);
    for (int level = 0; level < LEVELS; level++) {
        bucket *place = bucket_of(key, level);
        if (replace_key(place, 0, key))
            return;
        atomic_store_explicit(&place->overflowed, true, memory_order_relaxed);
    }
    atomic_store_explicit(sample_count_at(block), LOST_COUNT, memory_order_relaxed);
}
