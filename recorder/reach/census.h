/* The live blocks of a process at one instant, in the order of their addresses. */
#pragma once

#include "common/base/string_pool.h"
#include "common/wire/inspect.h"

#define CENSUS_NONE UINT32_MAX

typedef struct __attribute__((packed, aligned(8))) {
    uint64_t start : 48, size : 48;
    uint32_t origin : 27;
    bool is_ignored : 1;   /* by the program's __lsan_ calls */
    bool is_runtimes : 1;  /* the loader's or the allocator's own, so never lost */
    bool is_left_out : 1;  /* of the leaks, since only one span's are wanted */
    bool is_inherited : 1; /* through a fork; the process that allocated it answers for it */
    bool is_stand_in : 1;  /* no block, but a node of the graph: see stacks.h */
} live_block;

typedef ARRAY(live_block) block_list;

enum { CENSUS_ZONE_BITS = 34, CENSUS_ZONES = 1 << (ARCH_ADDRESS_BITS - CENSUS_ZONE_BITS) };

typedef struct {
    block_list blocks;
    string_pool tag_lists; /* see common/model/tag_list.h */
    id_map tag_numbers;    /* by the address of a block that has tags: their number in that pool */
    uint32_t unrecorded_origin;   /* of the blocks that a walk adds: it has no stack. Or 0. */
    uint64_t sample_bytes;        /* of the run */
    const uint64_t *usable_sizes; /* the window's, or NULL */
    /* The index: blocks that lie close together are a cluster, which is cut into equal cells. */
    ARRAY(struct block_cluster) clusters;
    ARRAY(uint32_t) cells;         /* for each cell, how many blocks start before it */
    bool has_spare_words;          /* the blocks are glibc's, so their usable size is known */
    uint64_t low, span;            /* the range of addresses that holds every block */
    bool has_blocks[CENSUS_ZONES]; /* by the top bits of an address */
} block_census;

/* Call once `blocks` is filled, in any order. Sorts them and builds the index anew. */
void census_index(block_census *self);

/* Returns the block that a word keeps alive, or CENSUS_NONE. The word may point into the block, or
 * just past a small one, and may have a tag in the bits that no address uses. */
uint32_t census_find(const block_census *self, uint64_t word);

static inline uint64_t census_untagged(uint64_t word)
{
    return word & (((uint64_t)1 << ARCH_ADDRESS_BITS) - 1);
}

/* A quick test that rules most words out. */
static inline bool census_may_hold(const block_census *self, uint64_t word)
{
    uint64_t pointer = census_untagged(word);
    return (pointer - self->low < self->span) & self->has_blocks[pointer >> CENSUS_ZONE_BITS];
}

/* The tags of the span calls that own a block, or NULL. Equal lists have equal addresses. */
static inline const char *census_tags(const block_census *self, const live_block *live)
{
    uint32_t number = id_map_find(&self->tag_numbers, live->start);
    return number != 0 ? self->tag_lists.texts.items[number - 1] : NULL;
}

static inline uint64_t live_block_end(const live_block *self)
{
    return (uint64_t)self->start + self->size;
}

/* A block that only a walk of the heap found has its usable size, and nobody has cleared it. */
static inline bool census_is_recorded(const block_census *self, const live_block *live)
{
    return self->unrecorded_origin == 0 || live->origin != self->unrecorded_origin;
}

/* A program may use all that malloc_usable_size grants. glibc's blocks reach to the next header. */
static inline uint64_t census_usable_bytes(const block_census *self, const live_block *live)
{
    enum { LEAST_BYTES = 24 };
    uint64_t size = live->size, usable = 0;
    if (!census_is_recorded(self, live) || live->is_stand_in)
        return size;
    if (self->has_spare_words)
        usable = number_max(((size + 7) & -(uint64_t)16) + 8, LEAST_BYTES);
    else if (self->usable_sizes != NULL)
        usable = self->usable_sizes[wire_size_range(size)];
    if (live + 1 < self->blocks.items + self->blocks.count)
        usable = number_min(usable, (uint64_t)live[1].start - live->start);
    return number_max(usable, size);
}

static inline uint64_t census_contents_end(const block_census *self, const live_block *live)
{
    return live->start + census_usable_bytes(self, live);
}

void census_free_index(block_census *self);
void census_free(block_census *self);
