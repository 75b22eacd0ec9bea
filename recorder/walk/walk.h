/* Lists the blocks of an allocator from its own structures, with no symbols.
 *
 * The memory may be damaged, or a thread may have been stopped halfway through a change. So a walk
 * checks all that it reads, and counts what does not add up in `doubtful_bytes`. Does no I/O. */
#pragma once

#include "recorder/tracking/annotations.h"

typedef enum {
    PIECE_USED,
    PIECE_KEPT,      /* a free block that neither trimming nor purging gives back */
    PIECE_TRIMMABLE, /* a free block, whose whole pages trimming gives back */
    PIECE_PAGES,     /* free pages that are cut into no blocks, which purging gives back */
    PIECE_OWN,       /* the allocator's own data */
} piece_state;

typedef struct {
    uint64_t start : 48, arena : 16;
    uint64_t size : 48;  /* what the program may use */
    uint8_t state;       /* a piece_state */
    bool may_be_free;    /* it looks used, but a thread may be moving it between free lists */
    uint64_t first_word; /* of glibc's: a free list is followed with no further reads */
} heap_piece;

typedef struct {
    /* Gives the aligned word at any address, or 0 if there is none. */
    uint64_t (*read)(void *context, uint64_t address);
    void *context;
    uint64_t page_bytes;
    range_list written;       /* the pages that have content, by address */
    range_list thread_locals; /* each thread's static storage */
    address_range libc, break_heap;
    /* A walk searches the USE_UNKNOWN and USE_ALLOCATOR areas, and paints USE_WALKED. */
    area_list *areas;
    uint64_t most_pieces; /* a walk that has listed more reads only zeroes, and so soon ends */
} walk_memory;

/* Start one as `{.memory = ...}`. The caller frees `pieces`. */
typedef struct {
    const walk_memory *memory;
    ARRAY(heap_piece) pieces; /* by address; they do not overlap */
    uint64_t doubtful_bytes;
    uint64_t damage; /* the first address at which a structure made no sense, or 0 */
} heap_walk;

/* glibc 2.28 and later. With `paints_only` it may list no pieces, and then reads very little. */
void walk_glibc(heap_walk *self, bool paints_only);

/* jemalloc 5.1 and later. */
void walk_jemalloc(heap_walk *self);

/* ---- What the walks share */

static inline uint64_t walk_word(const heap_walk *self, uint64_t address)
{
    const walk_memory *memory = self->memory;
    return self->pieces.count > memory->most_pieces ? 0 : memory->read(memory->context, address);
}

/* Returns the end of the area at `address` if that may be an allocator's, or else 0. */
static inline uint64_t walk_unclaimed_end(const heap_walk *self, uint64_t address)
{
    uint64_t end;
    return area_is_unclaimed(areas_find(self->memory->areas, address, &end).use) ? end : 0;
}

/* Returns the used piece that holds an address, or NULL. */
static inline heap_piece *walk_used_piece(const heap_walk *self, uint64_t address)
{
    size_t count = SEARCH_UP_TO(self->pieces, start, address);
    heap_piece *found = count > 0 ? &self->pieces.items[count - 1] : NULL;
    return found != NULL && address - found->start < found->size && found->state == PIECE_USED
               ? found
               : NULL;
}

static inline void walk_doubt(heap_walk *self, uint64_t address, uint64_t size_bytes)
{
    self->damage = self->damage != 0 ? self->damage : address;
    self->doubtful_bytes += size_bytes;
}
