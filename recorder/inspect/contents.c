#include "recorder/inspect/contents.h"

/* The cache reads a line at a time, or the rest of a group of lines when reads follow each other.
 */
enum { LINE_BYTES = 8192, GROUP_LINES = 32, CACHE_GROUPS = 64 };

typedef struct contents_cache {
    uint64_t next_line;                        /* the number of the line after those read last */
    uint64_t tags[CACHE_GROUPS * GROUP_LINES]; /* each line's number plus one, or 0 */
    uint64_t lines[CACHE_GROUPS * GROUP_LINES][LINE_BYTES / sizeof(uint64_t)];
} contents_cache;

/* Whether the copy must unmap a region. Its mapping would keep the file open, with its locks and
 * leases, after the program has closed it. */
static bool is_dropped(const process_capture *capture, const region *candidate)
{
    return candidate->has_file && !text_starts_with(candidate->name, "/anon_hugepage") &&
           capture_module_at(capture, candidate->start) == NULL &&
           !range_holds(capture->process.window->libc, candidate->start) &&
           areas_use(&capture->areas, candidate->start) != USE_PROFILER;
}

region_list contents_list_dropped(const process_capture *capture)
{
    region_list dropped = {0};
    FOR_EACH (const region, next, capture->map.regions)
        if (is_dropped(capture, next))
            *ARRAY_PUSH(dropped) = *next;
    return dropped;
}

bool contents_is_read_late(const process_capture *capture, const region *candidate)
{
    enum { MOST_SAVED_BYTES = 8 << 20 };
    return capture->process.answer != NULL && candidate->shared &&
           candidate->rss_bytes > MOST_SAVED_BYTES;
}

static bool differs_in_copy(const process_capture *capture, const region *candidate)
{
    uint64_t end;
    area_use use = areas_find(&capture->areas, candidate->start, &end).use;
    if (candidate->is_device || contents_is_read_late(capture, candidate) ||
        (use == USE_PROFILER && end >= candidate->end))
        return false;
    bool was_written = candidate->anonymous_bytes + candidate->swap_bytes > 0;
    return candidate->is_not_forked || (candidate->shared && use != USE_NONE) ||
           (was_written && is_dropped(capture, candidate));
}

uint64_t contents_choose_saved(process_capture *capture)
{
    FOR_EACH (const region, next, capture->map.regions)
        if (differs_in_copy(capture, next))
            *ARRAY_PUSH(capture->saved_regions) = *next;
    return ARRAY_SUM(capture->saved_regions, item->rss_bytes);
}

typedef struct {
    process_capture *capture;
    bool pointers_only;
} saving;

/* Blocks that a walk of the heap has yet to find may lie in any anonymous memory. */
static bool may_point_to_block(const process_capture *capture, uint64_t word)
{
    return census_find(&capture->census, word) != CENSUS_NONE ||
           (capture->unknown_blocks != NULL &&
            area_is_unclaimed(areas_use(&capture->areas, census_untagged(word))));
}

static void save_words(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    const saving *self = context;
    for (size_t i = 0; i < count; i++)
        if (words[i] != 0 && (!self->pointers_only || may_point_to_block(self->capture, words[i])))
            *ARRAY_PUSH(self->capture->saved_words) =
                (saved_word){address + i * sizeof *words, words[i]};
}

void contents_save(process_capture *capture, bool pointers_only)
{
    channel_reader reader = {.from = &capture->process,
                             .take = save_words,
                             .context = &(saving){capture, pointers_only}};
    FOR_EACH (const region, saved, capture->saved_regions)
        channel_read(&reader, &capture->map, saved->start, saved->end);
    channel_finish_reading(&reader);
}

void contents_read(channel_reader *reader, const process_capture *capture, uint64_t start,
                   uint64_t end)
{
    const region_list *regions = &capture->saved_regions;
    const saved_word *words = capture->saved_words.items;
    size_t word_count = capture->saved_words.count;
    for (size_t i = SEARCH_UP_TO(*regions, end, start);
         i < regions->count && regions->items[i].start < end; i++) {
        uint64_t stop = number_min(end, regions->items[i].end);
        if (start < regions->items[i].start)
            channel_read(reader, &capture->map, start, regions->items[i].start);
        for (size_t j = SEARCH(0, word_count, at, words[at].address < start);
             j < word_count && words[j].address + sizeof(uint64_t) <= stop; j++) {
            channel_finish_reading(reader);
            reader->take(reader->context, words[j].address, &words[j].value, 1);
        }
        start = stop;
    }
    if (start < end)
        channel_read(reader, &capture->map, start, end);
}

void contents_read_unknown(process_capture *capture, word_taker *take, void *context)
{
    channel_reader reader = {.from = &capture->process, .take = take, .context = context};
    const live_block *blocks = capture->census.blocks.items;
    size_t count = capture->census.blocks.count;
    for (uint64_t at = 0, end; at < UINT64_MAX; at = end) {
        if (areas_find(&capture->areas, at, &end).use != USE_UNKNOWN)
            continue;
        for (size_t i = SEARCH(0, count, j, blocks[j].start < at);
             i < count && blocks[i].start < end; i++) {
            if (blocks[i].size < capture->map.page_bytes)
                continue;
            contents_read(&reader, capture, at, blocks[i].start);
            at = live_block_end(&blocks[i]);
        }
        contents_read(&reader, capture, at, end);
    }
    channel_finish_reading(&reader);
}

typedef struct {
    uint64_t address, *words;
} fetching;

static void copy_words(void *context, uint64_t address, const uint64_t *words, size_t count)
{
    const fetching *self = context;
    memcpy(self->words + (address - self->address) / sizeof *words, words, count * sizeof *words);
}

void contents_fetch(process_capture *capture, uint64_t address, uint64_t *words, size_t count)
{
    channel_reader reader = {.from = &capture->process,
                             .take = copy_words,
                             .context =
                                 &(fetching){address, memset(words, 0, count * sizeof *words)}};
    contents_read(&reader, capture, address, number_plus(address, count * sizeof *words));
    channel_finish_reading(&reader);
}

static const uint64_t *cached_line(process_capture *capture, uint64_t address)
{
    contents_cache *cache = capture->cache;
    if (cache == NULL)
        cache = capture->cache = memory_allocate(1, sizeof *cache);
    uint64_t number = address / LINE_BYTES;
    /* Heaps are aligned alike, so their groups would collide without the hash. */
    size_t slot =
        number_scramble(number / GROUP_LINES) % CACHE_GROUPS * GROUP_LINES + number % GROUP_LINES;
    if (cache->tags[slot] != number + 1) {
        size_t count = number == cache->next_line ? GROUP_LINES - number % GROUP_LINES : 1;
        contents_fetch(capture, number * LINE_BYTES, cache->lines[slot],
                       count * COUNT_OF(*cache->lines));
        for (size_t i = 0; i < count; i++)
            cache->tags[slot + i] = number + i + 1;
        cache->next_line = number + count;
    }
    return cache->lines[slot];
}

uint64_t contents_word(process_capture *capture, uint64_t address)
{
    return cached_line(capture, address)[address % LINE_BYTES / sizeof address];
}
