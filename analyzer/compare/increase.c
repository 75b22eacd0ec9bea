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
    limit->text = memory_copy_text(text);
    limit->span = self->span != NULL ? memory_copy_text(self->span) : NULL;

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
    reader self = {out, NULL};
    bool valid = budget_read_span(&text, &self.span, failure) &&
                 limits_visit(text, add_limit, &self, failure);
    free(self.span);
    return valid;
}

static bool measure(compared_run run, const char *span, measurement *out, error *reason)
{
    SCOPED_BY(span_index_free) span_index spans = span_index_make(&run.whole->catalog);
    return budgets_measure(run.whole, &spans, run.replayed, span, out, reason);
}

/* The caller frees the result. */
static site_share_list find_shares(compared_run run, const increase_limit *limit)
{
    SCOPED_BY(span_index_free) span_index spans = span_index_make(&run.whole->catalog);
    blame_index *blame = blame_index_create(run.whole, run.index, run.sites);
    site_share_list shares = blame_shares(
        blame, limit->kind, limit->span != NULL ? span_index_find(&spans, limit->span) : NULL);
    blame_index_destroy(blame);
    return shares;
}

static void explain(increase_limit *limit, compared_run before, compared_run after)
{
    SCOPED site_share_list was = find_shares(before, limit), is = find_shares(after, limit);
    site_pairs_match(&was, &is);
    limit->why = explanation_rank(limit->kind, limit->span == NULL, &is);
    limit->why.is_rise = true;
}

static bool check_limit(increase_limit *limit, compared_run before, compared_run after,
                        error *failure)
{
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
    limit->unmeasured = !limit->knows_after ? memory_copy_text(reason.text)
                        : !limit->knows_before
                            ? text_format("in the base profile, %s", base_reason.text)
                            : NULL;

    uint64_t rise = number_less(limit->after, limit->before);
    bool held = limit->relative ? (double)rise * 100 <= limit->percent * (double)limit->before
                                : rise <= limit->amount;
    limit->status = limit->unmeasured != NULL ? VERDICT_UNMEASURED
                    : held                    ? VERDICT_HELD
                                              : VERDICT_BROKEN;
    if (limit->status == VERDICT_BROKEN) {
        explain(limit, before, after);
        limit->why.total = is.total;
    }
    return true;
}

static void free_limit(increase_limit *limit)
{
    free(limit->text);
    free(limit->span);
    free(limit->unmeasured);
}

static increase_limit *add_copy(increase_list *list, increase_limit limit)
{
    limit.text = memory_copy_text(limit.text);
    limit.span = limit.span != NULL ? memory_copy_text(limit.span) : NULL;
    *ARRAY_PUSH(*list) = limit;
    return &list->items[list->count - 1];
}

bool increase_check(increase_list *list, compared_run before, compared_run after, error *failure)
{
    SCOPED_BY(increase_free) increase_list asked = *list;
    SCOPED bool *is_taken = memory_allocate(asked.count, sizeof *is_taken);
    *list = (increase_list){0};
    const char *name;
    for (size_t next = 0; (name = programs_name(after.programs, next)) != NULL; next++) {
        profile *base = programs_view(before.programs, name);
        bool is_new = base->is_absent;
        base->is_absent = false; /* its figures rise from zero */
        compared_run was = before, is = after;
        was.whole = base;
        is.whole = programs_view(after.programs, name);
        for (size_t i = 0; i < asked.count; i++) {
            increase_limit *own = add_copy(list, asked.items[i]);
            if ((is_new && own->relative) || !check_limit(own, was, is, failure) || own->never_ran)
                free_limit(&list->items[--list->count]);
            else
                is_taken[i] = true;
        }
    }
    /* A limit that no program has taken is checked on the whole. */
    for (size_t i = 0; i < asked.count; i++)
        if (!is_taken[i] && !check_limit(add_copy(list, asked.items[i]), before, after, failure))
            return false;
    return true;
}

void increase_free(increase_list *list)
{
    FOR_EACH (increase_limit, limit, *list)
        free_limit(limit);
    ARRAY_FREE(*list);
}
