/* Memory that one stack frees while another allocates as much, as when entries pass from a queue to
 * a table, has only moved. That is not growth. */
#include "analyzer/growth/growth_search.h"
#include "common/base/ranking.h"

static uint32_t common_caller(const run_catalog *catalog, uint32_t a, uint32_t b)
{
    while (a != b) {
        if (a > b)
            a = catalog->stacks.items[a].parent;
        else
            b = catalog->stacks.items[b].parent;
    }
    return a;
}

static bool is_under(const growth_search *self, uint32_t stack, uint32_t caller)
{
    return common_caller(self->catalog, stack, caller) == caller;
}

/* How far a stack's live bytes fell during a window, if they fell gradually; otherwise 0. */
static uint64_t gradual_fall(const growth_search *self, const holder *one, const trend *window)
{
    if ((one->held_points >> window->first & 3) == 0)
        return 0;
    const uint64_t *live = growth_series(self, one);
    /* Start one snapshot later if the stack was still filling at the first. */
    size_t first = window->first + (live[window->first + 1] > live[window->first]);
    uint64_t start = live[first], middle = live[(first + window->last) / 2];
    uint64_t end = live[window->last];
    if (one->gave_memory_away || start <= end)
        return 0;
    return middle >= end + (start - end) / 5 && middle <= start - (start - end) / 5 ? start - end
                                                                                    : 0;
}

typedef struct {
    size_t part;
    uint32_t caller;
    bool shared; /* among all the parts under the caller */
    double mismatch;
} move;

static double mismatch(uint64_t grown_bytes, uint64_t fallen_bytes)
{
    double ratio = (double)fallen_bytes / (double)grown_bytes;
    return ratio < 1 ? 1 - ratio : (ratio - 1) / 2;
}

/* Looks for the nearest caller under which other stacks shrink as much as a part grows. */
static bool find_move(const growth_search *self, size_t part_index, move *out)
{
    const growing_part *part = &self->parts.items[part_index];
    /* By common caller: a higher id is nearer. */
    SCOPED ranking falls = ARRAY_RANK(self->holders, 0, gradual_fall(self, item, &part->window) > 0,
                                      common_caller(self->catalog, item->stack, part->stack));

    uint64_t fallen_bytes = 0;
    bool found = false;
    for (size_t i = 0; i < falls.count && !found; i++) {
        uint32_t caller = (uint32_t)falls.items[i].score;
        fallen_bytes +=
            gradual_fall(self, &self->holders.items[falls.items[i].index], &part->window);
        if (i + 1 < falls.count && falls.items[i + 1].score == caller)
            continue;
        uint64_t all_grown_bytes = ARRAY_SUM(
            self->parts, is_under(self, item->stack, caller) ? item->window.grown_bytes : 0);
        double alone = mismatch(part->window.grown_bytes, fallen_bytes);
        double shared = mismatch(all_grown_bytes, fallen_bytes);
        *out = (move){part_index, caller, shared < alone, shared < alone ? shared : alone};
        found = out->mismatch <= 0.25;
    }
    return found;
}

void growth_drop_moves(growth_search *self)
{
    for (;;) {
        move best = {.mismatch = 1}, next;
        for (size_t i = 0; i < self->parts.count; i++)
            if (find_move(self, i, &next) && next.mismatch < best.mismatch)
                best = next;
        if (best.mismatch >= 1)
            return;

        trend window = self->parts.items[best.part].window;
        FOR_EACH (holder, one, self->holders)
            if (gradual_fall(self, one, &window) > 0 && is_under(self, one->stack, best.caller))
                one->gave_memory_away = true;
        ARRAY_KEEP(self->parts, item != &self->parts.items[best.part] &&
                                    !(best.shared && is_under(self, item->stack, best.caller)));
    }
}
