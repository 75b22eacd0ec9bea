#include "analyzer/compare/budgets.h"

#include "analyzer/compare/blame.h"
#include "analyzer/compare/evidence.h"

enum { MOST_HINTS = 20 }; /* each looks at every span for a near name */

static bool is_inside_match(const span_index *spans, uint32_t span)
{
    const span_id_list *matches = &spans->matches;
    while ((span = spans->catalog->spans.items[span].parent) != 0) {
        size_t place = SEARCH(0, matches->count, at, matches->items[at] < span);
        if (place < matches->count && matches->items[place] == span)
            return true;
    }
    return false;
}

static bool measure_spans(const profile *whole, span_index *spans, const char *pattern,
                          measurement *out, error *reason)
{
    uint64_t unmeasured = 0, unfinished = 0;
    const span_id_list *matches = span_index_find(spans, pattern);
    FOR_EACH (const uint32_t, id, *matches) {
        const span_figures *span = &whole->figures.spans.items[*id];
        if (span->leaked_bytes > 0 && !is_inside_match(spans, *id))
            out->leaked_bytes += span->leaked_bytes;
        out->paths++;
        out->calls += span->calls;
        unmeasured += span->unmeasured_calls;
        unfinished += span->unfinished_calls;
        call_cost_combine(&out->worst, &span->worst, number_max);
        call_cost_combine(&out->total, &span->total, number_plus);
    }
    if (unmeasured > 0)
        return error_set(reason, "recording was stopped during %s of its calls",
                         format_count(unmeasured).text);
    if (unfinished > 0)
        return error_set(reason, "%s of its calls never ended", format_count(unfinished).text);
    if (out->calls > 0)
        return true;
    out->never_ran = true;
    error unknown;
    if (matches->count > 0 || spans->misses > MOST_HINTS)
        return error_set(reason, "the span never ran");
    span_pattern_refuse(&whole->catalog, pattern, &unknown);
    return error_set(reason, "the span never ran: %s", unknown.text);
}

static bool measure_run(const profile *whole, measurement *out, error *reason)
{
    const cost *heap = &whole->figures.totals[ORIGIN_HEAP];
    const cost *copies = &whole->figures.totals[ORIGIN_COPY];
    out->worst = out->total = (call_cost){.allocations = heap->calls,
                                          .allocated_bytes = heap->bytes,
                                          .peak_bytes = heap->peak_bytes,
                                          .retained_bytes = heap->live_bytes,
                                          .copies = copies->calls,
                                          .copied_bytes = copies->bytes};
    out->leaked_bytes = heap->leaked_bytes;
    return whole->run.recorded_ns > 0 ||
           error_set(reason, "nothing was recorded: recording was stopped for the whole run");
}

bool budgets_measure(const profile *whole, span_index *spans, bool replayed, const char *span,
                     measurement *out, error *reason)
{
    *out = (measurement){0};
    bool measured = span != NULL ? measure_spans(whole, spans, span, out, reason)
                                 : measure_run(whole, out, reason);
    bool exact = evidence_is_exact(whole, replayed, reason);
    out->never_ran &= exact;
    return exact && measured;
}

static char *find_tags(const verdict *broken, const profile *whole, const span_id_list *spans)
{
    FOR_EACH (const uint32_t, id, *spans) {
        const span_figures *span = &whole->figures.spans.items[*id];
        for (uint32_t i = 0; i < span->worst_call_count; i++)
            if (limit_actual(broken->kind, &span->worst_calls[i].cost) == broken->actual)
                return text_format("%s", span->worst_calls[i].tags ?: "");
    }
    return NULL;
}

void budgets_check(const budget_list *budgets, const profile *whole, bool replayed,
                   site_index *index, const site_list *sites, verdict_list *out)
{
    SCOPED_BY(blame_index_free)
    blame_index blame = blame_index_make((compared_run){whole, replayed, index, sites, NULL});
    /* By whether it is on a span, and by kind: why no such limit can be judged, or "". */
    error gaps[2][LIMIT_KINDS] = {0};
    for (int of_span = 0; of_span < 2; of_span++)
        for (limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
            evidence_supports(whole, of_span, kind, &gaps[of_span][kind]);
    FOR_EACH (const budget, checked, *budgets) {
        bool is_on_each = checked->span == NULL && (whole->is_split || whole->program != NULL);
        if (checked->program != NULL
                ? whole->program == NULL || strcmp(checked->program, whole->program) != 0
                : is_on_each != (whole->program != NULL) || whole->is_absent)
            continue;
        measurement found;
        error reason;
        bool measured =
            budgets_measure(whole, &blame.finder, replayed, checked->span, &found, &reason);
        for (limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
            if (!checked->limits.given[kind])
                continue;
            verdict *next = ARRAY_PUSH(*out);
            *next = (verdict){.budget = checked,
                              .program = whole->program,
                              .kind = kind,
                              .most = checked->limits.most[kind],
                              .calls = found.calls};
            const error *gap = measured ? &gaps[checked->span != NULL][kind] : &reason;
            if (!measured || gap->text[0] != '\0') {
                next->status = VERDICT_UNMEASURED;
                next->reason = memory_copy_text(gap->text);
                continue;
            }
            next->actual = measurement_figure(&found, &found.worst, kind);
            next->stopped_ns = checked->span == NULL ? whole->run.stopped_ns : 0;
            if (next->actual > next->most) {
                next->status = VERDICT_BROKEN;
                next->tags =
                    checked->span != NULL ? find_tags(next, whole, &blame.finder.matches) : NULL;
                SCOPED site_share_list shares = blame_shares(&blame, kind, checked->span, false);
                next->why = explanation_rank(kind, checked->span == NULL, &shares);
                next->why.is_of_many_calls = found.calls > 1;
                next->why.total = found.total;
            }
        }
    }
}

size_t verdicts_count(const verdict_list *self, verdict_status status)
{
    return ARRAY_SUM(*self, item->status == status);
}

void verdicts_free(verdict_list *self)
{
    FOR_EACH (verdict, one, *self) {
        free(one->reason);
        free(one->tags);
    }
    ARRAY_FREE(*self);
}

const char *verdict_status_name(verdict_status status)
{
    return status == VERDICT_HELD ? "held" : status == VERDICT_BROKEN ? "broken" : "unmeasured";
}
