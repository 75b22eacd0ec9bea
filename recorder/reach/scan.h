/* Turns the contents of blocks and roots into a graph. Does no I/O.
 *
 * Its nodes are the blocks, by their index; then the roots; then one that points to every root. */
#pragma once

#include "recorder/reach/census.h"
#include "recorder/reach/graph.h"

/* What keeps a block alive. */
typedef enum { BLOCK_LOST, BLOCK_REACHED, BLOCK_IGNORED } block_fate;

#define SCAN_MOST_EDGES ((size_t)3 << 30)

typedef struct {
    uint32_t root, block;
} root_edge;

typedef struct {
    uint32_t source, target;
} block_edge;

/* What seems to be a pointer past the end of the block before its target. That is not certain, so
 * it keeps the target alive. But among lost blocks it would join separate structures. */
typedef struct {
    uint32_t source, index; /* in the graph's `targets` */
} end_edge;

/* Start one as `{.census = ...}`. */
typedef struct {
    const block_census *census;
    graph edges;
    uint32_t current;        /* the first block that ends above what has been scanned */
    ARRAY(block_edge) given; /* edges that are in no block's contents, by source */
    size_t next_given;
    ARRAY(end_edge) ends;
    /* A weak root's edge counts only if nothing else reaches its block. */
    ARRAY(root_edge) strong, weak;
    /* Unless it is NULL, each block's item gets a hash of its contents, which is 0 for zeroes. */
    uint64_t *hashes;
    uint64_t most_edges; /* for which there is memory; 0 for SCAN_MOST_EDGES */
    bool overflowed;     /* there are more pointers than that */
} heap_scan;

typedef void gap_taker(void *context, uint64_t address, const uint64_t *words, size_t count);

/* Takes memory in the order of its addresses. What lies in no block goes to `take_gap`. */
void scan_words(heap_scan *self, uint64_t address, const uint64_t *words, size_t count,
                gap_taker *take_gap, void *context);

/* A block comes in pieces, and without its untouched pages. So its hash is a sum of this over the
 * words that start within its size. */
uint64_t scan_hash_word(uint64_t word, uint64_t offset, uint64_t size_bytes);

void scan_add_root_edge(heap_scan *self, root_edge edge, bool is_weak);

/* Completes `edges`, which the caller takes over, and returns the block_fate of each node. */
uint8_t *scan_finish(heap_scan *self, uint32_t root_count);
