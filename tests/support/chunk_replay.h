/* Gives back the events of a chunk that is still being filled, by way of its packed form. */
#pragma once

#include "common/store/chunk_format.h"

/* Each returns false if the chunk is damaged, or an event refers to what the catalog lacks. */
static inline bool chunk_replay_packed(blob packed, const run_catalog *catalog,
                                       event_visitor *visit, void *context)
{
    chunk_decoder *decoder = chunk_decoder_create(catalog);
    const event *events;
    size_t count;
    bool sound = chunk_decoder_open(decoder, packed.bytes, packed.size);
    while (sound && (sound = chunk_decoder_next(decoder, &events, &count)) && count > 0)
        visit(context, events, count);
    chunk_decoder_destroy(decoder);
    return sound;
}

static inline bool chunk_replay(const chunk *self, const run_catalog *catalog, event_visitor *visit,
                                void *context)
{
    column_codec codec = {0};
    blob packed = chunk_pack(self, &codec).data;
    bool sound = chunk_replay_packed(packed, catalog, visit, context);
    column_codec_free(&codec);
    free(packed.bytes);
    return sound;
}
