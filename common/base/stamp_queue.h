/* A priority queue for stamps that are nearly consecutive, as those of threads that take turns are.
 * Such a stamp has a slot of its own, so putting and taking cost O(1). Any other waits in a binary
 * heap, so every stamp is valid, and several may be equal. */
#ifndef COMMON_BASE_STAMP_QUEUE_H
#define COMMON_BASE_STAMP_QUEUE_H

#include "common/base/memory.h"

enum { STAMP_QUEUE_SLOTS = 1024 };

typedef struct {
    uint64_t stamp;
    void *item;
} stamped_item;

/* All zeroes is an empty queue. */
typedef struct {
    uint64_t position;    /* the slots are for the stamps from this one on */
    uint64_t first_other; /* none of `others` has a lower stamp */
    size_t slots_used;
    ARRAY(stamped_item) others; /* a binary heap */
    void *slots[STAMP_QUEUE_SLOTS];
} stamp_queue;

/* The rare cases of the inline functions below. */
void stamp_queue_put_other(stamp_queue *self, uint64_t stamp, void *item);
void *stamp_queue_take_any(stamp_queue *self);

void stamp_queue_free(stamp_queue *self);

/* `item` must not be NULL. */
static inline void stamp_queue_put(stamp_queue *self, uint64_t stamp, void *item)
{
    void **slot = &self->slots[stamp % STAMP_QUEUE_SLOTS];
    if (__builtin_expect(stamp - self->position >= STAMP_QUEUE_SLOTS || *slot != NULL, 0)) {
        stamp_queue_put_other(self, stamp, item);
        return;
    }
    *slot = item;
    self->slots_used++;
}

/* Removes and returns an item with the lowest stamp, or NULL if there is none. Stamps within
 * STAMP_QUEUE_SLOTS of 2^64 may count as lower than 0. */
static inline void *stamp_queue_take(stamp_queue *self)
{
    void **slot = &self->slots[self->position % STAMP_QUEUE_SLOTS], *item = *slot;
    if (__builtin_expect(item == NULL || self->first_other < self->position, 0))
        return stamp_queue_take_any(self);
    *slot = NULL;
    self->slots_used--;
    self->position++;
    return item;
}

/* A put and then a take. The item to take is loaded first, so that the load need not wait for
 * `stamp` to be computed. */
static inline void *stamp_queue_exchange(stamp_queue *self, uint64_t stamp, void *item)
{
    uint64_t position = self->position;
    void **first = &self->slots[position % STAMP_QUEUE_SLOTS], *taken = *first;
    void **slot = &self->slots[stamp % STAMP_QUEUE_SLOTS];
    if (__builtin_expect(taken == NULL || self->first_other < position ||
                             stamp - position >= STAMP_QUEUE_SLOTS || *slot != NULL,
                         0)) {
        stamp_queue_put(self, stamp, item);
        return stamp_queue_take(self);
    }
    *first = NULL;
    *slot = item;
    self->position = position + 1;
    return taken;
}

#endif
