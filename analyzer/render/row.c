/* The fields and cells of a sheet's rows. */

#include "analyzer/render/open_list.h"

enum { DEEPEST_INDENT = 6 };

/* ---- Cells */

/* The place of the column that shows a key of this row, or -1. */
static int column_of(const sheet *self, const char *key)
{
    const open_list *list = self->list;
    size_t skipped = shown_row(self) != NULL ? strlen(list->groups) : 0;
    for (size_t i = 0; shown_row(self) != NULL && i < list->table.column_count; i++) {
        const char *wanted = list->columns[i]->key;
        if ((skipped == 0 || strncmp(wanted, list->groups, skipped) == 0) &&
            wanted[skipped] == key[0] && strcmp(wanted + skipped, key) == 0)
            return (int)i;
    }
    return -1;
}

static void set_cell(sheet *self, int column, cell_kind kind, grid_cell content)
{
    if (column < 0)
        return;
    open_list *list = self->list;
    grid_cell *cell =
        &list->table.cells.items[list->rows.count * list->table.column_count + column];
    if (list->kinds[column] == CELL_NONE)
        list->kinds[column] = kind;
    SCOPED char *indented = NULL;
    if (column == 0 && self->text != NULL && (kind == CELL_TEXT || kind == CELL_NAME)) {
        const char **start = kind == CELL_NAME ? &content.head : &content.body;
        int indent = 2 + 2 * (int)number_min(shown_row(self)->depth, DEEPEST_INDENT);
        indented = text_format("%*s%s", indent, "", *start);
        *start = indented;
    }
    grid_set(cell, content.head, content.body, content.tail);
    cell->value = content.value;
}

static void set_body(sheet *self, const char *key, cell_kind kind, const char *body, double value)
{
    set_cell(self, column_of(self, key), kind, (grid_cell){"", body, "", value});
}

void cell_figure(sheet *self, const char *key, figure_type type, uint64_t value)
{
    if (shown_row(self) == NULL)
        return;
    if (type == AS_SITE && self->named_sites != NULL)
        self->named_sites[shown_row(self)->site = (uint32_t)value] = true;
    int column = column_of(self, key);
    if (column >= 0 && (value > 0 || (size_t)column < self->list->first_html_column))
        set_cell(self, column, type == AS_ID || type == AS_SITE ? CELL_ID : CELL_FIGURE,
                 (grid_cell){"", spell_figure(self->whole, type, value).text, "", (double)value});
}

void cell_share(sheet *self, const char *key, uint64_t part, uint64_t whole)
{
    if (shown_row(self) != NULL)
        set_body(self, key, CELL_SHARE, spell_share(part, whole).text, spell_divide(part, whole));
}

void cell_change(sheet *self, const char *key, figure_type type, uint64_t before, uint64_t after)
{
    char sides[80] = ""; /* which the page shows under the pointer */
    if (self->html != NULL && before != after)
        snprintf(sides, sizeof sides, "%s to %s",
                 spell_figure(self->whole->base, type, before).text,
                 spell_figure(self->whole, type, after).text);
    if (shown_row(self) != NULL)
        set_cell(self, column_of(self, key), CELL_CHANGE,
                 (grid_cell){"", spell_change(self->whole, type, before, after).text, sides,
                             (double)after - (double)before});
}

void cell_spelt(sheet *self, const char *key, double value, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    set_body(self, key, CELL_FIGURE, text, value);
}

void cell_text(sheet *self, const char *key, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    set_body(self, key, CELL_TEXT, text, 0);
}

void cell_name(sheet *self, const char *key, const char *head, const char *body, const char *tail)
{
    set_cell(self, column_of(self, key), CELL_NAME, (grid_cell){head, body, tail, 0});
}

void cell_place(sheet *self, const char *key, const char *function, const char *file, uint32_t line,
                const char *caller)
{
    char place[300] = "";
    if (file[0] != '\0' && shown_row(self) != NULL)
        snprintf(place, sizeof place, line > 0 ? "  %.255s:%u" : "  %.255s", text_base_name(file),
                 line);
    cell_name(self, key, function, place, caller);
}

