/* The chunks of a profile that is being written: which are in the file, which still wait in memory
 * for a commit, and which have given way to the size bound. Does no I/O. */
#pragma once

#include "common/store/chunk_format.h"

/* All zeroes is an empty queue. */
typedef struct {
    /* Oldest first. The first `stored` are in the file. The first `doomed` have given way, and the
     * next commit deletes them. The chunks after both counts are pending: only they still have
     * their bytes in memory. */
    ARRAY(packed_chunk) chunks;
    size_t stored, doomed;
    uint64_t deleted;        /* how many came before these; the run's chunks are numbered from 1 */
    uint64_t events_from_ns; /* as last committed; used once every chunk has given way */
    uint64_t pending_bytes;
} chunk_queue;

/* Takes over a chunk's bytes. The oldest chunks give way until at most `most_bytes` are pending. */
void chunk_queue_add(chunk_queue *self, packed_chunk packed, uint64_t most_bytes);

/* The chunk with that number if it is pending, or NULL. */
const packed_chunk *chunk_queue_pending(const chunk_queue *self, uint64_t number);

/* The time from which events are kept, once the first `dropped` chunks have gone. */
uint64_t chunk_queue_from_ns(const chunk_queue *self, size_t dropped);

/* Call after a commit that dropped the first `dropped` chunks and stored the rest. */
void chunk_queue_settle(chunk_queue *self, size_t dropped);

/* Frees the pending chunks, and keeps those that are in the file. */
void chunk_queue_discard(chunk_queue *self);
