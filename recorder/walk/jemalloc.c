/* jemalloc describes each run of pages, an extent, by a record in one of its "base" blocks. An
 * extent is free, or one large block, or a slab of equal blocks with a bitmap of the free ones.
 * The records are found by their shape. Blocks in a thread's cache look used. */
#include "recorder/walk/walk.h"

enum {
    WORD = 8,
    LEAST_PAGE = 4096, /* jemalloc's page may be larger than the system's, as on AArch64 */
    MOST_PAGE = 65536,
    BASE_ALIGNMENT = 2 << 20,
    RECORD_ALIGNMENT = 64,
    BITMAP_OFFSET = 64,
    ARENA_MASK = 0xfff,
    IS_SLAB = 1 << 12,
    IS_COMMITTED = 1 << 13,
    CACHE_BIN_BYTES = 24,
};

/* How a build lays its records out. After `state_shift` come the state, the size class and the
 * number of free blocks. Small size classes lie a quantum apart. */
typedef struct {
    unsigned state_shift, state_bits, quantum_bytes;
} record_format;

/* 5.3 and later, and then 5.1 and 5.2. Redis builds its own with a quantum of 8. */
static const record_format FORMATS[] = {{17, 3, 16}, {17, 3, 8}, {16, 2, 16}, {16, 2, 8}};

typedef struct {
    uint64_t start, end;
    uint64_t record; /* its address; 0 for a base block */
    uint64_t bits;
} extent;

typedef ARRAY(extent) extent_list;

typedef enum { EXTENT_FALSE, EXTENT_FREE, EXTENT_LARGE, EXTENT_SLAB, EXTENT_DAMAGED } extent_kind;

/* There are four classes to each doubling. Returns 0 for the mark of "no class". */
static uint64_t class_bytes(const record_format *format, uint64_t bits)
{
    uint64_t index = bits >> (format->state_shift + format->state_bits) & 0xff;
    if (format->quantum_bytes > WORD && index-- == 0)
        return WORD;
    if (index >= 160)
        return 0;
    return format->quantum_bytes * (index < 4 ? index + 1 : (5 + index % 4) << (index / 4 - 1));
}

static extent_kind kind_of(const record_format *format, const extent *run)
{
    uint64_t state = run->bits >> format->state_shift & ((1U << format->state_bits) - 1);
    uint64_t size = class_bytes(format, run->bits), bytes = run->end - run->start;
    bool is_aligned = run->start % LEAST_PAGE == 0;
    if (state != 0 || size == 0)
        return is_aligned && state <= 5 ? EXTENT_FREE : EXTENT_FALSE;
    if ((run->bits & IS_COMMITTED) == 0)
        return EXTENT_FALSE;
    /* A slab has the fewest pages that its blocks fill exactly. */
    if (run->bits & IS_SLAB)
        return !is_aligned ? EXTENT_FALSE
               : bytes % size == 0 && bytes / size <= MOST_PAGE / WORD &&
                       __builtin_popcountl(bytes / size) == 1
                   ? EXTENT_SLAB
                   : EXTENT_DAMAGED;
    /* jemalloc's own profiler gives a small block that it samples a few pages to itself. */
    return (size >= LEAST_PAGE &&
            number_distance(size, bytes) <= number_min(size / 4, bytes) + MOST_PAGE) ||
                   (is_aligned && size <= bytes && bytes <= 5 * (uint64_t)MOST_PAGE)
               ? EXTENT_LARGE
               : EXTENT_FALSE;
}

static bool is_mapped(const heap_walk *self, uint64_t address)
{
    area_use use = areas_use(self->memory->areas, address);
    return area_is_unclaimed(use) || use == USE_MAPPED;
}

