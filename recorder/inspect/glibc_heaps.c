#include "recorder/inspect/glibc_heaps.h"

#include "common/base/locals.h"
#include "common/base/number.h"
#include "common/base/search.h"
#include "recorder/inspect/contents.h"

enum {
    /* A thread's heap is aligned to its largest size: 64 MiB, or four huge pages. */
    HEAP_ALIGNMENT = 256 << 10,
    MOST_HEADER_BYTES = 128,
    /* A segment ends in two empty chunks, but for the newest, which has the padding of M_TOP_PAD.
     */
    FENCE_BYTES = 16,
    LEAST_NEWEST_BYTES = 64 << 10,
    CHUNK_ALIGNMENT = 16,
    PREVIOUS_IN_USE = 1, /* the only flag in the size of a chunk of the main arena's heap */
    WALK_WORDS = 8192,
};

/* glibc's heap_info. The arena's own record follows that of its first heap. */
typedef struct {
    uint64_t arena, previous, size, writable_size;
} heap_header;

typedef struct {
    process_capture *capture;
    range_list found;
} heap_search;

static void take_header(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    heap_search *self = context;
    heap_header header = {0};
    memcpy(&header, words, number_min(count * sizeof *words, sizeof header));
    uint64_t arena_offset = header.arena % HEAP_ALIGNMENT;
    if (arena_offset >= sizeof header && arena_offset <= MOST_HEADER_BYTES &&
        (header.previous == 0) == (header.arena == address + arena_offset) &&
        header.previous % HEAP_ALIGNMENT == 0 && header.size > 0 &&
        header.size <= header.writable_size &&
        header.writable_size % self->capture->map.page_bytes == 0)
        *ARRAY_PUSH(self->found) = (address_range){address, header.writable_size};
}

static void find_thread_heaps(heap_search *self)
{
    const process_capture *capture = self->capture;
    channel_reader reader = {.from = &self->capture->process, .take = take_header, .context = self};
    FOR_EACH (const page_run, run, capture->map.runs) {
        for (uint64_t at = (run->start + HEAP_ALIGNMENT - 1) & -HEAP_ALIGNMENT, end; at < run->end;
             at += HEAP_ALIGNMENT)
            if (areas_find(&capture->areas, at, &end).use == USE_UNKNOWN &&
                census_find(&capture->census, at) == CENSUS_NONE)
                contents_read(&reader, capture, at, at + sizeof(heap_header));
    }
    channel_finish_reading(&reader);
}

/* The main arena maps segments with no header if brk fails, or under glibc.malloc.hugetlb=2. Then
 * there is no [heap], or a block that is too small for a mapping of its own lies in unknown memory.
 */
static bool may_have_segments(const process_capture *capture)
{
    const live_block *blocks = capture->census.blocks.items;
    size_t count = capture->census.blocks.count;
    bool has_break = false;
    for (size_t i = 0; i < capture->map.regions.count; i++)
        has_break |= strcmp(capture->map.regions.items[i].name, "[heap]") == 0;
    for (uint64_t at = 0, end; at < UINT64_MAX && has_break; at = end) {
        if (areas_find(&capture->areas, at, &end).use != USE_UNKNOWN)
            continue;
        for (size_t i = SEARCH(0, count, j, blocks[j].start < at);
             i < count && blocks[i].start < end; i++)
            if (blocks[i].size < capture->map.page_bytes ||
                (i + 1 < count &&
                 blocks[i + 1].start - live_block_end(&blocks[i]) < CHUNK_ALIGNMENT))
                return true;
    }
    return !has_break;
}

/* Notes each page that starts as a segment's first chunk does. */
static void take_first_chunks(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    heap_search *self = context;
    uint64_t page_bytes = self->capture->map.page_bytes;
    for (size_t i = -address % page_bytes / sizeof *words; i + 1 < count;
         i += page_bytes / sizeof *words)
        if (words[i] == 0 && words[i + 1] % CHUNK_ALIGNMENT == PREVIOUS_IN_USE)
            *ARRAY_PUSH(self->found) = (address_range){address + i * sizeof *words, 0};
}

/* Follows a chain of chunks, and returns how far it goes in whole pages; 0 if it is no segment. */
static uint64_t measure_segment(process_capture *capture, uint64_t start)
{
    uint64_t words[WALK_WORDS], end, segment_bytes = 0;
    address_range fetched = {0};
    areas_find(&capture->areas, start, &end);
    for (uint64_t at = start; at < end;) {
        if (!range_holds(fetched, at)) {
            fetched = (address_range){at, number_min(sizeof words, end - at)};
            contents_fetch(capture, at, words, fetched.size / sizeof *words);
        }
        uint64_t size =
            words[(at - fetched.start) / sizeof *words + 1] & ~(uint64_t)PREVIOUS_IN_USE;
        if (size == 0 || size % CHUNK_ALIGNMENT != 0 || size > end - at)
            break;
        at += size;
        if (at % capture->map.page_bytes == 0 &&
            (size == FENCE_BYTES || at - start >= LEAST_NEWEST_BYTES))
            segment_bytes = at - start;
    }
    return segment_bytes;
}

static void find_segments(heap_search *self)
{
    contents_read_unknown(self->capture, take_first_chunks, self);
    uint64_t covered = 0;
    FOR_EACH (address_range, segment, self->found) {
        if (segment->start >= covered) {
            segment->size = measure_segment(self->capture, segment->start);
            covered = segment->start + segment->size;
        }
    }
}

static void paint_found(heap_search *self)
{
    for (size_t i = 0; i < self->found.count; i++) {
        uint64_t start = self->found.items[i].start, end;
        areas_find(&self->capture->areas, start, &end);
        areas_paint(&self->capture->areas, (area){start, USE_ALLOCATOR, 0},
                    number_min(end, number_plus(start, self->found.items[i].size)));
    }
    ARRAY_FREE(self->found);
}

void glibc_heaps_paint(process_capture *capture)
{
    heap_search self = {.capture = capture};
    find_thread_heaps(&self);
    paint_found(&self);
    if (capture->process.window->glibc_alone && may_have_segments(capture))
        find_segments(&self);
    paint_found(&self);
}
