#include "analyzer/render/grid.h"

#include <string.h>

#include "common/base/number.h"
#include "common/base/text.h"

#define TAIL_MARK " < "

enum {
    GAP = 2,
    DOTS = 3,
    NARROWEST = 14,
    DISTINCTIVE_LENGTH = 9,
    MINOR_WIDTH = 24,
    TAIL_MARK_WIDTH = sizeof TAIL_MARK - 1
};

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

size_t grid_text_width(const char *text)
{
    SCOPED char *safe = text_copy_safe(text);
    return safe_width(safe);
}

/* Returns where safe text must end to fit in `width` columns, never splitting a character. */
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

/* Whether a name is still clear without its scopes. Many classes have a "run" or an "operator()",
 * and a lambda needs the function around it. */
static bool stands_alone(const char *name)
{
    return name[0] != '{' && (strstr(name, "::") != NULL || (strlen(name) >= DISTINCTIVE_LENGTH &&
                                                             !text_starts_with(name, "operator")));
}

/* Drops a name's leading scopes until it fits: "vector::push_back". Returns NULL if none will do.
 */
static const char *without_scopes(const char *safe, size_t width)
{
    int nesting = 0;
    for (const char *next = safe; *next != '\0'; next++) {
        nesting += (*next == '<') - (*next == '>');
        if (nesting == 0 && next[0] == ':' && next[1] == ':' && safe_width(next + 2) <= width)
            return stands_alone(next + 2) ? next + 2 : NULL;
    }
    return NULL;
}

