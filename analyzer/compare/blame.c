#include "analyzer/compare/blame.h"

typedef struct {
    uint32_t first_child, next_sibling, first_origin;
    size_t round; /* the last in which it was summed */
} span_links;

struct blame_index {
    const profile *whole;
    const site_index *index;
    const site_list *sites;
    span_links *spans;      /* by id; span 0 has the outermost ones as its children */
    uint32_t *next_origins; /* by origin: the next of the same span, or 0 */

    size_t round;            /* one for each call of blame_shares */
    site_share_list shares;  /* of this round */
    uint32_t *share_of_site; /* by site: an index into `shares` plus 1, or 0 */
    span_id_list waiting;
};

blame_index *blame_index_create(const profile *whole, const site_index *index,
                                const site_list *sites)
{
    const run_catalog *catalog = &whole->catalog;
    blame_index *self = memory_allocate(1, sizeof *self);
    *self = (blame_index){whole,
                          index,
                          sites,
                          .spans = memory_allocate(catalog->spans.count, sizeof(span_links)),
                          .next_origins = memory_allocate(catalog->origins.count, sizeof(uint32_t)),
                          .share_of_site = memory_allocate(sites->count + 1, sizeof(uint32_t))};
    for (uint32_t id = 1; id < catalog->spans.count; id++) {
        span_links *parent = &self->spans[catalog->spans.items[id].parent];
        self->spans[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    for (uint32_t id = 1; id < whole->figures.origins.count; id++) {
        span_links *owner = &self->spans[catalog->origins.items[id].span];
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
    ARRAY_FREE(self->waiting);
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

/* Adds what was spent in a span and in those inside it, unless this round has it already. */
static void sum_inside(blame_index *self, uint32_t outermost, origin_kind kind)
{
    *ARRAY_PUSH(self->waiting) = outermost;
    while (self->waiting.count > 0) {
        uint32_t span = self->waiting.items[--self->waiting.count];
        if (self->spans[span].round == self->round)
            continue;
        self->spans[span].round = self->round;
        sum_origins(self, span, kind);
        for (uint32_t child = self->spans[span].first_child; child != 0;
             child = self->spans[child].next_sibling)
            *ARRAY_PUSH(self->waiting) = child;
    }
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
