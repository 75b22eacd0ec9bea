#include "analyzer/watch/moment.h"

#include "analyzer/render/spell.h"

#define GAIN_PERIOD_NS 10000000000ULL

static void share_add(heap_share *sum, const heap_share *part)
{
    sum->live_bytes += part->live_bytes;
    sum->live_blocks += part->live_blocks;
    sum->allocated_bytes += part->allocated_bytes;
    sum->gained_bytes = (int64_t)((uint64_t)sum->gained_bytes + (uint64_t)part->gained_bytes);
}

static void find_shares(moment *self)
{
    const profile *run = &self->loaded;
    const snapshot *before = &(snapshot){0};
    FOR_EACH (const snapshot, taken, run->figures.history)
        if (taken->time_ns + GAIN_PERIOD_NS <= run->run.duration_ns)
            before = taken;
    self->gain_period_ns = run->run.duration_ns - before->time_ns;

    self->origins = memory_allocate(run->figures.origins.count, sizeof(heap_share));
    FOR_EACH (const holding, held, before->holdings)
        self->origins[held->origin].gained_bytes = (int64_t)-held->live_bytes;
    FOR_EACH_ID (const cost, spent, id, run->figures.origins) {
        const origin *source = &run->catalog.origins.items[id];
        if (source->kind != ORIGIN_HEAP)
            continue;
        /* While the run goes on, ended processes hold nothing. After it, their blocks are shown. */
        bool holds = run->run.state != STATE_RUNNING ||
                     run->catalog.processes.items[source->process].end == END_NONE;
        share_add(&self->origins[id],
                  &(heap_share){0, holds * spent->live_bytes, holds * spent->live_blocks,
                                spent->bytes, (int64_t)(holds * spent->live_bytes)});
        share_add(&self->total, &self->origins[id]);
    }
}

moment *moment_read(const report_options *options, error *failure)
{
    moment *self = memory_allocate(1, sizeof *self);
    profile_init(&self->loaded);
    store *file = store_open(options->paths.items[0], failure);
    bool loaded = file != NULL && store_load(file, &self->loaded, failure);
    store_close(file);
    if (!loaded) {
        moment_destroy(self);
        return NULL;
    }
    self->whole = report_from_profile(&self->loaded, options);
    find_shares(self);
    return self;
}

void moment_destroy(moment *self)
{
    if (self == NULL)
        return;
    report_destroy(self->whole);
    profile_free(&self->loaded);
    free(self->origins);
    free(self);
}

static int compare_shares(const void *left, const void *right, void *order)
{
    const heap_share *a = left, *b = right;
    share_order by = *(const share_order *)order;
    if (by == ORDER_GROWTH && a->gained_bytes != b->gained_bytes)
        return a->gained_bytes > b->gained_bytes ? -1 : 1;
    if (by != ORDER_ALLOCATED && a->live_bytes != b->live_bytes)
        return a->live_bytes > b->live_bytes ? -1 : 1;
    return number_order(b->allocated_bytes, a->allocated_bytes) ?: number_order(a->id, b->id);
}

void moment_rank(const moment *self, listing_kind kind, uint32_t site_id, share_order order,
                 heap_share_list *out)
{
    const run_catalog *catalog = &self->loaded.catalog;
    SCOPED id_map places = {0};
    out->count = 0;
    for (size_t id = 1; id < self->loaded.figures.origins.count; id++) {
        const origin *source = &catalog->origins.items[id];
        const heap_share *part = &self->origins[id];
        uint32_t own_site = site_index_find(self->whole->index, source->stack);
        if (part->allocated_bytes == 0 || own_site == 0)
            continue;
        if (kind == LISTING_SITES)
            share_add(ITEM_BY_KEY(*out, places, own_site, (heap_share){.id = own_site}), part);
        if (kind == LISTING_STACKS && own_site == site_id)
            share_add(ITEM_BY_KEY(*out, places, source->stack, (heap_share){.id = source->stack}),
                      part);
        for (uint32_t span = kind == LISTING_SPANS ? source->span : 0; span != 0;
             span = catalog->spans.items[span].parent)
            share_add(ITEM_BY_KEY(*out, places, span, (heap_share){.id = span}), part);
    }
    ARRAY_SORT_WITH(*out, compare_shares, &order);
}

uint64_t moment_rate(const moment *self, const moment *earlier)
{
    uint64_t bytes = self->total.allocated_bytes, duration_ns = self->loaded.run.duration_ns;
    if (earlier != NULL) {
        bytes = number_less(bytes, earlier->total.allocated_bytes);
        duration_ns = number_less(duration_ns, earlier->loaded.run.duration_ns);
    }
    return duration_ns > 0 ? spell_round((double)bytes * 1e9 / (double)duration_ns) : 0;
}
