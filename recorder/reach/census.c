#include "recorder/reach/census.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    CLUSTER_GAP_BYTES = 16 << 20,
    MOST_HEADER_BYTES = 256
};

typedef struct block_cluster {
    uint64_t start, end;
    size_t first_cell;
    unsigned cell_bits;
} block_cluster;

static size_t digit_of(const live_block *block, unsigned shift)
{
    return (uint64_t)block->start >> shift & (DIGITS - 1);
}

/* A radix sort over the bits in which the addresses differ. */
static void sort_blocks(block_census *self)
{
    size_t count = self->blocks.count;
    live_block *from = self->blocks.items;
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= from[i].start ^ from[0].start;
        sorted &= from[i - 1].start < from[i].start;
    }
    if (sorted)
        return;
    live_block *to = memory_resize(NULL, count, sizeof *to);
    for (unsigned shift = 0; differing >> shift != 0; shift += DIGIT_BITS) {
        shift += (unsigned)__builtin_ctzl(differing >> shift);
        uint32_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[digit_of(&from[i], shift) + 1]++;
        for (size_t digit = 0; digit < DIGITS; digit++)
            places[digit + 1] += places[digit];
        for (size_t i = 0; i < count; i++)
            to[places[digit_of(&from[i], shift)]++] = from[i];
        live_block *spare = from;
        from = to;
        to = spare;
    }
    free(to);
    self->blocks.items = from;
    self->blocks.capacity = count;
}

/* A block that holds a header and an empty payload is known by its end, as talloc's contexts and
 * C++'s `new T[0]` are. If another block starts there, the pointer is that one's. */
static uint64_t reach_of(const live_block *block)
{
    return live_block_end(block) + (block->size <= MOST_HEADER_BYTES);
}

static void add_cluster(block_census *self, size_t first, size_t end)
{
    const live_block *blocks = self->blocks.items;
    block_cluster added = {blocks[first].start, reach_of(&blocks[end - 1]), self->cells.count, 4};
    while ((added.end - added.start) >> added.cell_bits > end - first)
        added.cell_bits++;
    size_t cell_count = ((added.end - added.start) >> added.cell_bits) + 2;
    ARRAY_EXTEND(self->cells, added.first_cell + cell_count);
    for (size_t cell = 0; cell < cell_count; cell++) {
        while (first < end && blocks[first].start < added.start + (cell << added.cell_bits))
            first++;
        self->cells.items[added.first_cell + cell] = (uint32_t)first;
    }
    for (uint64_t zone = added.start >> CENSUS_ZONE_BITS;
         zone <= number_min(added.end >> CENSUS_ZONE_BITS, CENSUS_ZONES - 1); zone++)
        self->has_blocks[zone] = true;
    *ARRAY_PUSH(self->clusters) = added;
}

/* Blocks overlap only if a free was not seen, or came during a fork. A process's own block is
 * certain, and one that it inherited is not. Two inherited blocks become one. */
static void settle_overlaps(block_census *self)
{
    live_block *blocks = self->blocks.items;
    size_t kept = number_min(self->blocks.count, 1);
    for (size_t i = 1; i < self->blocks.count; i++) {
        live_block *last = &blocks[kept - 1], next = blocks[i];
        bool overlaps = live_block_end(last) > next.start || last->start == next.start;
        if (overlaps && next.is_inherited) {
            if (last->is_inherited)
                last->size = number_max(last->size, live_block_end(&next) - last->start);
            continue;
        }
        if (overlaps)
            last->size = next.start - last->start;
        kept -= overlaps && last->size == 0;
        blocks[kept++] = next;
    }
    self->blocks.count = kept;
}

void census_index(block_census *self)
{
    census_free_index(self);
    sort_blocks(self);
    settle_overlaps(self);
    const live_block *blocks = self->blocks.items;
    size_t count = self->blocks.count;
    for (size_t first = 0, end = 1; first < count; end++) {
        if (end == count || blocks[end].start - blocks[end - 1].start > CLUSTER_GAP_BYTES) {
            add_cluster(self, first, end);
            first = end;
        }
    }
    self->low = count > 0 ? blocks[0].start : 0;
    self->span = count > 0 ? reach_of(&blocks[count - 1]) - self->low : 0;
}

uint32_t census_find(const block_census *self, uint64_t word)
{
    if (!census_may_hold(self, word))
        return CENSUS_NONE;
    uint64_t pointer = census_untagged(word);
    const block_cluster *cluster =
        &self->clusters.items[SEARCH_UP_TO(self->clusters, start, pointer) - 1];
    if (pointer >= cluster->end)
        return CENSUS_NONE;
    const uint32_t *cell =
        &self->cells
             .items[cluster->first_cell + ((pointer - cluster->start) >> cluster->cell_bits)];
    uint32_t low = (uint32_t)SEARCH(cell[0], cell[1], at, self->blocks.items[at].start <= pointer);
    const live_block *found = &self->blocks.items[low - 1];
    /* A pair of small numbers looks like a tagged pointer into a heap at a low address. */
    bool is_likely = pointer == word || pointer > UINT32_MAX || pointer == found->start;
    return pointer < reach_of(found) && is_likely ? low - 1 : CENSUS_NONE;
}

void census_free_index(block_census *self)
{
    ARRAY_FREE(self->clusters);
    ARRAY_FREE(self->cells);
    self->span = 0;
}

void census_free(block_census *self)
{
    census_free_index(self);
    ARRAY_FREE(self->blocks);
    string_pool_free(&self->tag_lists);
    id_map_free(&self->tag_numbers);
}
