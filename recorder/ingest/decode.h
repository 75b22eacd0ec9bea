/* Reads the records of a ring, and checks each one. Nothing in shared memory is trusted, since a
 * buggy program can overwrite it. */
#pragma once

#include "recorder/ingest/messages.h"

typedef struct {
    message_targets targets;
    uint64_t words_read;
    error damage; /* why a ring cannot be read on, or "" */
} ring_decoder;

typedef enum {
    DECODE_NEW_STAMP, /* `source->place` has changed: another ring may come first */
    DECODE_DRAINED,   /* up to `source->head`, or its process has ended */
    DECODE_DAMAGED,   /* `damage` says so */
} decode_result;

/* Handles records from the ring's tail, up to its next stamp. */
decode_result decode_run(ring_decoder *self, ring *source);

/* Ends a ring's part in a round, and lets the shim have the room that has been read. */
void decode_set_aside(ring_decoder *self, ring *source);

/* Marks the run as damaged by this ring. */
void decode_reject(ring_decoder *self, const ring *source);

static inline bool decode_is_damaged(const ring_decoder *self)
{
    return self->damage.text[0] != '\0';
}
