/* glibc's memory is chains of chunks: at the program break, in the heaps of the threads' arenas,
 * and in segments that the main arena maps if the break cannot grow. A large block has a mapping
 * to itself. A chunk starts with two words: the size of the chunk before, if that one is free, and
 * its own size with flags. Chunks in a fast bin or a thread's cache look used. */
#include "recorder/walk/walk.h"

enum {
    WORD = 8,
    HEADER = 16, /* also the alignment of chunks, and the size of a fence at a chain's end */
    PREVIOUS_IN_USE = 1,
    IS_MAPPED = 2,
    NOT_MAIN_ARENA = 4,
    FLAGS = 7,

    /* Offsets from `top` in malloc_state. Ten fast bins lie before it, up to glibc 2.42. */
    LAST_BIN = 2032,
    NEXT_ARENA = 2064,
    SYSTEM_BYTES = 2088,
    ARENA_END = 2104,
    TOP_AFTER_FAST_BINS = 96,
    FAST_BINS = 10,
    LARGEST_FAST_BYTES = 176,
    MOST_ARENAS = 1 << 16,

    /* A thread's heap is aligned to its largest size: 64 MiB, or four huge pages. */
    HEAP_ALIGNMENT = 256 << 10,
    SMALL_CACHE_BINS = 64,
};

typedef struct {
    heap_walk *walk;
    ARRAY(uint64_t) arenas; /* the main one first */
    uint64_t top_offset;
    uint64_t first_chunk;                 /* of the main arena, or 0 if it is not known */
    uint64_t counted_bytes, walked_bytes; /* by glibc's own counters, and by the walk */
} glibc_walk;

typedef struct {
    uint64_t end, top;
    uint32_t arena;
} chunk_chain;

static uint64_t word_at(const glibc_walk *self, uint64_t address)
{
    return walk_word(self->walk, address);
}

/* ---- Arenas */

/* No size belongs in the last bin, so both its links always lead back to it. */
static bool has_last_bin(const glibc_walk *self, uint64_t top_field)
{
    uint64_t bin = top_field + LAST_BIN;
    return word_at(self, bin) == bin - HEADER && word_at(self, bin + WORD) == bin - HEADER;
}

/* The arenas form a ring, which closes only if `top_offset` is that of this glibc. */
static bool list_arenas(glibc_walk *self, uint64_t top_field, uint64_t top_offset)
{
    uint64_t first = top_field - top_offset, arena = first;
    self->top_offset = top_offset;
    while (self->arenas.count < MOST_ARENAS && has_last_bin(self, arena + top_offset)) {
        *ARRAY_PUSH(self->arenas) = arena;
        if ((arena = word_at(self, arena + top_offset + NEXT_ARENA)) == first)
            return true;
    }
    self->arenas.count = 0;
    return false;
}

static bool find_arenas(glibc_walk *self)
{
    address_range libc = self->walk->memory->libc;
    FOR_EACH (const address_range, run, self->walk->memory->written) {
        uint64_t end = number_min(run->start + run->size, libc.start + libc.size);
        for (uint64_t page = number_max(run->start, libc.start); page < end; page += 4096) {
            if (areas_use(self->walk->memory->areas, page + 4095) != USE_GLOBAL)
                continue;
            for (uint64_t at = page; at < page + 4096; at += WORD)
                if (word_at(self, at) == at - HEADER &&
                    (list_arenas(self, at - LAST_BIN, TOP_AFTER_FAST_BINS) ||
                     list_arenas(self, at - LAST_BIN, WORD)))
                    return true;
        }
    }
    return false;
}

static bool starts_segment(const glibc_walk *self, uint64_t at)
{
    return word_at(self, at) == 0 && word_at(self, at + WORD) % HEADER == PREVIOUS_IN_USE;
}

/* malloc_par lies near the main arena. It has these in a row: the bytes in mapped chunks, their
 * peak, the start of the main arena's memory, and the number of bins of a thread's cache. */
