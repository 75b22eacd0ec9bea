#include "recorder/reach/scan.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Starts the edge lists of all nodes up to this one. A block whose contents were not scanned has
 * only its `given` edges. */
static void begin_node(heap_scan *self, size_t node)
{
    graph *edges = &self->edges;
    while (edges->first.count <= node) {
        node_list_add(&edges->first, (uint32_t)edges->targets.count);
        while (self->next_given < self->given.count &&
               self->given.items[self->next_given].source < edges->first.count)
            node_list_add(&edges->targets, self->given.items[self->next_given++].target);
    }
}

/* Whether `words`, whose first points into the block `target`, are a vector's three pointers, and
 * the last also reads as one to the next block. Only a heap without headers has that. */
static bool ends_at_next_block(const block_census *census, uint32_t target, const uint64_t *words)
{
    const live_block *block = &census->blocks.items[target];
    return words[2] == live_block_end(block) && words[1] - block->start <= block->size &&
           target + 1U < census->blocks.count && block[1].start == words[2];
}

static void scan_block(heap_scan *self, const uint64_t *words, size_t count)
{
    uint32_t previous = self->current;
    begin_node(self, self->current);
    self->overflowed |=
        self->edges.targets.count + self->strong.count > (self->most_edges ?: SCAN_MOST_EDGES);
    for (size_t i = 0; i < count && !self->overflowed; i++) {
        uint64_t word = words[i];
        if (!census_may_hold(self->census, word))
            continue;
        uint32_t target = census_find(self->census, word);
        if (target != CENSUS_NONE && target != previous && target != self->current)
            node_list_add(&self->edges.targets, previous = target);
        if (target != CENSUS_NONE && i + 2 < count &&
            ends_at_next_block(self->census, target, words + i)) {
            *ARRAY_PUSH(self->ends) =
                (end_edge){self->current, (uint32_t)self->edges.targets.count};
            node_list_add(&self->edges.targets, target + 1);
            i += 2;
        }
    }
}

uint64_t scan_hash_word(uint64_t word, uint64_t offset, uint64_t size_bytes)
{
    uint64_t left = size_bytes - offset;
    uint64_t placed[] = {left < sizeof word ? word & ~(UINT64_MAX << left * 8) : word, offset};
    return placed[0] != 0 ? XXH3_64bits(placed, sizeof placed) : 0;
}

static void hash_block(heap_scan *self, uint64_t address, const uint64_t *words, size_t count)
{
    const live_block *block = &self->census->blocks.items[self->current];
    uint64_t offset = address - block->start, sum = 0, size = block->size;
    for (size_t i = 0; i < count && offset < size; i++, offset += sizeof *words)
        sum += scan_hash_word(words[i], offset, size);
    self->hashes[self->current] += sum;
}

void scan_words(heap_scan *self, uint64_t address, const uint64_t *words, size_t count,
                gap_taker *take_gap, void *context)
{
    const live_block *blocks = self->census->blocks.items;
    size_t block_count = self->census->blocks.count;
    for (uint64_t at = address, end = address + count * sizeof *words; at < end;) {
        while (self->current < block_count &&
               census_contents_end(self->census, &blocks[self->current]) <= at)
            self->current++;
        const live_block *next = self->current < block_count ? &blocks[self->current] : NULL;
        const uint64_t *here = words + (at - address) / sizeof *words;
        bool in_block = next != NULL && next->start <= at;
        uint64_t stop = number_min(end, next == NULL ? end
                                        : in_block   ? census_contents_end(self->census, next)
                                                     : next->start);
        if (in_block && self->hashes != NULL)
            hash_block(self, at, here, (end - at) / sizeof *words);
        if (in_block)
            scan_block(self, here, (stop - at) / sizeof *words);
        else
            take_gap(context, at, here, (stop - at) / sizeof *words);
        at = number_round_up(stop, sizeof *words);
    }
}

void scan_add_root_edge(heap_scan *self, root_edge edge, bool is_weak)
{
    self->overflowed |=
        self->strong.count + self->weak.count > UINT32_MAX - SCAN_MOST_EDGES - (1 << 28);
    if (is_weak && !self->overflowed)
        *ARRAY_PUSH(self->weak) = edge;
    else if (!self->overflowed)
        *ARRAY_PUSH(self->strong) = edge;
}

static void add_root_nodes(heap_scan *self, uint32_t root_count)
{
    graph *edges = &self->edges;
    uint32_t block_count = (uint32_t)self->census->blocks.count;
    SCOPED uint32_t *places = memory_allocate(root_count, sizeof *places);
    for (size_t i = 0; i < self->strong.count; i++)
        places[self->strong.items[i].root]++;
    for (uint32_t root = 0; root < root_count; root++) {
        size_t count = places[root];
        places[root] = (uint32_t)edges->targets.count;
        ARRAY_EXTEND(edges->targets, edges->targets.count + count);
        node_list_add(&edges->first, (uint32_t)edges->targets.count);
    }
    for (size_t i = 0; i < self->strong.count; i++)
        edges->targets.items[places[self->strong.items[i].root]++] = self->strong.items[i].block;
    for (uint32_t root = 0; root < root_count; root++)
        node_list_add(&edges->targets, block_count + root);
    node_list_add(&edges->first, (uint32_t)edges->targets.count);
}

uint8_t *scan_finish(heap_scan *self, uint32_t root_count)
{
    uint32_t block_count = (uint32_t)self->census->blocks.count;
    uint8_t *fates = memory_allocate((size_t)block_count + root_count + 1, 1);
    SCOPED node_list reached = {0};
    begin_node(self, block_count);
    for (size_t i = 0; i < self->strong.count; i++, reached.count = 0)
        graph_flood(&self->edges, self->strong.items[i].block, fates, BLOCK_REACHED, &reached);
    for (size_t i = 0; i < self->weak.count; i++, reached.count = 0) {
        root_edge edge = self->weak.items[i];
        if (fates[edge.block] == BLOCK_LOST)
            *ARRAY_PUSH(self->strong) = edge;
        graph_flood(&self->edges, edge.block, fates, BLOCK_REACHED, &reached);
    }
    for (uint32_t block = 0; block < block_count; block++, reached.count = 0)
        if (self->census->blocks.items[block].is_ignored)
            graph_flood(&self->edges, block, fates, BLOCK_IGNORED, &reached);
    FOR_EACH (const end_edge, end, self->ends)
        if (fates[end->source] == BLOCK_LOST)
            self->edges.targets.items[end->index] = end->source;
    add_root_nodes(self, root_count);
    ARRAY_FREE(self->ends);
    ARRAY_FREE(self->given);
    ARRAY_FREE(self->strong);
    ARRAY_FREE(self->weak);
    return fates;
}
