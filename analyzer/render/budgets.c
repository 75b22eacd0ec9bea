#include "analyzer/render/budgets.h"

#include "analyzer/compare/evidence.h"

enum { STATUS_WIDTH = 12 };

/* Writes a limit's value so that it reads back exactly, in the largest unit that divides it. */
static void write_value(FILE *out, limit_kind kind, uint64_t value)
{
    static const struct {
        uint64_t bytes;
        const char *name;
    } units[] = {{1 << 30, " GiB"}, {1000000000, " GB"}, {1 << 20, " MiB"}, {1000000, " MB"},
                 {1 << 10, " KiB"}, {1000, " kB"},       {1, " B"}};
    if (!limit_is_bytes(kind) || value == 0) {
        fprintf(out, "%" PRIu64, value);
        return;
    }
    size_t unit = SCAN(0, COUNT_OF(units) - 1, at, value % units[at].bytes != 0);
    fprintf(out, "%" PRIu64 "%s", value / units[unit].bytes, units[unit].name);
}

void render_limit_lead(FILE *out, const char *program, const char *span)
{
    if (program != NULL)
        text_print(out, "[%s] ", program);
    budget_write_lead(out, span);
}

void render_verdict_limit(FILE *out, const verdict *shown)
{
    render_limit_lead(out, shown->program, shown->budget->span);
    fprintf(out, "%s <= ", limit_name(shown->kind));
    write_value(out, shown->kind, shown->most);
}

void render_verdict_outcome(FILE *out, const verdict *shown)
{
    if (shown->status == VERDICT_UNMEASURED) {
        text_write_safe(out, shown->reason);
        return;
    }
    fprintf(out, "was %s",
            (limit_is_bytes(shown->kind) ? format_bytes : format_count)(shown->actual).text);
    /* Rounded, a figure that is just over its limit would look equal to it. */
    if (shown->status == VERDICT_BROKEN && limit_is_bytes(shown->kind) && shown->actual >= 1024)
        fprintf(out, " (%s B)", format_count(shown->actual).text);
    if (shown->calls > 1 && shown->kind == LIMIT_LEAKED)
        fprintf(out, " in all %s calls", format_count(shown->calls).text);
    else if (shown->calls > 1)
        fprintf(out, " in the worst of %s calls", format_count(shown->calls).text);
    if (shown->stopped_ns > 0)
        fprintf(out, ", without the %s for which recording was stopped",
                format_duration(shown->stopped_ns).text);
    if (shown->tags != NULL && *shown->tags != '\0')
        text_print(out, ", with %s", shown->tags);
}

static void write_failure(FILE *out, const verdict *shown)
{
    fprintf(out, "  %-*s", STATUS_WIDTH, shown->status == VERDICT_BROKEN ? "BROKEN" : "UNMEASURED");
    render_verdict_limit(out, shown);
    text_write_line(out, "   (%s)", shown->budget->source);
    fprintf(out, "  %*s", STATUS_WIDTH, "");
    render_verdict_outcome(out, shown);
    fputc('\n', out);
    explanation_write(out, &shown->why, 2 + STATUS_WIDTH, false);
}

void render_verdicts(FILE *out, const verdict_list *verdicts, size_t most_held)
{
    if (verdicts->count == 0)
        return;
    const char *separator = "BUDGETS       ";
    static const verdict_status order[] = {VERDICT_BROKEN, VERDICT_UNMEASURED, VERDICT_HELD};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        size_t count = verdicts_count(verdicts, order[i]);
        if (count > 0) {
            fprintf(out, "%s%zu %s", separator, count, verdict_status_name(order[i]));
            separator = ", ";
        }
    }
    fputc('\n', out);

    FOR_EACH (const verdict, one, *verdicts)
        if (one->status != VERDICT_HELD)
            write_failure(out, one);
    size_t held = 0;
    FOR_EACH (const verdict, shown, *verdicts) {
        if (shown->status != VERDICT_HELD || (++held > most_held && most_held > 0))
            continue;
        fprintf(out, "  %-*s", STATUS_WIDTH, "held");
        render_verdict_limit(out, shown);
        fputs("   ", out);
        render_verdict_outcome(out, shown);
        fputc('\n', out);
    }
    if (most_held > 0 && held > most_held)
        fprintf(out, "  %-*s%zu more\n", STATUS_WIDTH, "held", held - most_held);
}

