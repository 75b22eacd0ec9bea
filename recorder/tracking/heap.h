/* The live blocks of one process, by address. Does no I/O. */
#pragma once

#include "common/base/base.h"

typedef struct {
    uint64_t size;
    uint64_t number; /* of its allocation */
    uint32_t origin; /* below 2^31 */
    uint32_t owner;  /* the caller's own reference, or 0 */
} block;

typedef struct heap heap;
typedef void block_visitor(void *context, uint64_t address, const block *live);
typedef void owner_releaser(void *context, uint32_t owner);

heap *heap_create(void);

/* Calls `release` for the owner of each block that has one. */
void heap_destroy(heap *self, owner_releaser *release, void *context);

/* Adds a block, unless the address is taken: then returns false. Addresses have 48 bits. */
bool heap_insert(heap *self, uint64_t address, const block *added);

/* Removes the block at `address` and describes it in `*freed`.
 * Returns false for a block that was never recorded, such as one inherited through fork. */
bool heap_release(heap *self, uint64_t address, block *freed);

/* The same two for the common case: a small block with no owner, among others like it. They make no
 * call, and return false, with nothing changed, wherever there is more to do. */
bool heap_try_insert(heap *self, uint64_t address, const block *added);
bool heap_try_release(heap *self, uint64_t address, block *freed);

/* Calls `visit` for each block, in no order, and so at most heap_most_blocks times. */
void heap_visit(const heap *self, block_visitor *visit, void *context);
size_t heap_most_blocks(const heap *self);

/* Whether heap_prefetch pays for the next batch of about a hundred addresses. Ask once a batch. */
bool heap_wants_prefetch(heap *self);

/* Says that these addresses are about to be inserted or released, so that their cache misses
 * overlap. */
void heap_prefetch(heap *self, const uint64_t *addresses, size_t count);
