/* The live blocks that heap.c does not keep in a grid, by address. It takes any block, wherever it
 * lies: 24 bytes and 4 to 8 of index, 4 more if a span owns it, and 16 more from 64 KiB.
 * Each function is like its namesake in heap.h. */
#pragma once

#include "recorder/tracking/heap.h"

typedef struct sparse_blocks sparse_blocks;

sparse_blocks *sparse_create(void);
void sparse_destroy(sparse_blocks *self, owner_releaser *release, void *context);
bool sparse_has(const sparse_blocks *self, uint64_t address);
bool sparse_insert(sparse_blocks *self, uint64_t address, const block *added);
bool sparse_release(sparse_blocks *self, uint64_t address, block *freed);
void sparse_visit(const sparse_blocks *self, block_visitor *visit, void *context);
size_t sparse_most_blocks(const sparse_blocks *self);
void sparse_prefetch(const sparse_blocks *self, const uint64_t *addresses, size_t count);