static bool read_parameters(glibc_walk *self)
{
    enum { NEAR_BYTES = 8192 };
    uint64_t start = self->arenas.items[0] - NEAR_BYTES;
    for (uint64_t at = start; at - start < 2 * (uint64_t)NEAR_BYTES; at += WORD) {
        uint64_t mapped = word_at(self, at), peak = word_at(self, at + WORD);
        uint64_t first = number_round_up(word_at(self, at + HEADER), HEADER);
        if ((mapped | peak) % self->walk->memory->page_bytes == 0 &&
            word_at(self, at + HEADER + WORD) - 1 < SMALL_CACHE_BINS &&
            walk_unclaimed_end(self->walk, first) != 0 && starts_segment(self, first)) {
            self->first_chunk = first;
            self->counted_bytes += mapped;
            return true;
        }
    }
    return false;
}

/* ---- Chains */

static chunk_chain chain_of(const glibc_walk *self, uint32_t arena, uint64_t end)
{
    return (chunk_chain){end, word_at(self, self->arenas.items[arena] + self->top_offset), arena};
}

/* Returns 0 if no chunk of this chain can start at `at`. */
static uint64_t chunk_size(const glibc_walk *self, const chunk_chain *chain, uint64_t at)
{
    uint64_t head = word_at(self, at + WORD), size = head & ~(uint64_t)FLAGS;
    uint64_t forbidden = WORD | IS_MAPPED | (chain->arena == 0 ? NOT_MAIN_ARENA : 0);
    return (head & forbidden) == 0 && size <= chain->end - at ? size : 0;
}

static void add_chunk(glibc_walk *self, uint32_t arena, uint64_t at, uint64_t size,
                      piece_state state, uint64_t first_word)
{
    /* malloc_consolidate takes a whole fast bin off its arena before it frees those chunks. */
    uint64_t link = first_word ^ (at + HEADER) >> 12;
    bool is_linked = link == 0 || (link % HEADER == 0 && number_distance(link, at) < at >> 18);
    *ARRAY_PUSH(self->walk->pieces) = (heap_piece){
        at + HEADER, arena, size - WORD, state, is_linked && size <= LARGEST_FAST_BYTES,
        first_word};
}

/* Lists the chunks from `*place` on, and leaves it after the last. Returns whether the chain came
 * to a proper end: the top chunk, or fences. */
static bool follow_chain(glibc_walk *self, const chunk_chain *chain, uint64_t *place)
{
    for (uint64_t at = *place, size; at < chain->end; *place = at += size) {
        size = chunk_size(self, chain, at);
        bool ends_page = size > 0 && (at + size) % self->walk->memory->page_bytes == 0;
        /* While the top chunk is split or merged, either its address or its size is out of date. */
        if (at == chain->top || (ends_page && chain->top - at < size)) {
            *place = ends_page ? at + size : chain->end;
            add_chunk(self, chain->arena, at, *place - at - WORD,
                      chain->arena == 0 ? PIECE_TRIMMABLE : PIECE_KEPT, 0);
            return true;
        }
        if (size == 0)
            return false;
        if (size == HEADER || (chain->arena != 0 && at + size + HEADER == chain->end)) {
            for (*place = at + size;
                 *place < chain->end && chunk_size(self, chain, *place) == HEADER;)
                *place += HEADER;
            return chain->arena == 0 ? *place > at + size : *place + HEADER == chain->end;
        }
        uint64_t first_word = word_at(self, at + HEADER);
        bool is_free = word_at(self, at + size) == size && at + size != chain->top &&
                       (word_at(self, at + size + WORD) & PREVIOUS_IN_USE) == 0;
        add_chunk(self, chain->arena, at, size, is_free ? PIECE_TRIMMABLE : PIECE_USED, first_word);
    }
    return false;
}

/* Finds where a chain goes on after a gap: several sound chunks in a row, the first of which is
 * small or starts a segment. A large one is more likely a number in the program's data. */
