/* The rows of --by tag:KEY. The events are counted once more by an ordinary tally, whose origins
 * stand for the tag's values. */
#include "analyzer/query/breakdown.h"
#include "common/model/tag_list.h"
#include "common/model/tally.h"

/* The blocks from this one to the next run's first have one tag. */
typedef struct {
    uint64_t first_block;
    uint32_t tag;
} block_run;

typedef struct {
    const report *side;
    const profile_source *file;
    call_tags tags;
    ARRAY(uint32_t) open; /* by a call's number: that of its tag */
    ARRAY(block_run) runs;
    run_catalog values; /* an origin's name is its tag, and its stack is 1 if the report has it */
    id_map origins;
    tally *sums;
} tag_counter;

static bool is_of_site(const report *side, uint32_t origin_id)
{
    return side->options->site == 0 ||
           site_finder_find(report_finder(side), origin_id) == side->options->site;
}

static uint32_t origin_for(tag_counter *self, uint32_t real_id, uint32_t tag)
{
    origin real = self->file->loaded.catalog.origins.items[real_id];
    bool counts = is_of_site(self->side, real_id + self->file->place.origin_shift);
    uint64_t key = id_pair(tag, (real.process * ORIGIN_KINDS + real.kind) * 2 + counts);
    return INDEX_BY_KEY(self->values.origins, self->origins, key,
                        (origin){real.process, counts, 0, real.kind,
                                 tag != 0 ? self->tags.texts.texts.items[tag - 1] : NULL});
}

static void count_event(tag_counter *self, event next)
{
    ARRAY_EXTEND(self->open, (size_t)next.call + 1);
    uint32_t tag = self->open.items[next.call];
    size_t runs = self->runs.count;
    if (next.kind == EVENT_SPAN_BEGIN)
        self->open.items[next.call] = call_tags_of(&self->tags, next.size);
    else if (next.kind == EVENT_ALLOC && tag != self->runs.items[runs - 1].tag)
        *ARRAY_PUSH(self->runs) = (block_run){next.block, tag};
    else if (next.kind == EVENT_FREE)
        tag = self->runs.items[SEARCH_UP_TO(self->runs, first_block, next.block) - 1].tag;
    if (next.kind <= EVENT_AMOUNT)
        next.origin = origin_for(self, next.origin, tag);
    if (next.kind <= EVENT_AMOUNT || next.kind == EVENT_PROCESS_END)
        tally_add(self->sums, &next);
}

static bool count_events(void *counter, const event *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        count_event(counter, events[i]);
    return true;
}

typedef struct {
    const report *whole;
    breakdown rows;
    id_map places; /* by name */
} tag_rows;

/* `tag` may be NULL, or lie within a list. */
static void add_amount(tag_rows *self, const report *side, const char *tag, uint64_t amount)
{
    if (amount == 0)
        return;
    const char *value = tag != NULL ? strchr(tag, '=') + 1 : "(none)";
    const char *name = string_pool_take(&self->whole->profile->catalog.strings,
                                        text_format("%.*s", (int)strcspn(value, TAG_END), value));
    breakdown_row *row = ITEM_BY_KEY(self->rows, self->places, (uintptr_t)name,
                                     (breakdown_row){.name = name, .path = ""});
    row->self = row->total += side == self->whole ? amount : 0;
    row->self_before = row->total_before += side == self->whole ? 0 : amount;
}

/* The report has replayed the file already, so it is sound. */
static void add_events(tag_rows *out, const report *side, profile_source *file)
{
    tag_counter self = {side, file, .tags = {.key = side->options->by_tag},
                        .values = {.processes = file->loaded.catalog.processes}};
    ARRAY_EXTEND(self.runs, 1);
    ARRAY_EXTEND(self.values.origins, 1);
    self.sums = tally_create(&self.values, file->loaded.run.sample_bytes);
    FOR_EACH (const live_seed, seed, file->seeds)
        tally_seed(self.sums, origin_for(&self, seed->origin, 0), seed->live_bytes,
                   seed->live_blocks);
    source_find_tags(file, &self.tags, &(error){""});
    source_replay(file, "Counting by tag", count_events, &self, &(error){""});
    SCOPED_BY(figures_free) figures sums = {0};
    tally_read(self.sums, source_to_ns(file), &sums);
    for (size_t id = 1; id < sums.origins.count; id++) {
        const origin *value = &self.values.origins.items[id];
        if (file->heap_at_end && tally_has_ended(self.sums, value->process))
            sums.origins.items[id].live_bytes = 0;
        if (value->stack != 0 && value->kind == metric_describe(side->metric)->kind)
            add_amount(out, side, value->name, metric_value(side->metric, &sums.origins.items[id]));
    }
    tally_destroy(self.sums);
    call_tags_free(&self.tags);
    id_map_free(&self.origins);
    ARRAY_FREE(self.values.origins);
    ARRAY_FREE(self.open);
    ARRAY_FREE(self.runs);
}

static void add_findings(tag_rows *out, const report *side, const inspection *found)
{
    const char *key = side->options->by_tag;
    FOR_EACH (const leak_group, group, found->leaks)
        if (side->metric == METRIC_LEAKED && !group->suppressed && is_of_site(side, group->origin))
            add_amount(out, side, tag_list_find(group->tags, key), group->bytes);
    FOR_EACH (const page_use, use, found->pages)
        if (side->metric != METRIC_LEAKED && is_of_site(side, use->origin))
            add_amount(out, side, tag_list_find(use->tags, key),
                       side->metric == METRIC_PINNED ? use->pinned_bytes : use->untouched_bytes);
}

breakdown breakdown_of_tags(const report *whole)
{
    tag_rows out = {.whole = whole};
    for (const report *side = whole; side != NULL; side = side->base) {
        if (metric_describe(whole->metric)->needs_inspection)
            FOR_EACH_CHOSEN (found, side->profile, NULL)
                add_findings(&out, side, found);
        else
            FOR_EACH (profile_source, file, side->sources)
                add_events(&out, side, file);
    }
    id_map_free(&out.places);
    return breakdown_rank(out.rows);
}
