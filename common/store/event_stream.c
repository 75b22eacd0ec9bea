#include "common/store/database.h"

event_stream event_stream_open(store *source, const run_catalog *catalog, uint64_t first_chunk)
{
    if (source->writer != NULL)
        first_chunk = number_max(first_chunk, source->queue.deleted + source->queue.doomed + 1);
    return (event_stream){source, chunk_decoder_create(catalog), first_chunk, false};
}

void event_stream_close(event_stream *self)
{
    chunk_decoder_destroy(self->decoder);
    self->decoder = NULL;
}

/* Returns SQLITE_ROW when it has opened a chunk, and SQLITE_DONE when there are no more. */
static int open_next_chunk(event_stream *self)
{
    const packed_chunk *pending = chunk_queue_pending(&self->source->queue, self->next_chunk);
    if (pending != NULL) {
        self->next_chunk++;
        bool whole = chunk_decoder_open(self->decoder, pending->data.bytes, pending->data.size);
        return whole ? SQLITE_ROW : SQLITE_CORRUPT;
    }
    if (self->next_chunk > INT64_MAX)
        return SQLITE_DONE;

    sqlite3_stmt *query;
    int code = sqlite3_prepare_v2(
        self->source->database,
        "SELECT rowid, data FROM main.chunks WHERE rowid >= ? ORDER BY rowid LIMIT 1", -1, &query,
        NULL);
    if (code != SQLITE_OK)
        return code;
    sqlite3_bind_int64(query, 1, (int64_t)self->next_chunk);
    code = sqlite3_step(query);
    if (code == SQLITE_ROW) {
        uint64_t number = (uint64_t)sqlite3_column_int64(query, 0);
        const void *packed = sqlite3_column_blob(query, 1);
        /* The oldest chunks may have given way, but a gap after the first one is damage. */
        if ((self->started && number != self->next_chunk) ||
            !chunk_decoder_open(self->decoder, packed, (size_t)sqlite3_column_bytes(query, 1)))
            code = SQLITE_CORRUPT;
        self->next_chunk = number + 1;
    }
    sqlite3_finalize(query);
    return code;
}

bool event_stream_next(event_stream *self, const event **events, size_t *count, error *failure)
{
    assert(self->decoder != NULL);
    if (self->source->lacks_events)
        return database_damaged(self->source, "its events, some of which are gone", failure);
    while (chunk_decoder_next(self->decoder, events, count)) {
        if (*count > 0)
            return true;
        int code = open_next_chunk(self);
        self->started = true;
        if (code == SQLITE_CORRUPT)
            break;
        if (code != SQLITE_ROW)
            return code == SQLITE_DONE || database_fail(self->source, code, failure);
    }
    return database_damaged(self->source, "its events", failure);
}

bool store_replay(store *self, const run_catalog *catalog, uint64_t first_chunk,
                  event_visitor *visit, void *context, error *failure)
{
    SCOPED_BY(event_stream_close)
    event_stream stream = event_stream_open(self, catalog, first_chunk);
    const event *events = NULL;
    size_t count = 0;
    while (event_stream_next(&stream, &events, &count, failure))
        if (count == 0 || !visit(context, events, count))
            return true;
    return false;
}