static size_t write_fitted(FILE *out, const char *safe, size_t width, bool keep_end)
{
    const char *shorter = keep_end && safe_width(safe) > width ? without_scopes(safe, width) : NULL;
    safe = shorter != NULL ? shorter : safe;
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

char *grid_fit(const char *text, size_t width, bool keep_end)
{
    SCOPED char *safe = text_copy_safe(text);
    text_builder fitted;
    write_fitted(text_begin(&fitted), safe, width, keep_end);
    return text_finish(&fitted);
}

void grid_write_wrapped(FILE *out, const char *lead, const char *text)
{
    SCOPED char *safe = text_copy_safe(text);
    size_t indent = strlen(lead), used;
    const char *start = safe;
    do {
        const char *end = fitting_end(start, SCREEN_COLUMNS - indent, &used);
        const char *space = *end != '\0' ? memrchr(start, ' ', (size_t)(end - start) + 1) : NULL;
        end = space != NULL && space > start ? space : end;
        fprintf(out, "%-*s%.*s\n", (int)indent, start == safe ? lead : "", (int)(end - start),
                start);
        start = end + strspn(end, " ");
    } while (*start != '\0');
}

void grid_add_row(grid *self)
{
    for (size_t i = 0; i < self->column_count; i++)
        *ARRAY_PUSH(self->cells) = (grid_cell){.head = "", .body = "", .tail = ""};
}

/* Most parts are empty, and those are not allocated. */
static void replace_part(const char **part, const char *text)
{
    if (**part != '\0')
        free((char *)*part);
    *part = text[0] != '\0' ? text_copy_safe(text) : "";
}

void grid_set(grid_cell *cell, const char *head, const char *body, const char *tail)
{
    replace_part(&cell->head, head);
    replace_part(&cell->body, body);
    replace_part(&cell->tail, tail);
}

void grid_free(grid *self)
{
    for (size_t i = 0; i < self->cells.count; i++)
        grid_set(&self->cells.items[i], "", "", "");
    ARRAY_FREE(self->cells);
}

static size_t cell_width(const grid_cell *cell)
{
    return safe_width(cell->head) + safe_width(cell->body) + safe_width(cell->tail) +
           (cell->tail[0] != '\0' ? TAIL_MARK_WIDTH : 0);
}

/* Narrows a column, but not below `least`, by as much as `*excess` still asks for. */
static void narrow(size_t *width, size_t least, size_t *excess)
{
    size_t cut = number_min(number_less(*width, least), *excess);
    *width -= cut;
    *excess -= cut;
}

/* Narrows what matters least: a last column of text that follows another, and the cells' tails. */
static void narrow_details(const grid *self, size_t *widths, size_t *excess)
{
    size_t count = self->column_count;
    bool has_minor = count > 2 && self->left[count - 1] && self->left[count - 2];
    if (has_minor)
        narrow(&widths[count - 1], MINOR_WIDTH, excess);
    for (size_t column = 0; column < count; column++) {
        size_t least = 0;
        for (size_t i = column; i < self->cells.count; i += count)
            least = number_max(least, safe_width(self->cells.items[i].head) +
                                          safe_width(self->cells.items[i].body));
        narrow(&widths[column], least, excess);
    }
    if (has_minor)
        narrow(&widths[count - 1], NARROWEST, excess);
}

/* Gives each column its width, or 0 to leave it out. */
static void measure(const grid *self, size_t widths[GRID_MAX_COLUMNS])
{
    size_t count = self->column_count, total = 0;
    for (size_t i = count; i < self->cells.count; i++)
        widths[i % count] = number_max(widths[i % count], cell_width(&self->cells.items[i]));
    for (size_t column = 0; column < count; column++) {
        if (widths[column] > 0 || column == 0)
            widths[column] = number_max(widths[column], cell_width(&self->cells.items[column]));
        widths[column] = number_min(widths[column], self->width);
        total += widths[column] > 0 ? widths[column] + GAP : 0;
    }
    size_t excess = number_less(total, self->width + GAP);
    narrow_details(self, widths, &excess);

    /* Next the widest column of text is narrowed. Last, whole columns are dropped from the right.
     */
    while (excess > 0) {
        size_t widest = count, last = 0;
        for (size_t column = 0; column < count; column++) {
            if (self->left[column] && widths[column] > NARROWEST &&
                (widest == count || widths[column] >= widths[widest]))
                widest = column;
            last = widths[column] > 0 ? column : last;
        }
        excess = number_less(excess, widest < count ? 1 : widths[last] + GAP);
        if (widest < count)
            widths[widest]--;
        else
            widths[last] = 0;
    }
}

/* Shortens a name from its start, since its end says most. A name without scopes keeps some of its
 * start too, if there is room beside its offset: "libcl...14+0x1a2b3c". Its indent stays. */
static size_t write_name(FILE *out, const char *safe, size_t width)
{
    size_t used = 0, indent = number_min(strspn(safe, " "), width);
    fprintf(out, "%*s", (int)indent, "");
    safe += indent;
    width -= indent;
    if (strpbrk(safe, ":/") == NULL && safe_width(safe) > width) {
        const char *offset = strstr(safe, "+0x");
        size_t room = number_less(width, DOTS);
        room = offset != NULL ? number_less(room, strlen(offset)) : room / 3;
        const char *end = fitting_end(safe, room, &used);
        fprintf(out, "%.*s", (int)(end - safe), safe);
    }
    return indent + used + write_fitted(out, safe, width - used, true);
}

static size_t write_cell(FILE *out, const grid_cell *cell, size_t width)
{
    size_t head = safe_width(cell->head), body = safe_width(cell->body);
    size_t head_room = number_max(number_less(width, body), number_min(head, width / 2));
    size_t used = write_name(out, cell->head, head_room);
    used += write_fitted(out, cell->body, width - used, head > 0);

    size_t tail_room = number_less(width - used, TAIL_MARK_WIDTH);
    if (cell->tail[0] != '\0' && used == head + body &&
        (tail_room >= NARROWEST || safe_width(cell->tail) <= tail_room ||
         without_scopes(cell->tail, tail_room) != NULL)) {
        fputs(TAIL_MARK, out);
        used += TAIL_MARK_WIDTH + write_name(out, cell->tail, tail_room);
    }
    return used;
}

static void write_row(const grid *self, FILE *out, const grid_cell *row, const size_t *widths)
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

void grid_write(const grid *self, FILE *out, bool bold_headings)
{
    size_t widths[GRID_MAX_COLUMNS] = {0};
    measure(self, widths);
    size_t heading_width = 0;
    for (size_t column = 0; column < self->column_count; column++)
        heading_width += cell_width(&self->cells.items[column]);
    for (size_t i = heading_width > 0 ? 0 : self->column_count; i < self->cells.count;
         i += self->column_count) {
        fputs(i == 0 && bold_headings ? "\033[1m" : "", out);
        write_row(self, out, &self->cells.items[i], widths);
        fputs(i == 0 && bold_headings ? "\033[0m\n" : "\n", out);
    }
}

/* ---- Markdown */

void grid_write_backticks(FILE *out, const char *text, size_t fewest)
{
    for (size_t run; (text = strchr(text, '`')) != NULL; text += run)
        fewest = number_max(fewest, (run = strspn(text, "`")) + 1);
    while (fewest-- > 0)
        fputc('`', out);
}

static void write_markdown_cell(FILE *out, const grid_cell *cell, bool as_code)
{
    enum { INDENT = 2 }; /* of every row of a section */
    text_builder whole;
    write_cell(text_begin(&whole), cell, number_min(cell_width(cell), SCREEN_COLUMNS));
    char *text = text_finish(&whole), *start = text + strspn(text, " ");
    fputs("| ", out);
    for (ptrdiff_t spaces = start - text; as_code && spaces > INDENT; spaces--)
        fputs("&nbsp;&nbsp;", out);
    as_code &= *start != '\0';
    if (as_code) {
        grid_write_backticks(out, start, 1);
        fputc(' ', out);
    }
    for (const char *next = start; *next != '\0'; next++)
        fprintf(out, "%s%c", strchr(as_code ? "|" : "|\\`*_~<>[]&#", *next) ? "\\" : "", *next);
    if (as_code) {
        fputc(' ', out);
        grid_write_backticks(out, start, 1);
    }
    fputc(' ', out);
    free(text);
}

void grid_write_markdown(const grid *self, FILE *out)
{
    size_t count = self->column_count;
    bool shown[GRID_MAX_COLUMNS] = {true};
    for (size_t i = count; i < self->cells.count; i++)
        shown[i % count] |= cell_width(&self->cells.items[i]) > 0;
    for (size_t row = 0; row < self->cells.count; row += count) {
        /* A line between two tables keeps them apart. */
        fprintf(out, "%s%c", row == 0 ? "\n" : "", GRID_MARKDOWN_ROW);
        for (size_t column = 0; column < count; column++)
            if (shown[column])
                write_markdown_cell(out, &self->cells.items[row + column],
                                    row > 0 && self->left[column]);
        fputs("|\n", out);
        if (row > 0)
            continue;
        fputc(GRID_MARKDOWN_ROW, out);
        for (size_t column = 0; column < count; column++)
            fputs(!shown[column] ? "" : self->left[column] ? "|---" : "|--:", out);
        fputs("|\n", out);
    }
}