static uint64_t find_chain(const glibc_walk *self, const chunk_chain *chain, uint64_t at)
{
    enum { CONVINCING_CHUNKS = 8, SMALL_BYTES = 4096 };
    for (; at < chain->end && at != chain->top; at += HEADER) {
        if (chunk_size(self, chain, at) > SMALL_BYTES && !starts_segment(self, at))
            continue;
        uint64_t next = at, size, count = 0;
        while (next != chain->top && count < CONVINCING_CHUNKS &&
               (size = chunk_size(self, chain, next)) > HEADER) {
            next += size;
            count++;
        }
        if (next == chain->top || count == CONVINCING_CHUNKS)
            break;
    }
    return number_min(at, chain->end);
}

static void paint(const glibc_walk *self, uint64_t start, uint64_t end, area_use use)
{
    areas_paint(self->walk->memory->areas, (area){start, use, 0}, end);
}

/* Walks a heap whose extent is known, and returns where its last chain ends. What lies between
 * the fences of one chain and the start of the next, the program took with sbrk. */
static uint64_t walk_heap(glibc_walk *self, chunk_chain chain, uint64_t at)
{
    for (;;) {
        uint64_t start = at;
        bool has_ended = follow_chain(self, &chain, &at);
        paint(self, start, at, USE_WALKED);
        if (has_ended && (chain.arena != 0 || chain.top < at || chain.top >= chain.end))
            return at;
        uint64_t next = find_chain(self, &chain, at + (has_ended ? 0 : HEADER));
        if (!has_ended) {
            paint(self, at, next, USE_ALLOCATOR);
            walk_doubt(self->walk, at, next - at);
        }
        if ((at = next) >= chain.end)
            return at;
    }
}

/* ---- What may start on a page. Each returns its size, or 0 if it is not there. */

static uint64_t try_thread_heap(glibc_walk *self, uint64_t start, uint64_t end, bool paints_only)
{
    enum { LEAST_HEADER = 32, MOST_HEADER = 128 };
    uint64_t arena = word_at(self, start), previous = word_at(self, start + WORD);
    uint64_t size = word_at(self, start + HEADER), writable = word_at(self, start + HEADER + WORD);
    uint64_t header_bytes = arena % HEAP_ALIGNMENT; /* an arena follows its first heap's header */
    if (header_bytes < LEAST_HEADER || header_bytes > MOST_HEADER ||
        (previous == 0) != (arena == start + header_bytes) || previous % HEAP_ALIGNMENT != 0 ||
        size == 0 || size > writable || (size | writable) % self->walk->memory->page_bytes != 0)
        return 0;
    writable = number_min(writable, end - start);
    uint32_t number = (uint32_t)SCAN(1, self->arenas.count, at, self->arenas.items[at] != arena);
    bool walks = number < self->arenas.count && !paints_only;
    paint(self, start, start + writable, walks ? USE_WALKED : USE_ALLOCATOR);
    uint64_t first = start + header_bytes + (previous == 0 ? self->top_offset + ARENA_END : 0);
    if (walks && first < start + writable) {
        walk_heap(self, chain_of(self, number, start + number_min(size, writable)),
                  number_round_up(first, HEADER));
        self->walked_bytes += size;
    }
    return writable;
}

/* The mapping's size, if a mapped chunk lies `offset` into it. From glibc 2.43 the chunk ends a
 * header short of the mapping, and the lowest bit of its first word marks huge pages. */
static uint64_t mapping_size(const glibc_walk *self, uint64_t start, uint64_t offset)
{
    uint64_t head = word_at(self, start + offset + WORD), size = offset + head - IS_MAPPED;
    uint64_t whole = number_round_up(size, self->walk->memory->page_bytes);
    return head % HEADER == IS_MAPPED && head > HEADER + IS_MAPPED && size > offset &&
                   whole - size <= HEADER && (word_at(self, start + offset) | 1) == (offset | 1)
               ? whole
               : 0;
}

