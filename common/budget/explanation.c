#include "common/budget/explanation.h"

#include "common/base/ranking.h"

static const explanation FIGURES[LIMIT_KINDS] = {
    [LIMIT_ALLOCATIONS] = {METRIC_ALLOCATIONS, .label = "allocations"},
    [LIMIT_ALLOCATED] = {METRIC_ALLOCATED, .label = "allocated"},
    [LIMIT_PEAK] = {METRIC_PEAK, .label = "at the peak"},
    [LIMIT_RETAINED] = {METRIC_LIVE, .label = "still live"},
    [LIMIT_COPIES] = {METRIC_COPIES, .label = "copies"},
    [LIMIT_COPIED] = {METRIC_COPIED, .label = "copied"},
    [LIMIT_LEAKED] = {METRIC_LEAKED, .label = "leaked"},
};

origin_kind explanation_origin_kind(limit_kind limit)
{
    return metric_describe(FIGURES[limit].ranked_by)->kind;
}

limit_kind explanation_limit(metric which)
{
    return SCAN(0, LIMIT_KINDS, at, FIGURES[at].ranked_by != which);
}

static explanation rank_by(limit_kind limit, const site_share_list *shares)
{
    explanation out = FIGURES[limit];
    SCOPED ranking order = {.limit = EXPLANATION_SITES};
    for (size_t i = 0; i < shares->count; i++) {
        uint64_t amount = site_share_rise(&shares->items[i], out.ranked_by);
        /* The site's id breaks a tie, and the share's index comes back from the low half. */
        if (amount > 0)
            ranking_offer(&order, (size_t)shares->items[i].where->id << 32 | i, amount);
    }
    ranking_finish(&order);
    for (; out.site_count < order.count; out.site_count++) {
        ranked next = order.items[out.site_count];
        out.sites[out.site_count].where = shares->items[(uint32_t)next.index].where;
        out.sites[out.site_count].caller = shares->items[(uint32_t)next.index].caller;
        out.sites[out.site_count].amount = next.score;
    }
    return out;
}

explanation explanation_rank(limit_kind limit, bool has_peak, const site_share_list *shares)
{
    explanation out = rank_by(limit == LIMIT_PEAK && !has_peak ? LIMIT_ALLOCATED : limit, shares);
    return out.site_count > 0 || limit_is_of_copies(limit) ? out : rank_by(LIMIT_ALLOCATED, shares);
}

void explanation_write_started(FILE *out, const call_cost *spent, int indent)
{
    if (spent->started_allocations > 0)
        fprintf(out, "%*sthreads that it started made %s of its %s allocations, and %s of %s\n",
                indent, "", format_count(spent->started_allocations).text,
                format_count(spent->allocations).text, format_bytes(spent->started_bytes).text,
                format_bytes(spent->allocated_bytes).text);
}

void explanation_write(FILE *out, const explanation *self, int indent, bool in_full)
{
    for (size_t i = 0; i < self->site_count; i++) {
        const site *where = self->sites[i].where;
        bool is_bytes = metric_describe(self->ranked_by)->is_bytes;
        text_print(out, "%*s%10s %s%s%s  %s", indent, "",
                   (is_bytes ? format_bytes : format_count)(self->sites[i].amount).text,
                   self->is_rise ? "more " : "", self->label,
                   self->is_of_many_calls ? ", all calls" : "", where->function);
        if (*where->file != '\0')
            text_print(out, "  %s:%" PRIu32, in_full ? where->file : text_base_name(where->file),
                       where->line);
        if (*(self->sites[i].caller ?: "") != '\0')
            text_print(out, " < %s", self->sites[i].caller);
        if (in_full && *where->via != '\0')
            text_print(out, "  via %s", where->via);
        fputc('\n', out);
    }
    explanation_write_started(out, &self->total, indent);
}