void cell_site(sheet *self, const char *key, const site *one)
{
    cell_place(self, key, one->function, one->file, one->line, one->caller);
}

/* ---- Fields */

void row_figure(sheet *self, const char *key, figure_type type, uint64_t value)
{
    if (self->json != NULL)
        json_unsigned(self->json, key, value);
    cell_figure(self, key, type, value);
}

void row_signed(sheet *self, const char *key, int64_t value)
{
    if (self->json != NULL)
        json_signed(self->json, key, value);
    if (shown_row(self) != NULL)
        cell_spelt(self, key, (double)value, "%" PRId64, value);
}

void row_ratio(sheet *self, const char *key, double value, bool is_estimate)
{
    if (self->json != NULL)
        json_real(self->json, key, value);
    if (column_of(self, key) >= 0)
        set_body(self, key, CELL_FIGURE, spell_ratio(value, is_estimate).text, value);
}

void row_text(sheet *self, const char *key, const char *text)
{
    if (self->json != NULL)
        json_string(self->json, key, text);
    if (shown_row(self) != NULL)
        set_body(self, key, CELL_TEXT, text ?: "", 0);
}

char *sheet_span_path(const sheet *self, const run_catalog *catalog, uint32_t span)
{
    if (self->html == NULL)
        return catalog_span_path(catalog, span);
    SCOPED char *path = catalog_span_path(catalog, span);
    text_builder plain;
    text_begin(&plain);
    for (const char *next = path; *next != '\0'; next++) {
        if (*next == '/')
            fputs(" \u203a ", plain.out);
        else
            fputc(*(next += *next == '\\'), plain.out);
    }
    return text_finish(&plain);
}

void row_place(sheet *self, const char *function, const char *file, uint32_t line)
{
    row_text(self, "function", function);
    row_text(self, "file", file);
    row_figure(self, "line", AS_NUMBER, line);
}

void row_source(sheet *self, const char *file, uint32_t line)
{
    row_facts *row = self->html != NULL ? shown_row(self) : NULL;
    if (row != NULL && row->file == NULL && file != NULL && file[0] != '\0') {
        row->file = file;
        row->line = line;
    }
}

void row_span(sheet *self, const char *key, const run_catalog *catalog, uint32_t span)
{
    SCOPED char *path = self->json != NULL && span != 0 ? catalog_span_path(catalog, span) : NULL;
    row_text(&(sheet){.json = self->json}, key, path);
    SCOPED char *shown = column_of(self, key) >= 0 ? sheet_span_path(self, catalog, span) : NULL;
    if (shown != NULL)
        cell_name(self, key, shown, "", "");
}

void row_null(sheet *self, const char *key, const char *shown)
{
    if (self->json != NULL)
        json_null(self->json, key);
    set_body(self, key, CELL_FIGURE, shown, 0);
}

void row_known(sheet *self, const char *key, figure_type type, bool is_known, uint64_t value,
               const char *shown)
{
    if (is_known)
        row_figure(self, key, type, value);
    else
        row_null(self, key, shown);
}

void row_texts(sheet *self, const char *key, const char *const *texts, size_t count)
{
    if (self->json == NULL)
        return;
    json_begin_array(self->json, key);
    for (size_t i = 0; i < count; i++)
        json_string(self->json, NULL, texts[i]);
    json_end_array(self->json);
}

void row_begin_group(sheet *self, const char *key)
{
    if (self->json != NULL)
        json_begin_object(self->json, key);
    if (shown_row(self) != NULL) {
        size_t used = strlen(self->list->groups);
        snprintf(self->list->groups + used, sizeof self->list->groups - used, "%s.", key);
    }
}

void row_end_group(sheet *self)
{
    if (self->json != NULL)
        json_end_object(self->json);
    if (shown_row(self) != NULL) {
        char *groups = self->list->groups, *dot = memrchr(groups, '.', strlen(groups) - 1);
        *(dot != NULL ? dot + 1 : groups) = '\0';
    }
}
