/* Merges the records of all rings by stamp. common/wire/wire.h says why this needs no waiting. */
#ifndef RECORDER_INGEST_ORDER_H
#define RECORDER_INGEST_ORDER_H

#include "common/base/stamp_queue.h"
#include "recorder/ingest/decode.h"

typedef struct {
    _Atomic uint64_t *counter; /* the run's source of stamps */
    const image_table *images;
    ring_decoder *decoder;
    stamp_queue unread; /* during a round, the rings that wait for a turn */
} ring_merger;

/* Does one round: handles every record that was published before the call. Records stamped after
 * the round began are left for the next. Returns whether any ring had something to read. */
bool order_round(ring_merger *self);

#endif
