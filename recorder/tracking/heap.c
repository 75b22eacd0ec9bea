/* The address space is cut into regions. A region that is dense with small blocks has a grid, with
 * a cell for every 32 bytes of it. A cell follows from the address with no search, and cells have
 * the same cache locality as the blocks themselves.
 *
 * All other blocks are in a hash table: those of a region with no grid, the large ones, those that
 * have an owner, and those that start in a cell that is taken. */
#include "recorder/tracking/heap.h"

#include "recorder/tracking/sparse_blocks.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define KEY_MARK ((uint32_t)1 << 31)

enum { REGION_BITS = 17, CELL_BITS = 5, CELLS = 1 << (REGION_BITS - CELL_BITS), SIZE_BITS = 16 };
enum { FIRST_DIRECTORY_BITS = 4, SMALL_BLOCK_BYTES = 512 };

/* A new grid is made only while all grids together stay within this allowance, so a heap of larger
 * blocks costs no more than the hash table would. */
enum { FREE_GRID_BYTES = 1 << 20, BYTES_PER_GRID_BLOCK = 48, BYTES_PER_SPARSE_BLOCK = 2 };

/* A table this small stays in the caches. For a larger one, prefetching cells pays only while the
 * program moves from one KiB of its heap to another. A trial that sees few such moves is followed
 * by a rest. */
enum { CACHED_SPARSE_BLOCKS = 1 << 14, CACHED_GRIDS = 16 };
enum { AREA_BITS = 10, TRIAL_BATCHES = 32, TRIAL_NEW_AREAS = 80, RESTING_BATCHES = 128 };

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t number_and_size;
    uint32_t origin_and_offset; /* the offset within the cell's bytes; 0 if the cell is empty */
} cell;

typedef struct {
    uint32_t key;          /* key_of any of its addresses; 0 if the directory's entry is empty */
    uint32_t sparse_count; /* of its blocks, those that are in the hash table */
    uint64_t sparse_bits;  /* has the bit_of each of those, and of some that are gone */
    cell *grid;
} region;

struct heap {
    region *directory; /* open addressing; at most half full */
    uint32_t directory_bits, region_count;
    size_t grid_blocks, grid_count;
    sparse_blocks *sparse;
    uint32_t batch_count, new_areas; /* since the last trial began */
    uint16_t recent_areas[256];
};

/* Bits 17 to 47 of an address, and one more that is always set. */
static inline uint32_t key_of(uint64_t address)
{
    return (uint32_t)(address >> REGION_BITS) | KEY_MARK;
}

/* Returns the entry of a region, or the empty one where it would go. */
static inline region *find_region(const heap *self, uint32_t key)
{
    uint32_t index = key * 0x9e3779b1U >> (32 - self->directory_bits);
    while (UNLIKELY(self->directory[index].key != key) && self->directory[index].key != 0)
        index = (index + 1) & ((1U << self->directory_bits) - 1);
    return &self->directory[index];
}

/* Also forgets the regions that have nothing. */
static __attribute__((noinline)) void rebuild_directory(heap *self)
{
    region *old = self->directory, *old_end = old + ((size_t)1 << self->directory_bits);
    self->region_count = 0;
    for (const region *next = old; next < old_end; next++)
        self->region_count += next->grid != NULL || next->sparse_count > 0;
    self->directory_bits += self->region_count > 1U << (self->directory_bits - 2);
    self->directory = memory_allocate((size_t)1 << self->directory_bits, sizeof *old);
    for (const region *next = old; next < old_end; next++)
        if (next->grid != NULL || next->sparse_count > 0)
            *find_region(self, next->key) = *next;
    free(old);
}

heap *heap_create(void)
{
    heap *self = memory_allocate(1, sizeof *self);
    self->directory_bits = FIRST_DIRECTORY_BITS;
    self->directory = memory_allocate(1 << FIRST_DIRECTORY_BITS, sizeof *self->directory);
    self->sparse = sparse_create();
    return self;
}

void heap_destroy(heap *self, owner_releaser *release, void *context)
{
    sparse_destroy(self->sparse, release, context);
    for (size_t i = 0; i < (size_t)1 << self->directory_bits; i++)
        free(self->directory[i].grid);
    free(self->directory);
    free(self);
}

static inline cell *cell_of(const region *home, uint64_t address)
{
    return &home->grid[(address >> CELL_BITS) % CELLS];
}

static inline uint64_t bit_of(uint64_t address)
{
    return (uint64_t)1 << ((uint32_t)address * 0x9e3779b1U >> 26);
}

static inline bool may_be_sparse(const region *home, uint64_t address)
{
    return UNLIKELY(home->sparse_bits != 0) && (home->sparse_bits & bit_of(address)) != 0;
}

static inline bool fits_a_cell(const block *added)
{
    return added->owner == 0 && added->size >> SIZE_BITS == 0 &&
           added->number >> (64 - SIZE_BITS) == 0 && added->origin - 1 < UINT32_MAX >> CELL_BITS;
}

static inline void fill(heap *self, cell *empty, uint64_t address, const block *added)
{
    *empty = (cell){added->number << SIZE_BITS | added->size,
                    added->origin << CELL_BITS | (uint32_t)(address % (1 << CELL_BITS))};
    self->grid_blocks++;
}

