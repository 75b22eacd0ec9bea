#include "analyzer/render/grid.h"

#define TAIL_MARK " < "

enum {
    GAP = 2,
    DOTS = 3,
    NARROWEST = 14,
    DISTINCTIVE_LENGTH = 9,
    MINOR_WIDTH = 24,
    WHOLE_NAME_WIDTH = 56, /* a name up to this long is never cut */
    FURTHER_INDENT = 4,    /* the least, of a row's further lines */
    TAIL_MARK_WIDTH = sizeof TAIL_MARK - 1
};

/* wcwidth would depend on the locale. These are the East Asian wide ranges, and emoji. */
static size_t letter_width(uint32_t code)
{
    bool wide = (code >= 0x1100 && code <= 0x115f) || (code >= 0x2e80 && code <= 0xa4cf) ||
                (code >= 0xac00 && code <= 0xd7a3) || (code >= 0xf900 && code <= 0xfaff) ||
                (code >= 0xff00 && code <= 0xff60) || (code >= 0x1f300 && code <= 0x3fffd);
    return wide ? 2 : code < 0x300 || code > 0x36f; /* a combining accent takes no room */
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

/* Drops a name's leading scopes until it fits: "vector::push_back". NULL if none will do. */
static const char *without_scopes(const char *safe, size_t width)
{
    if (safe_width(safe) <= width)
        return safe;
    int nesting = 0;
    for (const char *next = safe; *next != '\0'; next++) {
        nesting += (*next == '<') - (*next == '>');
        if (nesting == 0 && next[0] == ':' && next[1] == ':' && safe_width(next + 2) <= width)
            return stands_alone(next + 2) ? next + 2 : NULL;
    }
    return NULL;
}

char *grid_fit(const char *text, size_t width, bool keep_end)
{
    SCOPED char *whole = text_copy_safe(text);
    const char *safe = keep_end ? without_scopes(whole, width) ?: whole : whole;
    size_t used = safe_width(safe);
    if (used <= width || width <= DOTS)
        return memory_copy_text(used <= width ? safe : "");
    if (!keep_end)
        return text_format("%.*s...", (int)(fitting_end(safe, width - DOTS, &used) - safe), safe);
    while (used > width - DOTS)
        used -= advance(&safe);
    return text_format("...%s", safe);
}

/* A number and the word after it, such as its unit, count as one word. */
static size_t word_length(const char *word)
{
    size_t length = strcspn(word, " ");
    if (length > 0 && strspn(word, "0123456789.,~+-(") == length && word[length] == ' ' &&
        strcspn(word + length + 1, " ") > 0)
        length += 1 + strcspn(word + length + 1, " ");
    return length;
}

/* Writes safe text on a line that has reached the column `at`, and returns the column where it
 * ends. A word that does not fit starts a line at `indent`, or as far left of that as it needs. */
static size_t write_flowing(FILE *out, const char *safe, size_t at, size_t indent, size_t width)
{
    for (size_t gap, used; safe[gap = strspn(safe, " ")] != '\0'; at += gap + used) {
        SCOPED char *word = text_format("%.*s", (int)word_length(safe + gap), safe + gap);
        size_t length = (size_t)(fitting_end(word, width, &used) - word);
        safe += gap + length;
        if (at + gap + used > width) {
            fputs(at > 0 ? "\n" : "", out);
            at = 0;
            gap = number_min(indent, width - used);
        }
        fprintf(out, "%*s%.*s", (int)gap, "", (int)length, word);
    }
    return at;
}

void grid_write_wrapped(FILE *out, const char *lead, const char *text, size_t width)
{
    SCOPED char *line = text_format("%s%s", lead, text), *safe = text_copy_safe(line);
    write_flowing(out, safe, 0, number_min(strlen(lead) ?: strspn(safe, " "), width / 3), width);
    fputc('\n', out);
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
    ARRAY_FREE_WITH(self->cells, grid_set(item, "", "", ""));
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
    bool has_names = false; /* which can lose their scopes, as a module's cannot */
    for (size_t i = count - 1; i < self->cells.count; i += count)
        has_names |= self->cells.items[i].head[0] != '\0';
    if (has_minor && has_names)
        narrow(&widths[count - 1], NARROWEST, excess);
}

/* Gives each column its width, or 0 to leave it out. A column of text may get less than its cells
 * need, and all may still be wider than a line. */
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
    for (narrow_details(self, widths, &excess); excess > 0; excess--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < count; column++)
            if (self->left[column] && widths[column] >= (widest != NULL ? *widest : NARROWEST + 1))
                widest = &widths[column];
        if (widest != NULL)
            --*widest;
    }
}