/* A base block starts with its size, a link, and a record of its part that is not used yet. */
static void find_extents(const heap_walk *self, uint64_t page_bytes, extent_list *out)
{
    uint64_t base = out->count = 0;
    FOR_EACH (const address_range, run, self->memory->written) {
        base = number_round_up(number_max(base, run->start), BASE_ALIGNMENT);
        for (; base < run->start + run->size; base += BASE_ALIGNMENT) {
            uint64_t end = walk_unclaimed_end(self, base);
            uint64_t size = end != 0 ? walk_word(self, base) : 0;
            if (size == 0 || size % BASE_ALIGNMENT != 0 || size > end - base)
                continue;
            uint64_t unused = walk_word(self, base + 24);
            if (unused - base > size || unused + walk_word(self, base + 32) != base + size)
                continue;
            *ARRAY_PUSH(*out) = (extent){.start = base, .end = base + size};
            for (uint64_t at = base + RECORD_ALIGNMENT; at < unused; at += RECORD_ALIGNMENT) {
                uint64_t start = walk_word(self, at + WORD); /* a large block's is not aligned */
                uint64_t bytes = walk_word(self, at + 16) & -page_bytes;
                uint64_t stop = (start & -page_bytes) + bytes;
                if (stop > start && start % RECORD_ALIGNMENT == 0 && bytes < start &&
                    is_mapped(self, start) && is_mapped(self, stop - 1))
                    *ARRAY_PUSH(*out) = (extent){start, stop, at, walk_word(self, at)};
            }
            base += size - BASE_ALIGNMENT;
        }
    }
}

/* Whether a slab's bitmap agrees with its count of free blocks. */
static bool adds_up(const heap_walk *self, const record_format *format, const extent *slab)
{
    uint64_t count = (slab->end - slab->start) / number_max(class_bytes(format, slab->bits), 1);
    uint64_t free_count = 0;
    for (uint64_t i = 0; i < count; i += 64)
        free_count +=
            (uint64_t)__builtin_popcountl(walk_word(self, slab->record + BITMAP_OFFSET + i / 8));
    return free_count <= count &&
           ((slab->bits >> (format->state_shift + format->state_bits + 8)) - free_count) % 1024 ==
               0;
}

static const record_format *choose_format(const heap_walk *self, const extent_list *extents)
{
    size_t votes[COUNT_OF(FORMATS)] = {0}, best = 0;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        FOR_EACH (const extent, run, *extents) {
            extent_kind kind = kind_of(&FORMATS[i], run);
            votes[i] +=
                (kind == EXTENT_LARGE &&
                 run->end - run->start - class_bytes(&FORMATS[i], run->bits) <= LEAST_PAGE) ||
                (kind == EXTENT_SLAB && adds_up(self, &FORMATS[i], run));
        }
        best = votes[i] > votes[best] ? i : best;
    }
    return votes[best] > 0 ? &FORMATS[best] : NULL;
}

/* A large block starts at a random place in its first page, so its extent's start depends on the
 * size of a page. A slab starts and ends on one. */
static uint64_t find_page_bytes(const heap_walk *self, const record_format *format,
                                const extent_list *extents)
{
    uint64_t bits = MOST_PAGE;
    FOR_EACH (const extent, run, *extents)
        if (kind_of(format, run) == EXTENT_SLAB && adds_up(self, format, run))
            bits |= run->start | run->end;
    return bits & -bits;
}

static void add_piece(heap_walk *self, uint64_t bits, uint64_t start, uint64_t size,
                      piece_state state)
{
    *ARRAY_PUSH(self->pieces) = (heap_piece){start, bits & ARENA_MASK, size, .state = state};
}

static void add_slab(heap_walk *self, const record_format *format, const extent *slab)
{
    uint64_t size = class_bytes(format, slab->bits), bitmap = 0;
    size_t first = self->pieces.count;
    for (uint64_t i = 0, at = slab->start; at < slab->end; i++, at += size) {
        bitmap = i % 64 == 0 ? walk_word(self, slab->record + BITMAP_OFFSET + i / 8) : bitmap >> 1;
        add_piece(self, slab->bits, at, size, bitmap & 1 ? PIECE_KEPT : PIECE_USED);
    }
    if (adds_up(self, format, slab))
        return;
    walk_doubt(self, slab->start, slab->end - slab->start);
    self->pieces.count = first;
}

DEFINE_ORDER(compare_extents, extent, item->start, item->record)