static inline bool holds(const cell *place, uint64_t address)
{
    return place->origin_and_offset != 0 &&
           (place->origin_and_offset ^ address) % (1 << CELL_BITS) == 0;
}

static inline block block_in(const cell *place)
{
    return (block){(uint16_t)place->number_and_size, place->number_and_size >> SIZE_BITS,
                   place->origin_and_offset >> CELL_BITS, 0};
}

bool heap_try_insert(heap *self, uint64_t address, const block *added)
{
    const region *home = find_region(self, key_of(address));
    if (UNLIKELY(home->grid == NULL || may_be_sparse(home, address) || !fits_a_cell(added) ||
                 cell_of(home, address)->origin_and_offset != 0))
        return false;
    fill(self, cell_of(home, address), address, added);
    return true;
}

static bool may_add_grid(const heap *self)
{
    return self->grid_count * CELLS * sizeof(cell) <
           FREE_GRID_BYTES + self->grid_blocks * BYTES_PER_GRID_BLOCK +
               sparse_most_blocks(self->sparse) * BYTES_PER_SPARSE_BLOCK;
}

bool heap_insert(heap *self, uint64_t address, const block *added)
{
    if (self->region_count >= 1U << (self->directory_bits - 1))
        rebuild_directory(self);
    region *home = find_region(self, key_of(address));
    self->region_count += home->key == 0;
    home->key = key_of(address);
    if (home->grid == NULL && added->size <= SMALL_BLOCK_BYTES && fits_a_cell(added) &&
        may_add_grid(self)) {
        home->grid = memory_allocate(CELLS, sizeof *home->grid);
        self->grid_count++;
    }
    cell *place = home->grid != NULL ? cell_of(home, address) : NULL;
    if (place != NULL && place->origin_and_offset == 0 && fits_a_cell(added)) {
        if (may_be_sparse(home, address) && sparse_has(self->sparse, address))
            return false;
        fill(self, place, address, added);
        return true;
    }
    if ((place != NULL && holds(place, address)) || !sparse_insert(self->sparse, address, added))
        return false;
    home->sparse_count++;
    home->sparse_bits |= bit_of(address);
    return true;
}

bool heap_try_release(heap *self, uint64_t address, block *freed)
{
    const region *home = find_region(self, key_of(address));
    if (UNLIKELY(home->grid == NULL || !holds(cell_of(home, address), address)))
        return false;
    *freed = block_in(cell_of(home, address));
    cell_of(home, address)->origin_and_offset = 0;
    self->grid_blocks--;
    return true;
}

bool heap_release(heap *self, uint64_t address, block *freed)
{
    if (heap_try_release(self, address, freed))
        return true;
    region *home = find_region(self, key_of(address));
    if (!may_be_sparse(home, address) || !sparse_release(self->sparse, address, freed))
        return false;
    if (--home->sparse_count == 0)
        home->sparse_bits = 0;
    return true;
}

void heap_visit(const heap *self, block_visitor *visit, void *context)
{
    for (size_t i = 0; i < (size_t)1 << self->directory_bits; i++) {
        const region *home = &self->directory[i];
        for (size_t j = 0; j < CELLS && home->grid != NULL; j++) {
            if (home->grid[j].origin_and_offset == 0)
                continue;
            block live = block_in(&home->grid[j]);
            visit(context,
                  (uint64_t)(home->key & ~KEY_MARK) << REGION_BITS | j << CELL_BITS |
                      home->grid[j].origin_and_offset % (1 << CELL_BITS),
                  &live);
        }
    }
    sparse_visit(self->sparse, visit, context);
}

size_t heap_most_blocks(const heap *self)
{
    return self->grid_blocks + sparse_most_blocks(self->sparse);
}

static bool is_large_and_sparse(const heap *self)
{
    return sparse_most_blocks(self->sparse) > number_max(self->grid_blocks, CACHED_SPARSE_BLOCKS);
}

bool heap_wants_prefetch(heap *self)
{
    if (is_large_and_sparse(self))
        return true;
    if (self->grid_count <= CACHED_GRIDS)
        return false;
    uint32_t rest = self->new_areas < TRIAL_NEW_AREAS ? RESTING_BATCHES : 0;
    if (self->batch_count >= TRIAL_BATCHES + rest)
        self->batch_count = self->new_areas = 0;
    return self->batch_count++ < TRIAL_BATCHES;
}

void heap_prefetch(heap *self, const uint64_t *addresses, size_t count)
{
    if (is_large_and_sparse(self)) {
        sparse_prefetch(self->sparse, addresses, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        uint16_t area = (uint16_t)(addresses[i] >> AREA_BITS);
        uint16_t *recent = &self->recent_areas[area % COUNT_OF(self->recent_areas)];
        self->new_areas += *recent != area;
        *recent = area;
        const region *home = find_region(self, key_of(addresses[i]));
        if (home->grid != NULL)
            __builtin_prefetch(&cell_of(home, addresses[i])->origin_and_offset, 1);
    }
}
