#include "common/base/ranking.h"

DEFINE_ORDER(compare_ranked, ranked, DESCENDING(item->score), item->index)

void ranking_offer(ranking *self, size_t index, uint64_t score)
{
    self->offered++;
    if (score < self->floor)
        return;
    *ARRAY_PUSH(*self) = (ranked){score, index};
    if (self->limit > 0 && self->count / 4 > self->limit)
        ranking_finish(self);
}

void ranking_finish(ranking *self)
{
    ARRAY_SORT(*self, compare_ranked);
    if (self->limit > 0 && self->count >= self->limit) {
        self->count = self->limit;
        self->floor = self->items[self->count - 1].score;
    }
}

void ranking_mark(ranking *self, bool *flags)
{
    ranking_finish(self);
    for (size_t i = 0; i < self->count; i++)
        flags[self->items[i].index] = true;
    ARRAY_FREE(*self);
}
