/* The text report as GitHub's Markdown, under a line with the verdict. Its tables become real ones,
 * and the lines between them code blocks, so the user's text is only ever code. */

#include "analyzer/text/text.h"

static void write_verdict(FILE *out, const report *whole)
{
    size_t count = whole->verdicts.count + whole->increases.count;
    size_t failed = report_failed_limits(whole);
    if (failed > 0)
        fprintf(out, "### heapprof: %zu of %zu limit%s failed\n", failed, count,
                spell_plural(count));
    else if (count > 0)
        fprintf(out, "### heapprof: %zu limit%s held\n", count, spell_plural(count));
    else
        fputs("### heapprof\n", out);
}

/* Writes the lines before the next table, if any is not blank. Returns where that table starts. */
static char *write_code_block(FILE *out, char *text)
{
    char *next_table = strchrnul(text, GRID_MARKDOWN_ROW), *end = next_table;
    text += strspn(text, "\n");
    while (end > text && end[-1] == '\n')
        end--;
    if (end > text) {
        *end = '\0';
        fputc('\n', out);
        grid_write_backticks(out, text, 3);
        fprintf(out, "text\n%s\n", text);
        grid_write_backticks(out, text, 3);
        fputc('\n', out);
    }
    return next_table;
}

bool render_markdown(FILE *out, const report *whole, error *failure)
{
    text_builder lines;
    sheet settings = sheet_of_text(text_begin(&lines), whole);
    settings.markdown = true;
    settings.width = SCREEN_COLUMNS;
    bool done = text_write_report(settings, failure);
    SCOPED char *text = text_finish(&lines);
    write_verdict(out, whole);
    for (char *next = text; *(next = write_code_block(out, next)) != '\0';) {
        fputc('\n', out);
        for (size_t length; *next == GRID_MARKDOWN_ROW; next += length + 1) {
            length = strcspn(next, "\n");
            fwrite(next + 1, 1, length, out);
        }
    }
    return done;
}
