/* One test case a limit. An unmeasured one is a failure, so that no CI system lets it pass. */
#include "analyzer/export/export.h"
#include "analyzer/render/budgets.h"

/* The texts of a case, which are safe for a terminal. */
typedef struct {
    text_builder name, outcome, detail;
} case_texts;

static void write_escaped(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    text_write_xml(out, text);
    fputs(after, out);
}

static void finish_case(FILE *out, const char *class_name, verdict_status status, case_texts *texts)
{
    SCOPED char *name = text_finish(&texts->name), *outcome = text_finish(&texts->outcome);
    SCOPED char *detail = text_finish(&texts->detail);
    fprintf(out, "    <testcase classname=\"heapprof.%s\" time=\"0\" ", class_name);
    write_escaped(out, "name=\"", name, "\">\n");
    if (status == VERDICT_HELD) {
        write_escaped(out, "      <system-out>", outcome, "</system-out>\n");
    } else {
        fprintf(out, "      <failure type=\"%s\" ", verdict_status_name(status));
        write_escaped(out, "message=\"", outcome, "\">");
        write_escaped(out, "", name, "\n");
        write_escaped(out, "", outcome, "\n");
        write_escaped(out, "", detail, "</failure>\n");
    }
    fputs("    </testcase>\n", out);
}

static void write_budget(FILE *out, const verdict *shown)
{
    case_texts texts;
    render_verdict_limit(text_begin(&texts.name), shown);
    render_verdict_outcome(text_begin(&texts.outcome), shown);
    FILE *detail = text_begin(&texts.detail);
    explanation_write(detail, &shown->why, 0, false);
    text_write_line(detail, "from %s", shown->budget->source);
    finish_case(out, "budgets", shown->status, &texts);
}

static void write_increase(FILE *out, const increase_limit *limit)
{
    case_texts texts;
    FILE *name = text_begin(&texts.name), *outcome = text_begin(&texts.outcome);
    explanation_write(text_begin(&texts.detail), &limit->why, 0, false);
    render_limit_lead(name, limit->program, limit->span);
    text_write_safe(name, limit->text);
    const char *unit = limit_is_bytes(limit->kind) ? " B" : "";
    if (limit->unmeasured != NULL)
        text_write_safe(outcome, limit->unmeasured);
    else
        fprintf(outcome, "went from %s%s to %s%s", format_count(limit->before).text, unit,
                format_count(limit->after).text, unit);
    finish_case(out, "increases", limit->status, &texts);
}

bool render_junit(FILE *out, const report *whole, error *failure)
{
    size_t tests = whole->verdicts.count + whole->increases.count;
    if (tests == 0)
        return error_set(failure,
                         "JUnit output reports limits: give --budget, --budgets or --max-increase");
    size_t failures = report_failed_limits(whole);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<testsuites tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n"
            "  <testsuite name=\"heapprof\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"0\" time=\"0\">\n",
            tests, failures, tests, failures);
    for (size_t i = 0; i < whole->verdicts.count; i++)
        write_budget(out, &whole->verdicts.items[i]);
    for (size_t i = 0; i < whole->increases.count; i++)
        write_increase(out, &whole->increases.items[i]);
    fputs("  </testsuite>\n</testsuites>\n", out);
    return true;
}
