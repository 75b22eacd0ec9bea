#include "analyzer/compare/blame.h"

blame_index blame_index_make(compared_run run)
{
    const run_catalog *catalog = &run.whole->catalog;
    blame_index self = {run, span_index_make(catalog),
                        .tree = memory_allocate(catalog->spans.count, sizeof(tree_link)),
                        .spans = memory_allocate(catalog->spans.count, sizeof *self.spans),
                        .next_origins = memory_allocate(catalog->origins.count, sizeof(uint32_t))};
    for (uint32_t id = 1; id < catalog->spans.count; id++)
        tree_prepend(self.tree, catalog->spans.items[id].parent, id);
    for (uint32_t id = 1; id < run.whole->figures.origins.count; id++) {
        uint32_t *first = &self.spans[catalog->origins.items[id].span].first_origin;
        self.next_origins[id] = *first;
        *first = id;
    }
    return self;
}

void blame_index_free(blame_index *self)
{
    span_index_free(&self->finder);
    free(self->spans);
    free(self->next_origins);
    free(self->tree);
}

static void sum_origins(blame_index *self, uint32_t span, origin_kind kind, bool by_caller,
                        site_share_list *shares)
{
    self->spans[span].round = self->round;
    for (uint32_t id = self->spans[span].first_origin; id != 0; id = self->next_origins[id]) {
        const origin *from = &self->run.whole->catalog.origins.items[id];
        const cost *spent = &self->run.whole->figures.origins.items[id];
        uint32_t site_id = site_index_find(self->run.index, from->stack);
        if (from->kind != kind || site_id == 0 || !cost_any(spent))
            continue;
        const char *caller = by_caller ? site_index_name(self->run.index, from->stack).caller : "";
        site_share *share =
            ITEM_BY_KEY(*shares, self->share_numbers,
                        number_hash_bytes(number_scramble(site_id), caller, strlen(caller)),
                        (site_share){&self->run.sites->items[site_id - 1], .caller = caller});
        cost_add(&share->spent, spent);
    }
}

site_share_list blame_shares(blame_index *self, limit_kind limit, const char *pattern,
                             bool by_caller)
{
    site_share_list shares = {0};
    span_id_list matches = pattern != NULL ? *span_index_find(&self->finder, pattern)
                                           : (span_id_list){&(uint32_t){0}, 1, 1};
    self->round++;
    /* Spans come in order of id, so an outer one is summed, with all inside it, before those. */
    FOR_EACH (const uint32_t, span, matches)
        for (tree_walk at = {*span, 0}; self->spans[at.node].round != self->round;) {
            sum_origins(self, at.node, explanation_origin_kind(limit), by_caller, &shares);
            if (!tree_advance(self->tree, &at))
                break;
        }
    id_map_free(&self->share_numbers);
    return shares;
}
