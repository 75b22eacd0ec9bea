/* The live blocks of one process, by address. Does no I/O.
 * A block takes 24 bytes and 4 to 8 of index, 4 more if a span owns it, and 16 more from 64 KiB. */
#ifndef RECORDER_TRACKING_HEAP_H
#define RECORDER_TRACKING_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t size;
    uint64_t number; /* of its allocation */
    uint32_t origin; /* below 2^31 */
    uint32_t owner;  /* the caller's own reference, or 0 */
} block;

typedef struct heap heap;

heap *heap_create(void);

/* Calls `release` for the owner of each block that has one. */
void heap_destroy(heap *self, void (*release)(void *context, uint32_t owner), void *context);

/* Adds a block, unless the address is taken: then returns false. Addresses have 48 bits. */
bool heap_insert(heap *self, uint64_t address, const block *added);

/* Removes the block at `address` and describes it in `*freed`.
 * Returns false for a block that was never recorded, such as one inherited through fork. */
bool heap_release(heap *self, uint64_t address, block *freed);

/* The same two for a plain block: one that has no owner and is below 64 KiB. They make no call, and
 * return false, with nothing changed, wherever there is more to do. */
bool heap_try_insert(heap *self, uint64_t address, const block *added);
bool heap_try_release(heap *self, uint64_t address, block *freed);

/* Calls `visit` for each block, in no order, and so at most heap_most_blocks times. */
void heap_visit(const heap *self, void (*visit)(void *context, uint64_t address, const block *live),
                void *context);
size_t heap_most_blocks(const heap *self);

/* Whether the table has outgrown the processor's near caches, so that heap_prefetch pays. */
bool heap_is_large(const heap *self);

/* Says that these addresses are about to be inserted or released, so that their cache misses
 * overlap. */
void heap_prefetch(const heap *self, const uint64_t *addresses, size_t count);

#endif
