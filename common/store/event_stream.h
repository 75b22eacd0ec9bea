/* Reads a store's events in order, a batch at a time. For a store that is being written, that
 * includes the chunks that still wait for a commit. */
#pragma once

#include "common/store/database.h"

typedef struct {
    store *source;
    chunk_decoder *decoder;
    uint64_t next_chunk;
    bool started;
} event_stream;

event_stream event_stream_open(store *source, const run_catalog *catalog, uint64_t first_chunk);
void event_stream_close(event_stream *self);

/* The events last until the next call. `*count` is 0 at the end. */
bool event_stream_next(event_stream *self, const event **events, size_t *count, error *failure);