/* It is not painted: should it be the program's own data after all, it must stay a root. */
static uint64_t try_mapped_chunk(glibc_walk *self, uint64_t start, uint64_t end)
{
    uint64_t size = number_min(mapping_size(self, start, 0), end - start), offset = 0;
    /* memalign leaves the first header as it is, and writes another before the aligned block. */
    for (uint64_t alignment = 64; alignment < size && offset == 0; alignment *= 2) {
        uint64_t aligned = number_round_up(start + 64, alignment) - HEADER - start;
        offset = mapping_size(self, start, aligned) != 0 ? aligned : 0;
    }
    if (size == 0 || (size = mapping_size(self, start, offset)) > end - start)
        return 0;
    uint64_t chunk_bytes = word_at(self, start + offset + WORD) - IS_MAPPED;
    add_chunk(self, 0, start + offset, number_min(chunk_bytes, size - offset - WORD), PIECE_USED,
              0);
    self->walked_bytes += size;
    return size;
}

static uint64_t try_segment(glibc_walk *self, uint64_t start, uint64_t end)
{
    size_t count = self->walk->pieces.count;
    chunk_chain chain = chain_of(self, 0, end);
    uint64_t at = start;
    if (!starts_segment(self, start) || !follow_chain(self, &chain, &at) ||
        at % self->walk->memory->page_bytes != 0) {
        self->walk->pieces.count = count;
        return 0;
    }
    paint(self, start, at, USE_WALKED);
    self->walked_bytes += at - start;
    return at - start;
}

static uint64_t try_break(glibc_walk *self, uint64_t at)
{
    address_range heap = self->walk->memory->break_heap;
    chunk_chain chain = chain_of(self, 0, heap.start + heap.size);
    uint64_t first = range_holds(heap, self->first_chunk) ? self->first_chunk
                                                          : find_chain(self, &chain, heap.start);
    if (first < at || first >= chain.end)
        return 0;
    uint64_t end = walk_heap(self, chain, first);
    self->walked_bytes += end - first;
    return number_round_up(end, self->walk->memory->page_bytes) - at;
}

/* Goes through the memory in the order of its addresses, and so lists the pieces in that order. */
static void search_pages(glibc_walk *self, bool paints_only, bool has_segments)
{
    const walk_memory *memory = self->walk->memory;
    uint64_t step = paints_only ? HEAP_ALIGNMENT : memory->page_bytes, at = 0;
    bool wants_break = !paints_only && memory->break_heap.size > 0;
    FOR_EACH (const address_range, run, memory->written) {
        for (at = number_round_up(number_max(at, run->start), step); at < run->start + run->size;) {
            uint64_t end = walk_unclaimed_end(self->walk, at), size = 0;
            if (wants_break && range_holds(memory->break_heap, at)) {
                size = try_break(self, at);
                wants_break = false;
            } else if (end >= at + memory->page_bytes) {
                size = at % HEAP_ALIGNMENT == 0 ? try_thread_heap(self, at, end, paints_only) : 0;
                size = size != 0 || paints_only ? size : try_mapped_chunk(self, at, end);
                size = size != 0 || !has_segments ? size : try_segment(self, at, end);
            }
            at += number_round_up(number_max(size, 1), step);
        }
    }
}

/* ---- Free lists */

/* Gives a new state to the chunks of one list, and adds them to `marked`. A link points
 * `link_offset` before its block. Returns false at a link that leads to no used chunk of
 * `size_bytes`, or of any size if that is 0. */
typedef ARRAY(heap_piece *) piece_list;
static bool mark_list(const glibc_walk *self, uint64_t link, uint64_t link_offset,
                      uint64_t size_bytes, piece_state state, piece_list *marked)
{
    while (link != 0) {
        heap_piece *piece = walk_used_piece(self->walk, link + link_offset);
        if (piece == NULL || piece->start != link + link_offset ||
            (size_bytes != 0 && piece->size != size_bytes))
            return false;
        piece->state = state;
        *ARRAY_PUSH(*marked) = piece;
        /* From glibc 2.32, a link is masked with its own address. */
        link = piece->first_word ^ piece->start >> 12;
        const heap_piece *next = walk_used_piece(self->walk, link + link_offset);
        if (link != 0 && (next == NULL || next->start != link + link_offset))
            link = piece->first_word;
    }
    return true;
}

static uint64_t bin_size_bytes(uint64_t bin)
{
    return bin < SMALL_CACHE_BINS ? HEADER + WORD + bin * HEADER : 0;
}