/* Adds the headroom, and rounds up to a figure that a person might have chosen. Zero stays zero:
 * that a span allocates nothing is the budget most worth keeping. */
static uint64_t with_headroom(limit_kind kind, uint64_t actual, unsigned percent)
{
    if (actual > UINT64_MAX / (200 + percent))
        return UINT64_MAX;
    uint64_t wanted = (actual * (100 + percent) + 99) / 100, step = 1;
    /* Rounding can add a tenth, which would swamp a smaller headroom. */
    if (percent < USUAL_HEADROOM_PERCENT)
        return wanted;
    while (limit_is_bytes(kind) && wanted / step >= 10ULL * 1024)
        step *= 1024;
    while (!limit_is_bytes(kind) && wanted / step >= 100)
        step *= 10;
    return (wanted + step - 1) / step * step;
}

static void write_limits(FILE *out, const measurement *found, const profile *whole,
                         unsigned percent)
{
    for (limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
        if (!evidence_supports(whole, false, kind, &(error){""}))
            continue;
        fprintf(out, "%s%s <= ", kind > 0 ? ", " : "", limit_name(kind));
        write_value(out, kind,
                    with_headroom(kind, measurement_figure(found, &found->worst, kind), percent));
    }
    fputc('\n', out);
}

static void write_span_budget(FILE *out, const profile *whole, span_index *spans, bool replayed,
                              uint32_t span, unsigned percent)
{
    SCOPED char *relative = catalog_span_path(&whole->catalog, span);
    SCOPED char *path = text_format("/%s", relative);

    /* The leading "/" is written only where the path is also the end of another. */
    const char *pattern = path + (path[1] != '/');
    measurement found;
    error reason;
    bool measured = budgets_measure(whole, spans, replayed, pattern, &found, &reason);
    if (found.paths != 1) {
        pattern = path;
        measured = budgets_measure(whole, spans, replayed, pattern, &found, &reason);
    }
    measured = measured && evidence_supports(whole, true, LIMIT_PEAK, &reason);
    fputs(measured ? "" : "# ", out);
    budget_write_lead(out, pattern);
    if (measured)
        write_limits(out, &found, whole, percent);
    else
        text_write_line(out, "%s", reason.text);
}

bool render_budget_file(FILE *out, const profile *whole, bool replayed, unsigned percent,
                        error *failure)
{
    measurement found;
    error reason;
    SCOPED_BY(span_index_free) span_index spans = span_index_make(&whole->catalog);
    if (!budgets_measure(whole, &spans, replayed, NULL, &found, &reason) ||
        !evidence_supports(whole, false, LIMIT_PEAK, &reason))
        return error_set(failure, "no budget could hold for this run: %s", reason.text);
    if (whole->program != NULL) {
        fputs("\nprogram ", out);
        budget_write_lead(out, whole->program);
    }
    fprintf(out, "# One run's figures, plus %u%%. Keep the limits that matter.\n%s", percent,
            whole->program != NULL ? "" : "\n# The whole run\n");
    write_limits(out, &found, whole, percent);

    const char *heading = "\n# Each call of a span\n";
    FOR_EACH_ID (const span_figures, figures_of_span, span, whole->figures.spans) {
        if (figures_of_span->calls == 0 && figures_of_span->unmeasured_calls == 0)
            continue;
        fputs(heading, out);
        heading = "";
        write_span_budget(out, whole, &spans, replayed, span, percent);
    }
    return true;
}
