#include "recorder/inspect/block_use.h"

enum { PREFETCHED_BLOCKS = 8 };

/* A block's hash covers only what the scan read, and that may be just its pointers. */
static bool was_read_whole(const process_capture *capture, const live_block *live)
{
    uint64_t end;
    return !capture->process.missed_protected && live->start % sizeof end == 0 &&
           regions_find(&capture->saved_regions, live->start) == NULL &&
           areas_find(&capture->areas, live->start, &end).use != USE_IDLE_STACK;
}

/* What lies past a string's end may be stale, so this takes it out of the block's hash. */
static uint64_t hash_of_text(process_view *view, const live_block *live, uint64_t length,
                             uint64_t block_hash)
{
    bool is_short = length < live->size / 2;
    uint64_t hash = is_short ? 0 : block_hash, word_bytes = sizeof hash;
    for (uint64_t at = is_short ? 0 : length & -word_bytes; at < (is_short ? length : live->size);
         at += word_bytes) {
        uint64_t word = view_word(view, live->start + at);
        hash += at < length ? scan_hash_word(word, at, length) : 0;
        hash -= is_short ? 0 : scan_hash_word(word, at, live->size);
    }
    return hash;
}

/* The contents seen so far, as an open table of hashes. It is made once, with room for all blocks:
 * an id_map would take three to eight times the memory. */
typedef struct {
    uint64_t *keys, count;
} contents_set;

static uint64_t used_bytes(const field_search *fields, uint32_t index)
{
    const typed_node *typed = &fields->types.nodes[index];
    return number_less(fields->capture->census.blocks.items[index].size, typed->spare_bytes);
}

static uint64_t key_of(const field_search *fields, uint32_t index, uint64_t hash)
{
    const typed_node *typed = &fields->types.nodes[index];
    return hash + number_scramble(typed->is_text ? typed->objects : used_bytes(fields, index));
}

static bool is_new_contents(contents_set seen, uint64_t key)
{
    uint64_t at = key % seen.count;
    while (seen.keys[at] != 0 && seen.keys[at] != key)
        at = at + 1 < seen.count ? at + 1 : 0;
    bool is_new = seen.keys[at] == 0;
    seen.keys[at] = key;
    return is_new;
}

static void add_waste(field_search *fields, uint32_t index, uint64_t hash, contents_set seen,
                      uint64_t waste[WASTE_KINDS])
{
    const process_capture *capture = fields->capture;
    const live_block *live = &capture->census.blocks.items[index];
    const typed_node *typed = &fields->types.nodes[index];
    uint64_t used = used_bytes(fields, index);
    /* A recorded block that has only a NUL after its text needs no second look. */
    if (typed->is_text && (used < live->size || !census_is_recorded(&capture->census, live)))
        hash = hash_of_text(&fields->view, live, typed->objects, hash);
    waste[WASTE_ROUNDING] += census_usable_bytes(&capture->census, live) - live->size;
    waste[WASTE_CAPACITY] += live->size - used;
    if ((hash != 0 && is_new_contents(seen, key_of(fields, index, hash))) ||
        !was_read_whole(capture, live))
        waste[WASTE_PADDING] += typed->is_whole ? typed->objects * typed->type->padding_bytes : 0;
    else if (hash == 0)
        waste[WASTE_ZERO] +=
            memory_map_resident_bytes(&capture->map, live->start, live->start + used);
    else
        waste[WASTE_DUPLICATE] += used;
}

static const char *spell_path(const field_search *fields, field_path path)
{
    return path.is_indirect ? string_pool_take(fields->view.strings,
                                               text_format("%s (indirectly)", path.expression))
                            : path.expression;
}

void block_use_find(field_search *fields, const uint64_t *hashes, inspection *out)
{
    const block_list *blocks = &fields->capture->census.blocks;
    SCOPED id_map rows = {0}, kinds = {0};
    SCOPED contents_set seen = {.count = blocks->count / 2 * 3 + 2};
    seen.keys = memory_allocate(seen.count, sizeof *seen.keys);
    for (uint32_t i = 0; i < blocks->count; i++) {
        const live_block *live = &blocks->items[i];
        uint32_t ahead = (uint32_t)number_min(i + PREFETCHED_BLOCKS, blocks->count - 1);
        __builtin_prefetch(&seen.keys[key_of(fields, ahead, hashes[ahead]) % seen.count]);
        if (live->is_stand_in)
            continue;
        const char *type = heap_types_name(&fields->types, i);
        field_path path = fields_path(fields, i);
        uint64_t kind =
            number_scramble((uintptr_t)type + path.is_indirect) + (uintptr_t)path.expression;
        block_use *use =
            ITEM_BY_KEY(out->uses, rows, id_pair(live->origin, id_map_number(&kinds, kind)),
                        (block_use){live->origin, .type = type, .path = spell_path(fields, path)});
        use->bytes += live->size;
        use->blocks++;
        if (!live->is_runtimes && !live->is_inherited)
            add_waste(fields, i, hashes[i], seen, use->waste_bytes);
    }
}
