#include "recorder/inspect/walked.h"

#include "common/wire/known_allocators.h"
#include "recorder/inspect/contents.h"
#include "recorder/walk/walk.h"

static uint64_t read_word(void *capture, uint64_t address)
{
    return contents_word(capture, address);
}

static walk_memory describe_memory(process_capture *capture)
{
    const wire_window *window = capture->process.window;
    walk_memory memory = {read_word,
                          capture,
                          capture->map.page_bytes,
                          .libc = window->libc,
                          .areas = &capture->areas,
                          .most_pieces = number_less(capture_room_bytes(), CAPTURE_FIXED_BYTES) /
                                         CAPTURE_BYTES_PER_BLOCK};
    FOR_EACH (const page_run, run, capture->map.runs)
        *ARRAY_PUSH(memory.written) = (address_range){run->start, run->end - run->start};
    FOR_EACH (const wire_thread, owner, capture->threads)
        if (owner->thread_pointer != 0)
            *ARRAY_PUSH(memory.thread_locals) = (address_range){
                owner->thread_pointer + window->static_tls.start, window->static_tls.size};
    FOR_EACH (const region, next, capture->map.regions) {
        address_range *range = &memory.break_heap;
        if (strcmp(next->name, "[heap]") != 0)
            continue;
        range->start = range->size > 0 ? range->start : next->start;
        range->size = next->end - range->start;
    }
    return memory;
}

/* The recorded blocks are the first `recorded` of the census. */
static void add_unrecorded(process_capture *capture, const heap_walk *walk, size_t recorded)
{
    block_list *blocks = &capture->census.blocks;
    size_t next = 0;
    FOR_EACH (const heap_piece, piece, walk->pieces) {
        address_range range = {piece->start, piece->size};
        if (piece->state != PIECE_USED)
            continue;
        next = SCAN(next, recorded, at, blocks->items[at].start < range.start);
        if (next == recorded || !range_holds(range, blocks->items[next].start))
            *ARRAY_PUSH(*blocks) =
                (live_block){range.start,
                             range.size,
                             capture->census.unrecorded_origin,
                             .is_ignored = capture_ignores(capture, range, 0),
                             .is_left_out = piece->may_be_free || capture->is_for_span,
                             .is_inherited = capture->is_forked};
        /* Another allocator cuts its own blocks from this one, and may have unrecorded ones. */
        else if (blocks->items[next].start > range.start ||
                 blocks->items[next].size + capture->map.page_bytes < range.size / 2)
            areas_paint_range(&capture->areas, range, USE_ALLOCATOR, 0);
    }
}

/* ---- Totals */

enum { HEADER_BYTES = 8, LINK_BYTES = 32 }; /* in a free chunk of glibc's */

typedef struct {
    const memory_map *map;
    inspection *out;
    id_map rows;           /* of `out->groups` */
    uint64_t header_bytes; /* before each block; that of a free one is free too */
} heap_summer;

static heap_group *arena_of(heap_summer *self, const heap_piece *piece)
{
    uint32_t arena = piece->arena + 1U;
    return ITEM_BY_KEY(self->out->groups, self->rows, arena, (heap_group){.arena = arena});
}

/* glibc's larger blocks come in any size. They are sorted into four classes to a doubling. */
static heap_group *class_of(heap_summer *self, uint64_t size)
{
    enum { MOST_EXACT_BYTES = 1032 };
    uint64_t step = size > MOST_EXACT_BYTES ? (uint64_t)1 << (61 - __builtin_clzl(size)) : 1;
    size = number_round_up(size, step);
    return ITEM_BY_KEY(self->out->groups, self->rows, (size + 1) << 17,
                       (heap_group){.size_bytes = size});
}

static void add_to_group(heap_group *group, const heap_piece *piece, uint64_t bytes,
                         uint64_t resident_bytes)
{
    bool is_used = piece->state == PIECE_USED, is_block = piece->state != PIECE_PAGES;
    group->used_blocks += is_used;
    group->used_bytes += is_used ? piece->size : 0;
    group->free_blocks += !is_used && is_block;
    /* Pages that jemalloc has given back are only address space. */
    group->free_bytes += is_used ? 0 : is_block ? bytes : resident_bytes;
    group->free_resident_bytes += resident_bytes;
}

static void add_piece(heap_summer *self, const heap_piece *piece)
{
    uint64_t end = (uint64_t)piece->start + piece->size, bytes = piece->size + self->header_bytes;
    uint64_t resident_bytes =
        piece->state != PIECE_USED ? memory_map_resident_bytes(self->map, end - bytes, end) : 0;
    add_to_group(arena_of(self, piece), piece, bytes, resident_bytes);
    if (piece->state == PIECE_PAGES)
        arena_of(self, piece)->releasable_bytes += resident_bytes;
    else
        add_to_group(class_of(self, piece->size), piece, bytes, resident_bytes);
}

