#include "common/store/chunk_queue.h"

static size_t first_pending(const chunk_queue *self)
{
    return number_max(self->stored, self->doomed);
}

static void release(chunk_queue *self, packed_chunk *pending)
{
    self->pending_bytes -= pending->data.size;
    free(pending->data.bytes);
    pending->data = (blob){0};
}

void chunk_queue_add(chunk_queue *self, packed_chunk packed, uint64_t most_bytes)
{
    *ARRAY_PUSH(self->chunks) = packed;
    self->pending_bytes += packed.data.size;
    /* The kept chunks may have no gap, so all stored ones go with the oldest pending one. */
    while (self->pending_bytes > most_bytes) {
        self->doomed = first_pending(self) + 1;
        release(self, &self->chunks.items[self->doomed - 1]);
    }
}

const packed_chunk *chunk_queue_pending(const chunk_queue *self, uint64_t number)
{
    uint64_t index = number - self->deleted - 1;
    bool pending = index >= first_pending(self) && index < self->chunks.count;
    return pending ? &self->chunks.items[index] : NULL;
}

uint64_t chunk_queue_from_ns(const chunk_queue *self, size_t dropped)
{
    if (dropped == 0 && self->deleted == 0)
        return 0;
    if (dropped < self->chunks.count)
        return number_max(self->chunks.items[dropped].start_ns, 1);
    return dropped == 0 ? self->events_from_ns : self->chunks.items[dropped - 1].end_ns + 1;
}

void chunk_queue_discard(chunk_queue *self)
{
    for (size_t i = first_pending(self); i < self->chunks.count; i++)
        release(self, &self->chunks.items[i]);
    self->chunks.count = self->stored;
    self->doomed = 0;
}

void chunk_queue_settle(chunk_queue *self, size_t dropped)
{
    size_t kept = self->chunks.count - dropped;
    self->events_from_ns = chunk_queue_from_ns(self, dropped);
    chunk_queue_discard(self);
    if (dropped > 0)
        memmove(self->chunks.items, self->chunks.items + dropped, kept * sizeof(packed_chunk));
    self->stored = self->chunks.count = kept;
    self->deleted += dropped;
}
