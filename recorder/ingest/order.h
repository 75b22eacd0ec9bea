/* Merges the records of all rings by stamp. common/wire/wire.h says why this needs no waiting. */
#pragma once

#include "recorder/ingest/decode.h"

typedef struct {
    wire_control *control;
    const image_table *images;
    ring_decoder *decoder;

    /* Of the records that the next round merges: */
    uint64_t late_stamp;  /* those up to this one were stamped before the last round began */
    uint64_t first_place; /* none of the others has a lower place */
    bool wants_timed;     /* what the round after that is to be */

    ARRAY(ring *) unread;
    /* A tournament among them: node 1 is the least of all their keys, and node N the lesser of
     * nodes 2N and 2N + 1. A key is a ring's place, above its index in `unread`. */
    ARRAY(uint64_t) keys;
} ring_merger;

/* Does one round: handles every record that was published before the call. Records stamped after
 * the round began are left for the next. Returns whether any ring had something to read. */
bool order_round(ring_merger *self);

void order_free(ring_merger *self);
