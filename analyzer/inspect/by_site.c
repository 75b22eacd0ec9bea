#include "analyzer/inspect/by_site.h"

uint32_t site_finder_find(site_finder self, uint32_t origin_id)
{
    return origin_id != 0
               ? site_index_find(self.index, self.whole->catalog.origins.items[origin_id].stack)
               : 0;
}

const inspection *chosen_after(const profile *whole, const inspection *only,
                               const inspection *previous)
{
    if (only != NULL)
        return previous == NULL ? only : NULL;
    const inspection *all = whole->inspections.items;
    size_t count = whole->inspections.count;
    size_t next = SCAN(previous != NULL ? previous - all + 1 : 0, count, at, !all[at].is_chosen);
    return next < count ? &all[next] : NULL;
}

typedef struct {
    finding_list rows;
    id_map places; /* by site and kept site */
} summer;

static site_finding *row_of(summer *self, uint32_t site_id, uint32_t kept_site)
{
    return ITEM_BY_KEY(self->rows, self->places, id_pair(site_id, kept_site),
                       (site_finding){.site = site_id, .kept_site = kept_site});
}

/* What a site's heads and the blocks that they keep alive add up to. */
static uint64_t structure_bytes(const site_finding *row)
{
    return row->direct_bytes + row->kept_bytes;
}

DEFINE_ORDER(compare_findings, site_finding, DESCENDING(item->bytes), item->site)
DEFINE_ORDER(compare_heads, site_finding, DESCENDING(structure_bytes(item)), item->site)
DEFINE_ORDER(compare_spans, span_leak, DESCENDING(item->bytes), item->span)

/* Drops the empty rows, and ranks the others. */
static finding_list finish(summer *self, bool of_heads)
{
    id_map_free(&self->places);
    ARRAY_KEEP(self->rows,
               item->site != 0 && (of_heads ? structure_bytes(item) | item->direct_blocks
                                            : item->bytes | item->blocks) != 0);
    ARRAY_SORT(self->rows, of_heads ? compare_heads : compare_findings);
    return self->rows;
}

/* `own` sums leaks by site. `kept` sums them by the site of their head and their own site. */
static void add_leaks(site_finder sites, const inspection *found, summer *own, summer *kept)
{
    SCOPED uint32_t *head_sites = memory_allocate(found->leaks.count, sizeof *head_sites);
    for (size_t i = 0; i < found->leaks.count; i++) {
        const leak_group *group = &found->leaks.items[i];
        uint32_t site_id = site_finder_find(sites, group->origin);
        head_sites[i] = group->parent != 0 ? head_sites[group->parent - 1] : site_id;
        if (group->suppressed)
            continue;
        site_finding *row = row_of(own, site_id, 0);
        row->bytes += group->bytes;
        row->blocks += group->blocks;
        row->direct_bytes += group->direct_bytes;
        row->direct_blocks += group->direct_blocks;
        row->cycles += group->cycles;
        if (row->cycle == NULL && group->cycles > 0)
            row->cycle = group->cycle;
        row = row_of(kept, head_sites[i], site_id);
        row->bytes += group->bytes - group->direct_bytes;
        row->blocks += group->blocks - group->direct_blocks;
    }
}

finding_list by_site_leaks(site_finder sites, const inspection *only, bool of_heads)
{
    summer own = {0}, kept = {0};
    FOR_EACH_CHOSEN (found, sites.whole, only)
        add_leaks(sites, found, &own, &kept);
    SCOPED finding_list pairs = finish(&kept, false);
    FOR_EACH (const site_finding, pair, pairs) {
        site_finding *head = row_of(&own, pair->site, 0);
        head->keeps_other_sites = head->kept_site != 0;
        if (head->kept_site == 0)
            head->kept_site = pair->kept_site;
        head->kept_bytes += pair->bytes;
        head->kept_blocks += pair->blocks;
    }
    return finish(&own, of_heads);
}

finding_list by_site_pages(site_finder sites, const inspection *found, bool pins)
{
    summer sums = {0};
    FOR_EACH (const page_use, use, found->pages) {
        site_finding *row = row_of(&sums, site_finder_find(sites, use->origin), 0);
        row->bytes += pins ? use->pinned_bytes : use->untouched_bytes;
        row->blocks += pins ? use->pinning_blocks : use->untouched_blocks;
        row->block_bytes += pins ? use->pinning_bytes : 0;
    }
    return finish(&sums, false);
}

finding_list by_site_shares(site_finder sites, const inspection *found, uint32_t holder)
{
    summer sums = {0};
    FOR_EACH (const holder_share, share, found->shares) {
        if (share->holder != holder)
            continue;
        site_finding *row = row_of(&sums, site_finder_find(sites, share->origin), 0);
        row->bytes += share->bytes;
        row->blocks += share->blocks;
    }
    return finish(&sums, false);
}

span_leak_list by_span_leaks(const profile *whole, const inspection *only)
{
    span_leak_list spans = {0};
    SCOPED id_map places = {0}; /* by span */
    FOR_EACH_CHOSEN (found, whole, only) {
        FOR_EACH (const leak_group, group, found->leaks) {
            uint32_t span = whole->catalog.origins.items[group->origin].span;
            if (span == 0 || group->suppressed || (group->bytes | group->blocks) == 0)
                continue;
            span_leak *sum = ITEM_BY_KEY(spans, places, span, (span_leak){.span = span});
            sum->bytes += group->bytes;
            sum->blocks += group->blocks;
        }
    }
    ARRAY_SORT(spans, compare_spans);
    return spans;
}
