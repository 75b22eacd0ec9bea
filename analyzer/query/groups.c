#include "analyzer/query/groups.h"

#include "common/base/ranking.h"
#include "common/base/tree.h"

static int compare_groups(const void *left, const void *right)
{
    const cost_group *a = left, *b = right;
    int order = number_order(b->spent.bytes, a->spent.bytes);
    order = order ?: number_order(b->spent.calls, a->spent.calls) ?: strcmp(a->name, b->name);
    return order ?: number_order(id_pair(a->span, a->site), id_pair(b->span, b->site));
}

group_list groups_sum(const profile *whole, const site_index *index, origin_kind kind,
                      uint32_t only_process)
{
    group_list groups = {0};
    const cost *total = &whole->figures.totals[kind];
    if (total->calls == 0 && total->peak_bytes == 0)
        return groups;
    SCOPED id_map names = {0}, places = {0}, keys = {0};
    FOR_EACH_ID (const cost, spent, id, whole->figures.origins) {
        const origin *source = &whole->catalog.origins.items[id];
        if (source->kind != kind || (spent->calls | spent->peak_bytes | spent->live_bytes) == 0 ||
            (only_process != 0 && source->process != only_process))
            continue;
        cost_group own = {.name = source->name != NULL && kind != ORIGIN_HEAP ? source->name : "",
                          .span = index != NULL ? source->span : 0,
                          .site = index != NULL ? site_index_find(index, source->stack) : 0};
        uint64_t key = id_pair(id_map_number(&names, *own.name != '\0' ? (uintptr_t)own.name : 0),
                               id_map_number(&places, id_pair(own.span, own.site)));
        cost_add(&ITEM_BY_KEY(groups, keys, key, own)->spent, spent);
    }
    ARRAY_SORT(groups, compare_groups);
    return groups;
}

size_t groups_span_tree(const profile *whole, size_t limit, span_tree *out)
{
    /* A span scores no less than any inside it and has a lower id, so it ranks before them, and the
     * highest few always make a whole tree. */
    const span_path *spans = whole->catalog.spans.items;
    SCOPED uint64_t *scores = memory_allocate(whole->figures.spans.count, sizeof *scores);
    for (size_t span = whole->figures.spans.count; span-- > 1;) {
        const span_figures *spent = &whole->figures.spans.items[span];
        if (spent->calls > 0 && spent->total.allocated_bytes >= scores[span])
            scores[span] = spent->total.allocated_bytes | 1;
        scores[spans[span].parent] = number_max(scores[spans[span].parent], scores[span]);
    }
    SCOPED ranking best =
        ARRAY_RANK(whole->figures.spans, limit, place > 0 && scores[place] > 0, scores[place]);

    SCOPED tree_link *links = memory_allocate(whole->catalog.spans.count, sizeof *links);
    for (size_t i = best.count; i-- > 0;)
        tree_prepend(links, spans[best.items[i].index].parent, (uint32_t)best.items[i].index);
    out->count = 0;
    for (tree_walk at = {0}; tree_advance(links, &at);)
        *ARRAY_PUSH(*out) = (span_branch){at.node, at.depth - 1};
    return best.offered;
}