/* A thread's cache is a block with a count and a list for each bin. It is known by the counts'
 * agreeing with the lists. From glibc 2.42 it has more bins, and counts the free places. */
static void try_cache(const glibc_walk *self, heap_piece *cache, uint64_t bins,
                      uint64_t count_bytes)
{
    SCOPED piece_list marked = {0};
    bool counts_room = bins > SMALL_CACHE_BINS, is_sound = true;
    uint64_t balance = 0, changes = 0;
    for (uint64_t bin = 0; bin < bins && is_sound; bin++) {
        uint64_t place = cache->start + bin * count_bytes, before = marked.count;
        uint64_t count = word_at(self, place & -(uint64_t)WORD) >> place % WORD * 8 &
                         ((1U << count_bytes * 8) - 1);
        is_sound = mark_list(self, word_at(self, cache->start + bins * count_bytes + bin * WORD), 0,
                             bin_size_bytes(bin), PIECE_KEPT, &marked);
        count += counts_room ? marked.count - before : before - marked.count;
        changes += count != balance && (bin > 0 || !counts_room);
        balance = count;
    }
    /* One bin is off by one if its thread was stopped between changing the list and the count. */
    if (is_sound && marked.count > 0 && changes <= (marked.count > 2 ? 2 : 0) &&
        (balance > 0 || !counts_room))
        cache->state = PIECE_OWN;
    else
        for (size_t i = 0; i < marked.count; i++)
            marked.items[i]->state = PIECE_USED;
}

static void mark_free_lists(const glibc_walk *self)
{
    static const struct {
        uint64_t bins, count_bytes;
    } caches[] = {{64, 1}, {64, 2}, {76, 2}};
    SCOPED piece_list marked = {0};
    FOR_EACH (const uint64_t, arena, self->arenas)
        for (uint64_t bin = 0; bin < FAST_BINS && self->top_offset == TOP_AFTER_FAST_BINS; bin++)
            if (!mark_list(self, word_at(self, *arena + HEADER + bin * WORD), HEADER,
                           bin_size_bytes(bin), PIECE_TRIMMABLE, &marked))
                walk_doubt(self->walk, *arena, 0);
    /* Trimming first merges fast chunks into the top, and leaves the top of a thread's heap. */
    heap_piece *pieces = self->walk->pieces.items;
    for (size_t i = self->walk->pieces.count; i-- > 1;)
        if (pieces[i].state == PIECE_KEPT && pieces[i - 1].state == PIECE_TRIMMABLE &&
            pieces[i].start - pieces[i - 1].start - pieces[i - 1].size == WORD)
            pieces[i - 1].state = PIECE_KEPT;
    FOR_EACH (heap_piece, piece, self->walk->pieces)
        for (size_t i = 0; i < COUNT_OF(caches) && piece->state == PIECE_USED; i++)
            if (piece->size - caches[i].bins * (caches[i].count_bytes + WORD) <= HEADER + WORD)
                try_cache(self, piece, caches[i].bins, caches[i].count_bytes);
}

void walk_glibc(heap_walk *walk, bool paints_only)
{
    enum { NOT_CONTIGUOUS = 2 };
    glibc_walk self = {.walk = walk};
    bool is_found = find_arenas(&self);
    FOR_EACH (const uint64_t, arena, self.arenas)
        self.counted_bytes += word_at(&self, *arena + self.top_offset + SYSTEM_BYTES);
    is_found &= self.counted_bytes > 0;
    bool has_segments = is_found && word_at(&self, self.arenas.items[0]) >> 32 & NOT_CONTIGUOUS;
    paints_only = !is_found || (paints_only && !has_segments);
    bool has_counters = !paints_only && read_parameters(&self);
    search_pages(&self, paints_only, has_segments);
    if (!paints_only) {
        mark_free_lists(&self);
        walk->doubtful_bytes += has_counters
                                    ? number_distance(self.counted_bytes, self.walked_bytes)
                                    : number_less(self.counted_bytes, self.walked_bytes);
    }
    ARRAY_FREE(self.arenas);
}