/* A cell's text for a column of `width`, with `room` from there to the end of the line. The caller
 * frees it. */
static char *spell_cell(const grid_cell *cell, size_t width, size_t room)
{
    if (cell->head[0] == '\0')
        return grid_fit(cell->body, number_max(room, SCREEN_COLUMNS - FURTHER_INDENT), false);
    int indent = (int)strspn(cell->head, " ");
    size_t fixed = (size_t)indent + safe_width(cell->body);
    const char *name = cell->head + indent;
    name = without_scopes(name, number_less(width, fixed))
               ?: without_scopes(name, number_less(room, fixed))
               ?: without_scopes(name, number_max(number_less(room, indent), MINOR_WIDTH)) ?: name;
    SCOPED char *head =
        grid_fit(name, number_max(number_less(room, indent), WHOLE_NAME_WIDTH), true);
    size_t used = fixed + safe_width(cell->head + indent) + TAIL_MARK_WIDTH;
    size_t left = number_less(width, used);
    bool has_tail = left >= MINOR_WIDTH || without_scopes(cell->tail, left) != NULL;
    SCOPED char *tail = grid_fit(has_tail ? cell->tail : "", left, true);
    return text_format("%*s%s%s%s%s", indent, "", head, cell->body,
                       tail[0] != '\0' ? TAIL_MARK : "", tail);
}

/* Shortens a cell's `text` to `width`. Where its name would be lost, its file and line go. */
static char *cut_cell(const grid_cell *cell, const char *text, size_t width)
{
    bool is_cramped = safe_width(text) > width && safe_width(cell->body) + NARROWEST > width;
    return grid_fit(is_cramped && cell->head[0] != '\0' ? cell->head : text, width, true);
}

/* A figure always stands under its heading. Text moves left to stay on the line, and only in the
 * last column right. */
static void write_row(const grid *self, FILE *out, const grid_cell *row, const size_t *widths)
{
    size_t at = 0, next = 0, line = self->width, last = self->column_count - 1;
    while (last > 0 && widths[last] == 0)
        last--;
    for (size_t column = 0; column < self->column_count; column++) {
        bool wraps = next > 0 && next + widths[column] > line;
        size_t start = wraps ? FURTHER_INDENT : next;
        if (widths[column] == 0)
            continue;
        if (self->one_line_rows && wraps)
            return;
        next = start + widths[column] + GAP;
        SCOPED char *whole = spell_cell(&row[column], widths[column], line - start);
        SCOPED char *text =
            cut_cell(&row[column], whole, self->one_line_rows ? widths[column] : SIZE_MAX);
        size_t width = safe_width(text), earliest = at > 0 ? at + GAP : 0;
        if (!self->left[column])
            start += number_less(widths[column], width);
        else if (earliest + width <= line && !wraps && (earliest <= start || column == last))
            start = number_max(earliest, number_min(start, line - width));
        else if (start < earliest || row[column].head[0] == '\0' || start + NARROWEST * 2 > line)
            start = number_min(start, number_max(number_less(line, width), FURTHER_INDENT));
        if (width > 0 && start < earliest) {
            fputc('\n', out);
            at = 0;
        }
        SCOPED char *padded = text_format("%*s%s", (int)number_less(start, at), "", text);
        at = write_flowing(out, padded, at, start + strspn(text, " ") + GAP, line);
    }
}

void grid_write(const grid *self, FILE *out, bool bold_headings)
{
    size_t widths[GRID_MAX_COLUMNS] = {0};
    measure(self, widths);
    size_t untitled = SCAN(0, self->column_count, at, cell_width(&self->cells.items[at]) == 0);
    for (size_t i = untitled < self->column_count ? 0 : self->column_count; i < self->cells.count;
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
    SCOPED char *text = spell_cell(cell, SCREEN_COLUMNS, SCREEN_COLUMNS);
    const char *start = text + strspn(text, " ");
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
