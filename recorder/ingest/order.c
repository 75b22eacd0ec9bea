#include "recorder/ingest/order.h"

/* Returns whether any ring has something to read. */
static bool queue_unread(ring_merger *self)
{
    bool any = false;
    for (size_t i = 0; i < self->images->all.count; i++) {
        const image *owner = self->images->all.items[i];
        for (size_t j = 0; j < owner->rings.count && !owner->ended; j++) {
            ring *source = owner->rings.items[j];
            source->head = atomic_load_explicit(&source->shared->head, memory_order_seq_cst);
            if (source->head >= source->capacity_words) {
                decode_reject(self->decoder, source);
            } else if (source->head != source->tail) {
                stamp_queue_put(&self->unread, source->stamp, source);
                any = true;
            }
        }
    }
    return any;
}

/* Threads that run at once change turns at nearly every record, so this is one loop, with all of
 * the decoder's hot path inlined.
 *
 * A stamp is compared with `last_stamp` only after the ring has had a turn. So a ring whose stamp
 * was overwritten with a huge one still moves on in each round. */
static __attribute__((flatten, noinline)) void merge(ring_merger *self, uint64_t last_stamp)
{
    ring_decoder *decoder = self->decoder;
    for (ring *first = stamp_queue_take(&self->unread); first != NULL;) {
        decode_result result = decode_run(decoder, first);
        if (result == DECODE_DAMAGED)
            return;
        if (result == DECODE_NEW_STAMP && first->stamp <= last_stamp) {
            first = stamp_queue_exchange(&self->unread, first->stamp, first);
        } else {
            decode_set_aside(decoder, first);
            first = stamp_queue_take(&self->unread);
        }
    }
}

bool order_round(ring_merger *self)
{
    /* Pairs with each increment that stamped a record, and makes every thread take a new stamp.
     * It and the loads of the heads are sequentially consistent: wire.h says why. */
    uint64_t last_stamp =
        atomic_fetch_add_explicit(self->counter, WIRE_STAMP_ROUND, memory_order_seq_cst);
    bool any = queue_unread(self);
    if (!decode_is_damaged(self->decoder))
        merge(self, last_stamp);
    return any;
}
