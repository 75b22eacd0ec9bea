#include "render/table.h"

#include <stdarg.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

enum { GAP = 2, DOTS = 3, NARROWEST = 10 };

/* wcwidth would depend on the locale. These are the East Asian wide ranges, and emoji. */
static size_t letter_width(uint32_t code)
{
    bool wide = (code >= 0x1100 && code <= 0x115f) || (code >= 0x2e80 && code <= 0xa4cf) ||
                (code >= 0xac00 && code <= 0xd7a3) || (code >= 0xf900 && code <= 0xfaff) ||
                (code >= 0xff00 && code <= 0xff60) || (code >= 0x1f300 && code <= 0x3fffd);
    return wide ? 2 : 1;
}

/* Steps over one character of safe text, and returns its width. */
static size_t advance(const char **safe)
{
    uint32_t code = 0;
    *safe += number_max(text_decode(*safe, &code), 1);
    return letter_width(code);
}

static size_t safe_width(const char *safe)
{
    size_t width = 0;
    while (*safe != '\0')
        width += advance(&safe);
    return width;
}

size_t page_width(const char *text)
{
    char *safe = text_copy_safe(text);
    size_t width = safe_width(safe);
    free(safe);
    return width;
}

/* The end of the longest start of safe text that fits. */
static const char *fitting_end(const char *safe, size_t width, size_t *used)
{
    *used = 0;
    for (const char *next = safe; *next != '\0'; safe = next) {
        size_t more = advance(&next);
        if (*used + more > width)
            break;
        *used += more;
    }
    return safe;
}

static size_t write_fitted(FILE *out, const char *safe, size_t width, bool keep_end)
{
    size_t used = safe_width(safe);
    if (used <= width) {
        fputs(safe, out);
        return used;
    }
    if (width <= DOTS)
        return 0;
    if (keep_end) {
        while (used > width - DOTS)
            used -= advance(&safe);
        fprintf(out, "...%s", safe);
    } else {
        fprintf(out, "%.*s...", (int)(fitting_end(safe, width - DOTS, &used) - safe), safe);
    }
    return used + DOTS;
}

size_t page_write_fitted(FILE *out, const char *text, size_t width, bool keep_end)
{
    char *safe = text_copy_safe(text);
    size_t used = write_fitted(out, safe, width, keep_end);
    free(safe);
    return used;
}

void page_write_wrapped(FILE *out, const char *lead, const char *text)
{
    char *safe = text_copy_safe(text);
    size_t indent = strlen(lead), used;
    const char *start = safe;
    do {
        const char *end = fitting_end(start, PAGE_COLUMNS - indent, &used);
        const char *space = *end != '\0' ? memrchr(start, ' ', (size_t)(end - start) + 1) : NULL;
        end = space != NULL && space > start ? space : end;
        fprintf(out, "%-*s%.*s\n", (int)indent, start == safe ? lead : "", (int)(end - start),
                start);
        start = end + strspn(end, " ");
    } while (*start != '\0');
    free(safe);
}

table table_start(const char *headings)
{
    table self = {0};
    for (const char *start = headings; start != NULL && self.column_count < TABLE_MAX_COLUMNS;) {
        self.left[self.column_count++] = *start == '<';
        start += *start == '<';
        size_t length = strcspn(start, "|");
        table_addf(&self, "%.*s", (int)length, start);
        start = start[length] == '|' ? start + length + 1 : NULL;
    }
    return self;
}

void table_add_parts(table *self, const char *head, const char *body, const char *tail)
{
    *ARRAY_PUSH(self->cells) =
        (table_cell){text_copy_safe(head), text_copy_safe(body), text_copy_safe(tail)};
}

void table_add(table *self, const char *text)
{
    table_add_parts(self, "", text, "");
}

void table_addf(table *self, const char *format, ...)
{
    text_builder cell;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(text_begin(&cell), format, arguments);
    va_end(arguments);
    char *text = text_finish(&cell);
    table_add(self, text);
    free(text);
}

