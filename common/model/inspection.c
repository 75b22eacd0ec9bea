#include "common/model/inspection.h"

/* A lost graph of many origins has nearly as many trails as blocks. Past these bounds a trail stops
 * growing, so a suppression of an origin in the middle of it covers only that origin's blocks. */
enum { MAX_TRAIL_ORIGINS = 16, MAX_TRAIL_GROUPS = 100000 };

const char *const inspection_cause_names[] = {[INSPECTION_BY_CALL] = "call",
                                              [INSPECTION_BY_REQUEST] = "request",
                                              [INSPECTION_AT_EXIT] = "exit",
                                              [INSPECTION_AT_EXEC] = "exec",
                                              [INSPECTION_BY_LEAK_CHECK] = "leak-check",
                                              [INSPECTION_AT_SIGNAL] = "signal",
                                              [INSPECTION_AT_FAILURE] = "failure",
                                              [INSPECTION_AT_PEAK] = "peak",
                                              [INSPECTION_AT_RSS] = "rss",
                                              [INSPECTION_BY_TIMER] = "timer",
                                              [INSPECTION_OF_SNAPSHOT] = "snapshot",
                                              [INSPECTION_OF_CORE] = "core",
                                              [INSPECTION_CAUSES] = NULL};

const char *const holder_kind_names[] = {"global", "thread-local", "stack", "mapping",
                                         "shared", "blocks",       NULL};
const char *const resident_part_names[] = {"live",  "allocator", "mapped", "file",
                                           "stack", "profiler",  "other",  "unknown"};

#define EACH_LIST(DO)                                                                              \
    DO(notes) DO(advice) DO(groups) DO(leaks) DO(holders) DO(shares) DO(pages) DO(uses)

void inspection_free(inspection *self)
{
#define FREE(list) ARRAY_FREE(self->list);
    EACH_LIST(FREE)
}

void inspection_copy(inspection *out, const inspection *from, string_pool *strings)
{
    *out = *from;
#define UNSHARE(list)                                                                              \
    out->list.items = memory_copy(from->list.items, from->list.count, sizeof *from->list.items);   \
    out->list.capacity = from->list.count;
    EACH_LIST(UNSHARE)
    sanitizer_settings *set = &out->sanitizer;
    STRING_POOL_ADOPT(strings, &set->suppressions, &set->default_options, &set->options,
                      &set->folder, &set->program);
    STRING_POOL_ADOPT(strings, &out->name, &out->unmeasured, &out->hides_leaks, &out->allocator);
    FOR_EACH (const char *, text, out->advice)
        STRING_POOL_ADOPT(strings, text);
    FOR_EACH (const char *, text, out->notes)
        STRING_POOL_ADOPT(strings, text);
    FOR_EACH (leak_group, group, out->leaks)
        STRING_POOL_ADOPT(strings, &group->suppression, &group->cycle, &group->tags);
    FOR_EACH (block_use, use, out->uses)
        STRING_POOL_ADOPT(strings, &use->type, &use->path);
    FOR_EACH (page_use, use, out->pages)
        STRING_POOL_ADOPT(strings, &use->tags);
    FOR_EACH (holder_node, node, out->holders)
        STRING_POOL_ADOPT(strings, &node->root, &node->file, &node->member, &node->container,
                          &node->type);
}

leak_totals inspection_leak_totals(const inspection *self)
{
    leak_totals sum = {.suppressed_bytes = self->ignored_bytes};
    FOR_EACH (const leak_group, group, self->leaks) {
        *(group->suppressed ? &sum.suppressed_bytes : &sum.bytes) += group->bytes;
        sum.blocks += group->suppressed ? 0 : group->blocks;
    }
    return sum;
}

uint64_t inspection_rss_bytes(const inspection *self)
{
    uint64_t total = 0;
    for (resident_part part = 0; part < RESIDENT_PARTS; part++)
        total += self->resident_bytes[part];
    return total;
}

heap_group inspection_heap_total(const inspection *self)
{
    heap_group total = {0};
    FOR_EACH (const heap_group, group, self->groups) {
        if (group->arena == 0)
            continue;
        total.arena++;
        total.used_bytes += group->used_bytes;
        total.used_blocks += group->used_blocks;
        total.free_bytes += group->free_bytes;
        total.free_resident_bytes += group->free_resident_bytes;
        total.releasable_bytes += group->releasable_bytes;
    }
    return total;
}

typedef struct {
    const inspection *found;
    uint32_t parent, origin;
    const char *tags;
} group_key;

static bool is_group(const void *wanted, uint32_t number)
{
    const group_key *key = wanted;
    const leak_group *group = &key->found->leaks.items[number - 1];
    return group->parent == key->parent && group->origin == key->origin && group->tags == key->tags;
}

static uint32_t group_below(leak_grouper *self, uint32_t parent, uint32_t origin_id,
                            const char *tags)
{
    group_key key = {self->found, parent, origin_id, tags};
    uint32_t *number = id_table_place(
        &self->known, id_table_hash(id_pair(parent, origin_id), (uintptr_t)tags), is_group, &key);
    if (*number == 0) {
        *ARRAY_PUSH(self->found->leaks) =
            (leak_group){.parent = parent, .origin = origin_id, .tags = tags};
        *number = (uint32_t)self->found->leaks.count;
    }
    return *number;
}

uint32_t leak_grouper_extend(leak_grouper *self, uint32_t trail, uint32_t origin_id)
{
    const leak_group *groups = self->found->leaks.items;
    size_t length = 0;
    for (uint32_t at = trail; at != 0; at = groups[at - 1].parent, length++)
        if (groups[at - 1].origin == origin_id)
            return trail;
    if (length >= MAX_TRAIL_ORIGINS || (trail != 0 && self->found->leaks.count >= MAX_TRAIL_GROUPS))
        return trail;
    return group_below(self, trail, origin_id, NULL);
}

leak_group *leak_grouper_add(leak_grouper *self, uint32_t trail, uint32_t origin_id,
                             uint64_t size_bytes, bool is_head, const char *tags)
{
    if (trail == 0 || self->found->leaks.items[trail - 1].origin != origin_id)
        trail = group_below(self, trail, origin_id, tags);
    else if (tags != NULL) /* a trail has no tags, so such blocks go in a group beside its end */
        trail = group_below(self, self->found->leaks.items[trail - 1].parent, origin_id, tags);
    leak_group *group = &self->found->leaks.items[trail - 1];
    group->bytes += size_bytes;
    group->blocks++;
    group->direct_bytes += is_head ? size_bytes : 0;
    group->direct_blocks += is_head;
    return group;
}
