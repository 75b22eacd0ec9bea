#include "render/budgets.h"

#include "base/text.h"

/* Ends `part`, which holds text that is safe for a terminal, and writes it as XML. */
static void write_escaped(FILE *out, text_builder *part)
{
    char *text = text_finish(part);
    text_write_xml(out, text);
    free(text);
}

static void write_failure(FILE *out, const verdict *shown)
{
    text_builder part;
    fprintf(out, "      <failure type=\"%s\" message=\"", verdict_status_name(shown->status));
    render_verdict_outcome(text_begin(&part), shown);
    write_escaped(out, &part);
    fputs("\">", out);

    FILE *body = text_begin(&part);
    text_write_safe(body, shown->budget->source);
    fputs(": ", body);
    render_verdict_limit(body, shown);
    fputc('\n', body);
    render_verdict_outcome(body, shown);
    fputc('\n', body);
    render_verdict_sites(body, shown, 0);
    write_escaped(out, &part);
    fputs("</failure>\n", out);
}

static void write_case(FILE *out, const verdict *shown)
{
    text_builder part;
    fputs("    <testcase classname=\"heapprof.budgets\" time=\"0\" name=\"", out);
    render_verdict_limit(text_begin(&part), shown);
    write_escaped(out, &part);
    fputs("\">\n", out);
    if (shown->status == VERDICT_HELD) {
        fputs("      <system-out>", out);
        render_verdict_outcome(text_begin(&part), shown);
        write_escaped(out, &part);
        fputs("</system-out>\n", out);
    } else {
        write_failure(out, shown);
    }
    fputs("    </testcase>\n", out);
}

void render_junit(FILE *out, const verdict_list *verdicts)
{
    size_t failures = verdicts->count - verdicts_count(verdicts, VERDICT_HELD);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<testsuites tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n"
            "  <testsuite name=\"heapprof\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"0\" time=\"0\">\n",
            verdicts->count, failures, verdicts->count, failures);
    for (size_t i = 0; i < verdicts->count; i++)
        write_case(out, &verdicts->items[i]);
    fputs("  </testsuite>\n</testsuites>\n", out);
}
