#include "analyzer/query/site_detail.h"

uint64_t lifetime_bound_ns(size_t class_index)
{
    uint64_t bound_ns = 1000000; /* event times are too coarse for less */
    for (size_t i = 0; i < class_index; i++)
        bound_ns *= 10;
    return class_index + 1 < LIFETIME_CLASSES ? bound_ns : UINT64_MAX;
}

static metric choose_metric(const site *one, metric wanted)
{
    static const metric OTHERS[] = {METRIC_ALLOCATED, METRIC_ALLOCATIONS, METRIC_COPIED,
                                    METRIC_MAPPED,    METRIC_POOLED,      METRIC_COUNT};
    for (size_t i = 0; i < COUNT_OF(OTHERS) && metric_among(wanted, one->costs) == 0; i++)
        if (metric_among(OTHERS[i], one->costs) > 0)
            return OTHERS[i];
    return wanted;
}

static int compare_stacks(const void *left, const void *right, void *metric_wanted)
{
    const stack_cost *a = left, *b = right;
    metric which = *(const metric *)metric_wanted;
    int order = number_order(metric_value(which, &b->spent), metric_value(which, &a->spent));
    order = order ?: number_order(b->spent.bytes, a->spent.bytes);
    return order ?: number_order(a->stack, b->stack);
}

static void find_places(const report *whole, origin_kind kind, bool folded, site_detail *out)
{
    stacks_sum(whole->profile, kind, &out->stacks);
    ARRAY_KEEP(out->stacks, site_index_find(whole->index, item->stack) == out->site->id);
    stacks_merge_alike(&whole->profile->catalog, whole->index, folded, &out->stacks);
    ARRAY_SORT_WITH(out->stacks, compare_stacks, &out->metric);

    out->spans = groups_sum(whole->profile, whole->index, kind, 0);
    ARRAY_KEEP(out->spans, item->site == out->site->id);
}

/* Blocks are numbered in order of time, and time moves in steps. So the first block of each step
 * dates all the others, and no block needs a record of its own. */
typedef struct {
    uint64_t first_block, time_ns;
} birth_step;

typedef struct {
    const report *whole;
    site_detail *out;
    origin_kind kind;
    bool *wanted; /* by origin */
    uint64_t sample_bytes;
    ARRAY(birth_step) steps;
    id_map remainders; /* what a partial munmap left; a mapping's life ends there */
} block_watch;

static void begin_file(void *context, size_t file_index, UNUSED const seed_list *seeds)
{
    block_watch *self = context;
    self->steps.count = 0;
    id_map_free(&self->remainders);
    self->sample_bytes = self->whole->sources.items[file_index].loaded.run.sample_bytes;
}

static void watch_alloc(block_watch *self, const event *next, sample_weight weight)
{
    size_class *size = &self->out->sizes[next->size > 1 ? 64 - __builtin_clzll(next->size - 1) : 0];
    size->smallest_bytes =
        size->calls > 0 ? number_min(size->smallest_bytes, next->size) : next->size;
    size->largest_bytes = number_max(size->largest_bytes, next->size);
    size->calls += weight.count;
    size->bytes += weight.bytes;
    self->out->unfreed_blocks += weight.count;

    if (self->steps.count == 0 || self->steps.items[self->steps.count - 1].time_ns != next->time_ns)
        *ARRAY_PUSH(self->steps) = (birth_step){next->block, next->time_ns};
}

/* Returns NULL for a block from before the replay. */
static const birth_step *find_birth(const block_watch *self, uint64_t block)
{
    size_t count = self->steps.count;
    /* Most blocks die young, and so are of the last step. */
    if (count > 0 && self->steps.items[count - 1].first_block > block)
        count = SEARCH_UP_TO(self->steps, first_block, block);
    return count > 0 ? &self->steps.items[count - 1] : NULL;
}

static void watch_free(block_watch *self, const event *next, sample_weight weight)
{
    const birth_step *born = find_birth(self, next->block);
    if (born == NULL || id_map_find(&self->remainders, next->block) != 0)
        return;
    uint64_t age_ns = number_less(next->time_ns, born->time_ns);
    size_t class_index = SCAN(0, LIFETIME_CLASSES - 1, at, age_ns >= lifetime_bound_ns(at));
    self->out->lifetimes[class_index] += weight.count;
    self->out->unfreed_blocks -= weight.count;
}

static bool watch_blocks(void *context, const event *events, size_t count)
{
    block_watch *self = context;
    for (const event *next = events; next < events + count; next++) {
        if ((next->kind != EVENT_ALLOC && next->kind != EVENT_FREE) || !self->wanted[next->origin])
            continue;
        sample_weight weight = counting_weigh(next, self->kind, self->sample_bytes);
        if (next->kind == EVENT_FREE)
            watch_free(self, next, weight);
        else if (next->flags & EVENT_REMAINDER)
            id_map_add(&self->remainders, next->block, 1);
        else
            watch_alloc(self, next, weight);
    }
    return true;
}

bool site_detail_find(const report *whole, uint32_t site_id, bool folded, site_detail *out,
                      error *failure)
{
    assert(site_id >= 1 && site_id <= whole->sites.count);
    *out = (site_detail){.site = &whole->sites.items[site_id - 1]};
    out->metric = choose_metric(out->site, whole->metric);
    origin_kind kind = metric_describe(out->metric)->kind;
    find_places(whole, kind, folded, out);
    if (kind == ORIGIN_COPY || kind == ORIGIN_COUNT)
        return true;

    const run_catalog *catalog = &whole->profile->catalog;
    SCOPED bool *wanted = memory_allocate(catalog->origins.count, sizeof *wanted);
    FOR_EACH_ID (const origin, from, id, catalog->origins)
        wanted[id] = from->kind == kind && site_index_find(whole->index, from->stack) == site_id;
    block_watch watch = {whole, out, kind, .wanted = wanted};
    bool done = report_replay(whole, &(replay_sink){begin_file, watch_blocks, &watch}, failure);
    ARRAY_FREE(watch.steps);
    id_map_free(&watch.remainders);
    return done;
}

void site_detail_free(site_detail *self)
{
    ARRAY_FREE(self->stacks);
    ARRAY_FREE(self->spans);
}