/* The record of a free extent outlives a merge, so those may overlap any other. */
static void add_extents(heap_walk *self, const record_format *format, uint64_t page_bytes,
                        extent_list *extents)
{
    ARRAY_SORT(*extents, compare_extents);
    *ARRAY_PUSH(*extents) = (extent){.start = UINT64_MAX, .end = UINT64_MAX};
    uint64_t listed_end = 0, free_end = 0, free_bits = 0;
    FOR_EACH (const extent, run, *extents) {
        extent_kind kind = run->record != 0 ? kind_of(format, run) : EXTENT_LARGE;
        uint64_t start = run->start & -page_bytes, stop = number_min(free_end, start);
        if (kind == EXTENT_FALSE)
            continue;
        if (stop > listed_end)
            add_piece(self, free_bits, listed_end, stop - listed_end, PIECE_PAGES);
        listed_end = number_max(listed_end, start);
        if (kind == EXTENT_FREE) {
            free_end = number_max(free_end, run->end);
            free_bits = run->bits;
            continue;
        }
        if (kind == EXTENT_DAMAGED || start < listed_end)
            walk_doubt(self, start, run->end - start);
        else if (kind == EXTENT_SLAB)
            add_slab(self, format, run);
        else if (run->record != 0)
            add_piece(self, run->bits, run->start,
                      number_min(class_bytes(format, run->bits), run->end - run->start),
                      PIECE_USED);
        else if (run->end > run->start)
            add_piece(self, 0, start, run->end - start, PIECE_OWN);
        listed_end = number_max(listed_end, run->end);
    }
}

/* Paints the pieces, with the padding of large blocks, where the program has not mapped them. */
static void paint_pieces(const heap_walk *self, uint64_t page_bytes)
{
    const heap_piece *pieces = self->pieces.items;
    for (size_t next = 0; next < self->pieces.count;) {
        uint64_t start = pieces[next].start & -page_bytes, end = start;
        for (; next < self->pieces.count && pieces[next].start < end + page_bytes; next++)
            end = number_round_up((uint64_t)pieces[next].start + pieces[next].size, page_bytes);
        areas_repaint(self->memory->areas, (area){start, USE_WALKED, 0}, end, area_is_unclaimed);
    }
}

/* The bins of a thread's cache are an array in its thread-local storage. Each points to its own
 * stack of blocks, and those stacks follow each other in one block, which this returns. */
static heap_piece *find_stacks(const heap_walk *self, uint64_t bins)
{
    enum { CONVINCING_BINS = 24 };
    uint64_t first = walk_word(self, bins), last = first;
    for (uint64_t i = 1; i < CONVINCING_BINS; i++) {
        uint64_t next = walk_word(self, bins + i * CACHE_BIN_BYTES);
        if (next < last || next - last > UINT16_MAX || (i == 2 && next == first))
            return NULL;
        last = next;
    }
    heap_piece *stacks = walk_used_piece(self, first);
    return stacks == walk_used_piece(self, last) ? stacks : NULL;
}

static void mark_cache(heap_walk *self, const record_format *format, address_range storage,
                       heap_piece *stacks)
{
    uint64_t below = stacks->start, stacks_end = below + stacks->size;
    stacks->state = PIECE_OWN;
    for (uint64_t at = storage.start; at - storage.start < storage.size; at += WORD) {
        uint64_t top = walk_word(self, at), end = top;
        if (top <= stacks->start || top < below || top > stacks_end)
            continue;
        /* From 5.3 a bin has its stack's top, and the low bits of its end. Before, it had a count
         * and the end. */
        if (format->state_bits == 3)
            end += (uint16_t)((walk_word(self, at + 16) >> 32) - top);
        else
            top -= (walk_word(self, at - 16) >> 32) * WORD;
        /* An empty bin may be halfway through a refill. */
        for (uint64_t slot = top < end ? top : below;
             top >= below && end <= stacks_end && slot < end; slot += WORD) {
            heap_piece *cached = walk_used_piece(self, walk_word(self, slot));
            if (cached != NULL && top < end)
                cached->state = PIECE_KEPT;
            else if (cached != NULL)
                cached->may_be_free = true;
        }
        below = end <= stacks_end ? end : below;
    }
}

void walk_jemalloc(heap_walk *self)
{
    SCOPED extent_list extents = {0};
    find_extents(self, LEAST_PAGE, &extents);
    const record_format *format = choose_format(self, &extents);
    if (format == NULL)
        return;
    uint64_t page_bytes = find_page_bytes(self, format, &extents);
    if (page_bytes > LEAST_PAGE)
        find_extents(self, page_bytes, &extents);
    add_extents(self, format, page_bytes, &extents);
    paint_pieces(self, page_bytes);
    FOR_EACH (const address_range, storage, self->memory->thread_locals) {
        for (uint64_t at = storage->start; at - storage->start < storage->size; at += WORD) {
            heap_piece *stacks = find_stacks(self, at);
            if (stacks != NULL)
                mark_cache(self, format, *storage, stacks);
        }
    }
}