void table_end_row(table *self)
{
    while (self->cells.count % self->column_count != 0)
        table_add(self, "");
}

static size_t cell_width(const table_cell *cell)
{
    return safe_width(cell->head) + safe_width(cell->body) + safe_width(cell->tail);
}

/* Gives each column its width, or 0 to leave it out. */
static void measure(const table *self, size_t widths[TABLE_MAX_COLUMNS])
{
    size_t count = self->column_count, total = 0;
    for (size_t i = count; i < self->cells.count; i++)
        widths[i % count] = number_max(widths[i % count], cell_width(&self->cells.items[i]));
    for (size_t column = 0; column < count; column++) {
        if (widths[column] > 0 || column == 0)
            widths[column] = number_max(widths[column], cell_width(&self->cells.items[column]));
        widths[column] = number_min(widths[column], PAGE_COLUMNS);
        total += widths[column] > 0 ? widths[column] + GAP : 0;
    }
    /* Text gives way, the widest first. A last column of text matters half as much as one before
     * it. When that is not enough, the last columns go. */
    while (total > PAGE_COLUMNS + GAP) {
        size_t widest = 0, highest = 0, last = 0;
        for (size_t column = 0; column < count; column++) {
            bool minor = column > 1 && column + 1 == count && self->left[column - 1];
            size_t weight = widths[column] * (minor ? 2 : 1);
            if (self->left[column] && widths[column] > NARROWEST && weight >= highest) {
                widest = column;
                highest = weight;
            }
            last = widths[column] > 0 ? column : last;
        }
        total -= highest > 0 ? 1 : widths[last] + GAP;
        if (highest > 0)
            widths[widest]--;
        else
            widths[last] = 0;
    }
}

static size_t write_cell(FILE *out, const table_cell *cell, size_t width)
{
    size_t head = safe_width(cell->head), body = safe_width(cell->body);
    size_t head_room = number_max(number_less(width, body), number_min(head, width / 2));
    size_t used = write_fitted(out, cell->head, head_room, true);
    used += write_fitted(out, cell->body, width - used, head > 0);
    if (width - used >= number_min(safe_width(cell->tail), NARROWEST))
        used += write_fitted(out, cell->tail, width - used, false);
    return used;
}

static void write_row(const table *self, FILE *out, const table_cell *row, const size_t *widths)
{
    size_t owed = 0; /* spaces, written only if something follows them */
    for (size_t column = 0; column < self->column_count; column++) {
        if (widths[column] == 0)
            continue;
        size_t width = number_min(cell_width(&row[column]), widths[column]);
        owed += self->left[column] ? 0 : widths[column] - width;
        if (width > 0) {
            fprintf(out, "%*s", (int)owed, "");
            owed = width - write_cell(out, &row[column], width);
        }
        owed += GAP + (self->left[column] ? widths[column] - width : 0);
    }
}

void table_finish(table *self, FILE *out, bool bold_headings)
{
    table_end_row(self);
    size_t widths[TABLE_MAX_COLUMNS] = {0};
    measure(self, widths);
    bool has_rows = self->cells.count > self->column_count;
    size_t heading_width = 0;
    for (size_t column = 0; column < self->column_count; column++)
        heading_width += cell_width(&self->cells.items[column]);
    for (size_t i = heading_width > 0 ? 0 : self->column_count; has_rows && i < self->cells.count;
         i += self->column_count) {
        fputs(i == 0 && bold_headings ? "\033[1m" : "", out);
        write_row(self, out, &self->cells.items[i], widths);
        fputs(i == 0 && bold_headings ? "\033[0m\n" : "\n", out);
    }
    for (size_t i = 0; i < self->cells.count; i++) {
        free(self->cells.items[i].head);
        free(self->cells.items[i].body);
        free(self->cells.items[i].tail);
    }
    ARRAY_FREE(self->cells);
}
