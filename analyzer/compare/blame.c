#include "analyzer/compare/blame.h"

#include "common/base/tree.h"

typedef struct {
    uint32_t first_origin;
    size_t round; /* the last in which it was summed */
} span_state;

struct blame_index {
    const profile *whole;
    const site_index *index;
    const site_list *sites;
    tree_link *tree;        /* of the spans; span 0 has the outermost ones as its children */
    span_state *spans;      /* by id */
    uint32_t *next_origins; /* by origin: the next of the same span, or 0 */

    size_t round;            /* one for each call of blame_shares */
    site_share_list shares;  /* of this round */
    uint32_t *share_of_site; /* by site: an index into `shares` plus 1, or 0 */
};

blame_index *blame_index_create(const profile *whole, const site_index *index,
                                const site_list *sites)
{
    const run_catalog *catalog = &whole->catalog;
    blame_index *self = memory_allocate(1, sizeof *self);
    *self = (blame_index){whole,
                          index,
                          sites,
                          .tree = memory_allocate(catalog->spans.count, sizeof(tree_link)),
                          .spans = memory_allocate(catalog->spans.count, sizeof(span_state)),
                          .next_origins = memory_allocate(catalog->origins.count, sizeof(uint32_t)),
                          .share_of_site = memory_allocate(sites->count + 1, sizeof(uint32_t))};
    for (uint32_t id = 1; id < catalog->spans.count; id++)
        tree_prepend(self->tree, catalog->spans.items[id].parent, id);
    for (uint32_t id = 1; id < whole->figures.origins.count; id++) {
        span_state *owner = &self->spans[catalog->origins.items[id].span];
        self->next_origins[id] = owner->first_origin;
        owner->first_origin = id;
    }
    return self;
}

void blame_index_destroy(blame_index *self)
{
    free(self->spans);
    free(self->next_origins);
    free(self->share_of_site);
    free(self->tree);
    free(self);
}

static void sum_origins(blame_index *self, uint32_t span, origin_kind kind)
{
    for (uint32_t id = self->spans[span].first_origin; id != 0; id = self->next_origins[id]) {
        const origin *from = &self->whole->catalog.origins.items[id];
        const cost *spent = &self->whole->figures.origins.items[id];
        uint32_t site_id = site_index_find(self->index, from->stack);
        if (from->kind != kind || site_id == 0 || !cost_any(spent))
            continue;
        if (self->share_of_site[site_id] == 0) {
            ARRAY_PUSH(self->shares)->where = &self->sites->items[site_id - 1];
            self->share_of_site[site_id] = (uint32_t)self->shares.count;
        }
        cost_add(&self->shares.items[self->share_of_site[site_id] - 1].spent, spent);
    }
}

/* Adds what was spent in a span and in those inside it, unless this round has it already. Spans
 * come in order of id, so an outer one comes before any inside it. */
static void sum_inside(blame_index *self, uint32_t outermost, origin_kind kind)
{
    if (self->spans[outermost].round == self->round)
        return;
    tree_walk at = {outermost, 0};
    do {
        self->spans[at.node].round = self->round;
        sum_origins(self, at.node, kind);
    } while (tree_advance(self->tree, &at));
}

site_share_list blame_shares(blame_index *self, limit_kind limit, const span_id_list *spans)
{
    self->shares = (site_share_list){0};
    self->round++;
    for (size_t i = 0; i < (spans != NULL ? spans->count : 1); i++)
        sum_inside(self, spans != NULL ? spans->items[i] : 0, explanation_origin_kind(limit));
    for (size_t i = 0; i < self->shares.count; i++)
        self->share_of_site[self->shares.items[i].where->id] = 0;
    return self->shares;
}
