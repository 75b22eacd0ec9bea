/* A sheet's words and lists, and their layout as text or as parts of the page. */
#include <sys/ioctl.h>

#include "analyzer/query/excerpt.h"
#include "analyzer/render/open_list.h"

enum { DEFAULT_ROWS = 10, FEWEST_COLUMNS = 40, SOURCE_LINES_AROUND = 2 };

static bool locale_is_utf8(void)
{
    static const char *const NAMES[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const char *value = getenv(NAMES[i]);
        if (value != NULL && value[0] != '\0')
            return strcasestr(value, "utf-8") != NULL || strcasestr(value, "utf8") != NULL;
    }
    return false;
}

size_t sheet_top(const report *whole, size_t usual)
{
    const report_options *options = whole->options;
    return !options->has_top ? usual : options->top == 0 ? SIZE_MAX : options->top;
}

static size_t width_of(FILE *out)
{
    struct winsize window = {0};
    ioctl(fileno(out), TIOCGWINSZ, &window);
    uint16_t columns = (uint16_t)strtoul(getenv("COLUMNS") ?: "", NULL, 10) ?: window.ws_col;
    return columns > 0 ? number_max(columns, FEWEST_COLUMNS) : SCREEN_COLUMNS;
}

sheet sheet_of_text(FILE *out, const report *whole)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool on_terminal = isatty(fileno(out));
    return (sheet){.whole = whole,
                   .text = out,
                   .most_rows = sheet_top(whole, DEFAULT_ROWS),
                   .width = width_of(out),
                   .colour = on_terminal && (no_colour == NULL || no_colour[0] == '\0') &&
                             (terminal == NULL || strcmp(terminal, "dumb") != 0),
                   .unicode = on_terminal && locale_is_utf8()};
}

/* ---- The page's parts */

/* Leaves the part's object open. Its path is the key and the row of each list around it. */
static void begin_part(const sheet *self, const char *kind, const char *title)
{
    json_begin_object(self->html, NULL);
    json_string(self->html, "kind", kind);
    json_string(self->html, "section", self->section);
    json_string(self->html, "tab", self->tab);
    json_string(self->html, "title", title);
    json_begin_array(self->html, "within");
    for (const open_list *list = self->list; list != NULL; list = list->outer) {
        json_string(self->html, NULL, list->form->title);
        json_unsigned(self->html, NULL, list->rows.count - 1);
    }
    json_end_array(self->html);
}

static void write_html_words(const sheet *self, const char *kind, const char *lead,
                             const char *text)
{
    if (self->html == NULL)
        return;
    begin_part(self, kind, lead);
    json_string(self->html, "text", text);
    json_end_object(self->html);
}

void sheet_write_source(json_writer *json, const char *file, uint32_t line)
{
    SCOPED_BY(excerpt_free) excerpt source = excerpt_read(file, line, SOURCE_LINES_AROUND);
    json_begin_object(json, "source");
    json_string(json, "file", text_base_name(file));
    json_unsigned(json, "line", line);
    json_unsigned(json, "first_line", source.first_line);
    row_texts(&(sheet){.json = json}, "lines", (const char **)source.lines.items,
              source.lines.count);
    json_end_object(json);
}

static void write_html_row(json_writer *html, row_facts row, const grid_cell *cells, size_t count)
{
    json_begin_object(html, NULL);
    json_unsigned(html, "site", row.site);
    json_unsigned(html, "depth", row.depth);
    json_bool(html, "is_aside", row.is_aside);
    if (row.file != NULL)
        sheet_write_source(html, row.file, row.line);
    json_begin_array(html, "cells");
    for (const grid_cell *cell = cells; cell < cells + count; cell++) {
        json_begin_array(html, NULL);
        json_string(html, NULL, cell->body);
        json_real(html, NULL, cell->value);
        if (cell->head[0] != '\0' || cell->tail[0] != '\0') {
            json_string(html, NULL, cell->head);
            json_string(html, NULL, cell->tail);
        }
        json_end_array(html);
    }
    json_end_array(html);
    json_end_object(html);
}

static void write_html_list(const sheet *self, const open_list *list, size_t count)
{
    static const char *const KINDS[] = {NULL, "text", "name", "id", "figure", "share", "change"};
    json_writer *html = self->html;
    size_t width = list->table.column_count;
    begin_part(self, "list", list->form->title);
    json_string(html, "key", list->json != NULL ? list->form->key : NULL);
    json_bool(html, "is_folded", list->form->is_folded);
    json_unsigned(html, "count", count);
    json_begin_array(html, "columns");
    for (size_t i = 0; i < width; i++)
        row_texts(&(sheet){.json = html}, NULL,
                  (const char *[]){list->columns[i]->heading, list->columns[i]->key,
                                   KINDS[list->kinds[i]]},
                  3);
    json_end_array(html);
    json_begin_array(html, "rows");
    for (size_t i = 0; i < list->rows.count; i++)
        write_html_row(html, list->rows.items[i], &list->table.cells.items[(i + 1) * width], width);
    json_end_array(html);
    json_end_object(html);
}

