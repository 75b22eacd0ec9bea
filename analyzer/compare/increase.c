#include "analyzer/compare/increase.h"

#include "analyzer/compare/blame.h"
#include "analyzer/compare/evidence.h"

static bool read_amount(const char *text, increase_limit *limit, error *failure)
{
    text += text[0] == '+';
    limit->relative = text_ends_with(text, "%");
    if (!limit->relative)
        return limit_read_amount(limit->kind, text, &limit->amount, failure);
    char *end;
    limit->percent = strtod(text, &end);
    return (end > text && end == text + strspn(text, "0123456789.") &&
            strcmp(end + strspn(end, " "), "%") == 0) ||
           error_set(failure, "\"%s\" is not a percentage", text);
}

typedef struct {
    increase_list *list;
    char *span;
} reader;

static bool add_limit(void *context, const char *text, error *failure)
{
    const reader *self = context;
    increase_limit *limit = ARRAY_PUSH(*self->list);
    limit->text = string_pool_add(&self->list->texts, text);
    limit->span = string_pool_add(&self->list->texts, self->span);

    /* The diff calls retained bytes "live", so a limit may use that word too. */
    size_t word_length = strcspn(text, " <");
    bool is_live = word_length == strlen("live") && strncasecmp(text, "live", word_length) == 0;
    SCOPED char *plain = is_live
                             ? text_format("%s%s", limit_name(LIMIT_RETAINED), text + word_length)
                             : memory_copy_text(text);
    const char *value;
    return limit_read(plain, &limit->kind, &value, failure) && read_amount(value, limit, failure);
}

bool increase_parse(const char *text, increase_list *out, error *failure)
{
    SCOPED char *span = NULL;
    return budget_read_span(&text, &span, failure) &&
           limits_visit(text, add_limit, &(reader){out, span}, failure);
}

static bool measure(compared_run run, const char *span, measurement *out, error *reason)
{
    SCOPED_BY(span_index_free) span_index spans = span_index_make(&run.whole->catalog);
    return budgets_measure(run.whole, &spans, run.replayed, span, out, reason);
}

/* The caller for which a line rose most, or NULL. A caller's earlier cost is that of all the
 * function's lines, so it may hide a rise. A line's only caller needs no comparing. */
static const char *find_caller(const site_share_list *callers, const site *line, metric which)
{
    const char *found = NULL;
    uint64_t most = 0, ways = 0;
    FOR_EACH (const site_share, one, *callers) {
        if (one->where != line)
            continue;
        uint64_t rise = site_share_rise(one, which);
        if (ways++ == 0 || rise > most)
            found = one->caller;
        most = number_max(most, rise);
    }
    return ways == 1 || most > 0 ? found : NULL;
}

/* Ranks the lines that rose, each with the caller for which it rose most. A limit that held is
 * explained by caller alone, since a wrapper's one line may have both a fall and a rise. */
static void explain(increase_limit *limit, compared_run before, compared_run after)
{
    SCOPED_BY(blame_index_free) blame_index was = blame_index_make(before);
    SCOPED_BY(blame_index_free) blame_index is = blame_index_make(after);
    SCOPED site_share_list old = blame_shares(&was, limit->kind, limit->span, false);
    SCOPED site_share_list later = blame_shares(&is, limit->kind, limit->span, false);
    SCOPED site_share_list old_callers = blame_shares(&was, limit->kind, limit->span, true);
    SCOPED site_share_list callers = blame_shares(&is, limit->kind, limit->span, true);
    site_pairs_match(&old, &later);
    site_pairs_match_callers(&old_callers, &callers);
    explanation *why = &limit->why;
    *why = explanation_rank(limit->kind, limit->span == NULL,
                            limit->status == VERDICT_HELD ? &callers : &later);
    for (size_t i = 0; i < why->site_count && limit->status != VERDICT_HELD; i++)
        why->sites[i].caller = find_caller(&callers, why->sites[i].where, why->ranked_by);
    why->is_rise = true;
}