/* malloc_trim merges neighbouring free chunks, and gives back the whole pages after their links. */
static void add_walk(heap_summer *self, const heap_walk *walk)
{
    uint64_t page_bytes = self->map->page_bytes, released_end = 0, free_end = 0;
    FOR_EACH (const heap_piece, piece, walk->pieces) {
        if (piece->state != PIECE_OWN)
            add_piece(self, piece);
        if (piece->state != PIECE_TRIMMABLE)
            continue;
        if (piece->start != free_end + HEADER_BYTES)
            released_end = number_round_up((uint64_t)piece->start + LINK_BYTES, page_bytes);
        free_end = (uint64_t)piece->start + piece->size;
        uint64_t end = number_max((free_end - HEADER_BYTES) & -page_bytes, released_end);
        if (end > released_end)
            arena_of(self, piece)->releasable_bytes +=
                memory_map_resident_bytes(self->map, released_end, end);
        released_end = end;
    }
}

static uint64_t walked_bytes(const heap_walk *walk)
{
    return ARRAY_SUM(walk->pieces,
                     item->state != PIECE_PAGES && item->state != PIECE_OWN ? item->size : 0);
}

/* How much is in use, or may be, of an allocator that was not walked. */
static uint64_t unwalked_bytes(const process_capture *capture)
{
    uint64_t bytes = 0, end;
    if (capture->process.window->glibc_alone)
        return 0;
    if (capture->unknown_blocks == NULL)
        return ARRAY_SUM(capture->census.blocks, item->size);
    for (uint64_t at = 0; at < UINT64_MAX; at = end)
        if (area_is_unclaimed(areas_find(&capture->areas, at, &end).use) &&
            capture_module_at(capture, at) == NULL)
            bytes += memory_map_resident_bytes(&capture->map, at, end);
    return bytes;
}

static const char *name_by_library(const process_capture *capture)
{
    const loaded_module *owner =
        capture_module_at(capture, capture->process.window->allocator.start);
    for (const known_allocator *known = known_allocators + FIRST_NAMED_ALLOCATOR;
         owner != NULL && owner->range.module != 0 && known->name != NULL; known++)
        for (size_t i = 0; i < COUNT_OF(known->libraries) && known->libraries[i] != NULL; i++)
            if (strstr(owner->file.path, known->libraries[i]) != NULL)
                return known->name;
    return NULL;
}

DEFINE_ORDER(compare_groups, heap_group, DESCENDING(item->used_bytes + item->free_bytes),
             item->arena, item->size_bytes)

/* Describes the allocator that has most memory. Returns whether its walk does not add up. */
static bool sum_up(const process_capture *capture, const heap_walk *glibc,
                   const heap_walk *jemalloc, inspection *out)
{
    const heap_walk *larger = walked_bytes(jemalloc) > walked_bytes(glibc) ? jemalloc : glibc;
    heap_summer self = {&capture->map, out, .header_bytes = larger == glibc ? HEADER_BYTES : 0};
    uint64_t bytes = walked_bytes(larger);
    const char *library = name_by_library(capture);
    bool has_most = bytes > 0 && (larger == jemalloc || library == NULL) &&
                    bytes >= unwalked_bytes(capture) / 2;
    out->is_walked = has_most && larger->doubtful_bytes <= bytes / 100;
    if (has_most)
        out->allocator = larger == glibc ? "glibc" : "jemalloc";
    else
        out->allocator = library != NULL ? library : bytes > 0 ? "other" : NULL;
    if (out->is_walked)
        add_walk(&self, larger);
    else if (capture->unknown_blocks == NULL)
        FOR_EACH (const live_block, live, capture->census.blocks)
            add_piece(&self, &(heap_piece){.size = census_usable_bytes(&capture->census, live)});
    id_map_free(&self.rows);
    ARRAY_SORT(out->groups, compare_groups);
    return has_most && !out->is_walked;
}

walk_outcome walked_join(process_capture *capture, bool leaks_only, inspection *out)
{
    walk_memory memory = describe_memory(capture);
    heap_walk glibc = {.memory = &memory}, jemalloc = {.memory = &memory};
    bool lacks_blocks = capture->unknown_blocks != NULL;
    size_t recorded = capture->census.blocks.count;
    /* jemalloc may be linked in with no symbol that tells of it. */
    if (lacks_blocks || (!leaks_only && !capture->process.window->glibc_alone))
        walk_jemalloc(&jemalloc);
    walk_glibc(&glibc, leaks_only && !lacks_blocks);
    bool lacks_room = glibc.pieces.count + jemalloc.pieces.count > memory.most_pieces;
    if (lacks_room) {
        glibc = (heap_walk){.pieces.items = glibc.pieces.items};
        jemalloc = (heap_walk){.pieces.items = jemalloc.pieces.items};
    }
    bool is_off = !leaks_only && sum_up(capture, &glibc, &jemalloc, out);
    if (lacks_blocks) {
        add_unrecorded(capture, &glibc, recorded);
        add_unrecorded(capture, &jemalloc, recorded);
    }
    bool lacks_allocator = lacks_blocks && jemalloc.pieces.count == 0;
    ARRAY_FREE(glibc.pieces);
    ARRAY_FREE(jemalloc.pieces);
    ARRAY_FREE(memory.written);
    ARRAY_FREE(memory.thread_locals);
    if (capture->census.blocks.count > recorded)
        census_index(&capture->census);
    return (walk_outcome){number_less(capture->census.blocks.count, recorded),
                          glibc.doubtful_bytes + jemalloc.doubtful_bytes,
                          glibc.damage != 0 ? glibc.damage : jemalloc.damage,
                          is_off,
                          lacks_allocator,
                          lacks_room};
}