/* ---- Words */

void sheet_note(sheet *self, const char *lead, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    if (self->text != NULL)
        grid_write_wrapped(self->text, lead, text, self->width);
    write_html_words(self, "note", lead, text);
}

void sheet_title(sheet *self, const char *bold, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    if (self->text != NULL) {
        bool fits = grid_text_width(bold) + grid_text_width(text) <= self->width;
        fprintf(self->text, self->colour ? "\033[1m%s\033[0m%s" : "%s%s", bold, fits ? "" : "\n");
        grid_write_wrapped(self->text, "", text, self->width);
    }
    write_html_words(self, "title", bold, text);
}

void sheet_gap(sheet *self)
{
    if (self->text != NULL)
        fputc('\n', self->text);
}

void sheet_total(sheet *self, const char *label, const char *key, quantity figure,
                 const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    SCOPED char *lead = text_format("%-11s %10s", label, figure.text);
    if (self->text != NULL)
        grid_write_wrapped(self->text, lead, text, self->width);
    if (self->html != NULL) {
        begin_part(self, "total", label);
        json_string(self->html, "key", key);
        json_string(self->html, "figure", figure.text);
        json_string(self->html, "text", text + strspn(text, ", "));
        json_end_object(self->html);
    }
}

/* ---- Lists */

static void add_columns(open_list *list, const list_column *columns, size_t most)
{
    for (size_t i = 0; i < most && columns[i].heading != NULL; i++)
        list->columns[list->table.column_count++] = &columns[i];
}

void list_begin(sheet *self, const list_form *form)
{
    open_list *list = memory_allocate(1, sizeof *list);
    list->outer = self->list;
    list->form = form;
    list->outer_json = self->json;
    list->json = form->key != NULL ? self->json : NULL;
    if (!sheet_is_json(self))
        add_columns(list, form->columns, COUNT_OF(form->columns));
    list->first_html_column = list->table.column_count;
    if (self->html != NULL)
        add_columns(list, form->html_columns, COUNT_OF(form->html_columns));
    if (list->json != NULL)
        json_begin_array(list->json, form->key);
    self->list = list;
    self->json = NULL;
}

static void end_row(sheet *self)
{
    if (self->json != NULL)
        json_end_object(self->json);
    self->json = NULL;
}

static void begin_row(sheet *self, bool is_aside)
{
    open_list *list = self->list;
    end_row(self);
    if (!is_aside && (self->json = list->json) != NULL)
        json_begin_object(self->json, NULL);
    if (list->table.column_count == 0)
        return;
    if (list->rows.count == 0)
        grid_add_row(&list->table); /* for the headings */
    grid_add_row(&list->table);
    ARRAY_PUSH(list->rows)->is_aside = is_aside;
}

bool list_row(sheet *self)
{
    open_list *list = self->list;
    list_cut cut = list->form->cut;
    bool is_cut = cut == CUT_ALWAYS || (cut == CUT_BUT_IN_JSON && !sheet_is_json(self));
    if ((is_cut && list->listed >= self->most_rows) ||
        (list->json == NULL && list->table.column_count == 0))
        return false;
    list->listed++;
    begin_row(self, false);
    return true;
}

void list_aside(sheet *self)
{
    begin_row(self, true);
}

void list_indent(sheet *self, size_t depth)
{
    if (shown_row(self) != NULL)
        shown_row(self)->depth = (uint32_t)depth;
}

static void write_text_list(sheet *self, open_list *list, size_t count)
{
    grid *table = &list->table;
    table->width = self->width;
    table->one_line_rows = self->one_line_rows;
    for (size_t i = 0; i < table->column_count; i++) {
        grid_set(&table->cells.items[i], "", list->columns[i]->heading, "");
        table->left[i] = list->kinds[i] != CELL_FIGURE && list->kinds[i] != CELL_SHARE &&
                         list->kinds[i] != CELL_CHANGE;
    }
    if (self->markdown)
        grid_write_markdown(table, self->text);
    else
        grid_write(table, self->text, self->colour);
    if (list->listed < count && list->form->more != NULL)
        sheet_line(self, "  and %s more (%s)", format_count(count - list->listed).text,
                   list->form->more);
}

size_t list_end(sheet *self, size_t count)
{
    open_list *list = self->list;
    size_t listed = list->listed;
    end_row(self);
    if (list->json != NULL)
        json_end_array(list->json);
    self->list = list->outer;
    self->json = list->outer_json;
    if (list->rows.count > 0)
        (self->text != NULL ? write_text_list(self, list, count)
                            : write_html_list(self, list, count));
    grid_free(&list->table);
    ARRAY_FREE(list->rows);
    free(list);
    return listed;
}