static bool allows(const increase_limit *limit, uint64_t rise)
{
    return limit->relative ? (double)rise * 100 <= limit->percent * (double)limit->before
                           : rise <= limit->amount;
}

/* Appends a copy of a limit, with its verdict. */
static bool check_limit(increase_list *list, const increase_limit *asked, compared_run before,
                        compared_run after, error *failure)
{
    increase_limit *limit = ARRAY_PUSH(*list);
    *limit = *asked;
    measurement was, is;
    error base_reason, reason;
    limit->knows_before =
        (measure(before, limit->span, &was, &base_reason) || was.never_ran) &&
        evidence_supports(before.whole, limit->span != NULL, limit->kind, &base_reason);
    limit->knows_after = measure(after, limit->span, &is, &reason) &&
                         evidence_supports(after.whole, limit->span != NULL, limit->kind, &reason);
    limit->program = after.whole->program;
    limit->never_ran = was.never_ran && is.never_ran;
    if (limit->never_ran && is.paths == 0)
        return span_pattern_refuse(&after.whole->catalog, limit->span, failure);
    limit->before = measurement_figure(&was, &was.total, limit->kind);
    limit->after = measurement_figure(&is, &is.total, limit->kind);
    if (!limit->knows_after)
        limit->unmeasured = string_pool_add(&list->texts, reason.text);
    else if (!limit->knows_before)
        limit->unmeasured = string_pool_take(
            &list->texts, text_format("in the base profile, %s", base_reason.text));

    bool held = allows(limit, number_less(limit->after, limit->before));
    limit->status = limit->unmeasured != NULL ? VERDICT_UNMEASURED
                    : held                    ? VERDICT_HELD
                                              : VERDICT_BROKEN;
    if (limit->status == VERDICT_BROKEN) {
        explain(limit, before, after);
        limit->why.total = is.total;
    } else if (limit->status == VERDICT_HELD && limit->kind == LIMIT_LEAKED &&
               limit->after != limit->before) {
        explain(limit, before, after); /* a leak that was fixed may hide a new one */
        if (limit->why.ranked_by != METRIC_LEAKED || allows(limit, limit->why.sites[0].amount))
            limit->why.site_count = 0;
    }
    return true;
}

bool increase_check(increase_list *list, compared_run before, compared_run after, error *failure)
{
    SCOPED increase_list asked = *list;
    SCOPED bool *is_taken = memory_allocate(asked.count, sizeof *is_taken);
    *list = (increase_list){.texts = asked.texts};
    const char *name;
    for (size_t next = 0; (name = programs_name(after.programs, next)) != NULL; next++) {
        profile *base = programs_view(before.programs, name);
        bool is_new = base->is_absent;
        base->is_absent = false; /* its figures rise from zero */
        compared_run was = before, is = after;
        was.whole = base;
        is.whole = programs_view(after.programs, name);
        size_t first = list->count;
        for (size_t i = 0; i < asked.count; i++) {
            if (is_new && asked.items[i].relative)
                continue;
            if (!check_limit(list, &asked.items[i], was, is, failure) ||
                list->items[list->count - 1].never_ran)
                list->count--;
            else
                is_taken[i] = true;
        }
        /* The worst invocation would hide the growth of a smaller one. */
        for (size_t i = first, end = list->count; i < end; i++) {
            increase_limit own = list->items[i];
            if (own.kind == LIMIT_PEAK && own.span == NULL && own.status == VERDICT_HELD &&
                programs_view_risen(before.programs, after.programs, own.percent, own.amount))
                check_limit(list, &own, was, is, failure);
        }
    }
    /* A limit that no program has taken is checked on the whole. */
    for (size_t i = 0; i < asked.count; i++)
        if (!is_taken[i] && !check_limit(list, &asked.items[i], before, after, failure))
            return false;
    return true;
}

void increase_free(increase_list *list)
{
    string_pool_free(&list->texts);
    ARRAY_FREE(*list);
}
