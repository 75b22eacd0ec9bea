#include "recorder/inspect/block_use.h"

#include "common/base/number.h"

/* A block's hash covers only what the scan read, and that may be just its pointers. */
static bool was_read_whole(const process_capture *capture, const live_block *live)
{
    uint64_t end;
    return !capture->process.missed_protected && live->start % sizeof end == 0 &&
           regions_find(&capture->saved_regions, live->start) == NULL &&
           areas_find(&capture->areas, live->start, &end).use != USE_IDLE_STACK;
}

static uint64_t resident_bytes(const memory_map *map, uint64_t start, uint64_t end)
{
    uint64_t bytes = 0;
    for (size_t i = SEARCH_UP_TO(map->runs, end, start);
         i < map->runs.count && map->runs.items[i].start < end; i++) {
        const page_run *run = &map->runs.items[i];
        if (run->state != PAGE_SWAPPED && !run->is_zeroes)
            bytes += number_min(run->end, end) - number_max(run->start, start);
    }
    return bytes;
}

void block_use_find(const field_search *fields, const uint64_t *hashes, inspection *out)
{
    const process_capture *capture = fields->capture;
    SCOPED id_map rows = {0}, type_numbers = {0}, first_equal = {0};
    for (uint32_t i = 0; i < capture->census.blocks.count; i++) {
        const live_block *live = &capture->census.blocks.items[i];
        if (live->is_stand_in)
            continue;
        const typed_node *typed = &fields->types.nodes[i];
        const char *type = heap_types_name(&fields->types, i);
        uint64_t key = id_pair(live->origin, id_map_number(&type_numbers, (uintptr_t)type));
        block_use *use =
            ITEM_BY_KEY(out->uses, rows, key, (block_use){.origin = live->origin, .type = type});
        use->bytes += live->size;
        use->blocks++;
        if (live->is_runtimes || live->is_inherited)
            continue;
        uint64_t used = number_less(live->size, typed->spare_bytes), *waste = use->waste_bytes;
        bool is_zero = hashes[i] == 0;
        waste[WASTE_CAPACITY] += live->size - used;
        if ((!is_zero && id_map_add(&first_equal, hashes[i] + used, i + 1) == i + 1) ||
            !was_read_whole(capture, live))
            waste[WASTE_PADDING] += type != NULL ? typed->objects * typed->type->padding_bytes : 0;
        else if (is_zero)
            waste[WASTE_ZERO] += resident_bytes(&capture->map, live->start, live->start + used);
        else
            waste[WASTE_DUPLICATE] += used;
    }
}
