/* What a section of the report is written to: lists of typed rows, and notes.
 *
 *     static const list_form MARKS = {"marks", "Marks", COLUMNS({"MARKS", "name"}, ...)};
 *     list_begin(out, &MARKS);
 *     for (size_t i = 0; i < count && list_row(out); i++) {
 *         row_text(out, "name", marks[i].name);
 *         row_figure(out, "time_ns", AS_TIME, marks[i].time_ns);
 *     }
 *     list_end(out, count);
 *
 * The JSON report gets each field as it comes. Text and Markdown get a table of the fields that the
 * columns name. The HTML page gets both: the JSON's rows, and the same table's cells. */
#pragma once

#include "analyzer/query/breakdown.h"
#include "analyzer/render/grid.h"
#include "analyzer/render/json_writer.h"
#include "analyzer/render/spell.h"

#define SHEET_PRINTF(place) __attribute__((format(printf, (place), (place) + 1)))

enum { LIST_COLUMNS = 10 };

typedef struct {
    const char *heading;
    const char *key; /* of a field or a cell; "worst.peak_bytes" for a field in a group */
} list_column;

/* In which formats a list ends after the sheet's `most_rows`. */
typedef enum { CUT_ALWAYS, CUT_BUT_IN_JSON, CUT_NEVER } list_cut;

typedef struct {
    const char *key;   /* in JSON; NULL for another view of rows that JSON has elsewhere */
    const char *title; /* on the HTML page. In text, the first column's heading is the title. */
    const char *more;  /* the options that list the rows left out; NULL if text need not say so */
    list_cut cut;
    bool is_folded; /* a tree that the page opens only along its first branch */
    list_column columns[LIST_COLUMNS];
    list_column html_columns[GRID_MAX_COLUMNS - LIST_COLUMNS]; /* further ones; 0 is blank */
} list_form;

/* For a list_form: each column's heading and key, from left to right. */
#define COLUMNS(...) .columns = {__VA_ARGS__}
#define HTML_COLUMNS(...) .html_columns = {__VA_ARGS__}

typedef struct open_list open_list;

/* Text sets `text`, the JSON report `json`, and the HTML page `json` and `html`. A sheet may be
 * copied, to write a part with other settings. */
typedef struct {
    const report *whole;
    FILE *text;
    json_writer *json; /* NULL within a list or a row that JSON leaves out */
    json_writer *html; /* an open array, for the tables and notes that page/parts.js lays out */

    size_t most_rows; /* in a list; SIZE_MAX for all */
    bool detailed;    /* the section was asked for by name, or is on the page: it has room */
    size_t width;     /* of text, in columns */
    bool colour, unicode, markdown;
    bool one_line_rows;        /* for the live view, which has a fixed place for each row */
    const char *section, *tab; /* where on the page the parts belong */
    bool *named_sites;         /* by id: set for each site that a row of the page leads to */
    const stack_tree *calls;   /* summed once for all drafts of a text; NULL if not wanted */

    open_list *list; /* the innermost one, or NULL */
} sheet;

/* A sheet of text, with the rows of --top and the width and style that suit `out`. */
sheet sheet_of_text(FILE *out, const report *whole);

/* The rows of --top, or else `usual`. */
size_t sheet_top(const report *whole, size_t usual);

/* For readers. The page sets the names apart with a sign of its own, so they need no escapes. The
 * caller frees it. */
char *sheet_span_path(const sheet *self, const run_catalog *catalog, uint32_t span);

static inline bool sheet_is_json(const sheet *self)
{
    return self->text == NULL && self->html == NULL;
}

/* ---- Words, which JSON leaves out. On the page, those within a row belong to that row. */

/* Text is broken into lines of the sheet's width, which are indented to match `lead`. */
void sheet_note(sheet *self, const char *lead, const char *format, ...) SHEET_PRINTF(3);
#define sheet_line(self, ...) sheet_note(self, "", __VA_ARGS__)

/* A line of text that starts in bold, and an empty line. The page has its own titles and gaps. */
void sheet_title(sheet *self, const char *bold, const char *format, ...) SHEET_PRINTF(3);
void sheet_gap(sheet *self);

/* A line of the totals, or a tile of the page. `key` is the figure's among JSON's totals. */
void sheet_total(sheet *self, const char *label, const char *key, quantity figure,
                 const char *format, ...) SHEET_PRINTF(5);

/* ---- Lists, which may be nested. The form must last until list_end. */

void list_begin(sheet *self, const list_form *form);

/* Starts the next row. Returns false if the list is full, or if this format has no use for it. */
bool list_row(sheet *self);

/* Starts a row that is only for readers and is not counted, such as "12 other sites". */
void list_aside(sheet *self);

/* Puts the row that far down in a tree, whose rows open and close on the page. Call it before any
 * field. */
void list_indent(sheet *self, size_t depth);

/* `count` is how many rows there were to list. Returns how many were listed. */
size_t list_end(sheet *self, size_t count);

/* ---- Fields, which go to JSON and to the column that has their key. They need no list. */

void row_figure(sheet *self, const char *key, figure_type type, uint64_t value);
void row_signed(sheet *self, const char *key, int64_t value);
void row_ratio(sheet *self, const char *key, double value, bool is_estimate);
void row_text(sheet *self, const char *key, const char *text); /* NULL is null */
void row_place(sheet *self, const char *function, const char *file, uint32_t line); /* 3 fields */
void row_span(sheet *self, const char *key, const run_catalog *catalog, uint32_t span);
void row_null(sheet *self, const char *key, const char *shown);
/* A figure if it `is_known`, and otherwise a null. */
void row_known(sheet *self, const char *key, figure_type type, bool is_known, uint64_t value,
               const char *shown);
void row_texts(sheet *self, const char *key, const char *const *texts, size_t count);
void row_begin_group(sheet *self, const char *key);
void row_end_group(sheet *self);

/* On the page, choosing the row shows this line of source. `file` is the catalog's, or NULL. */
void row_source(sheet *self, const char *file, uint32_t line);

/* The page's key "source": the lines around one, as they are on disk now. */
void sheet_write_source(json_writer *json, const char *file, uint32_t line);

/* ---- Cells, which only go to a column, and replace any field of that key there. */

void cell_figure(sheet *self, const char *key, figure_type type, uint64_t value);
void cell_share(sheet *self, const char *key, uint64_t part, uint64_t whole);
void cell_change(sheet *self, const char *key, figure_type type, uint64_t before, uint64_t after);

/* A figure in the caller's own spelling, with the value that it sorts by. */
void cell_spelt(sheet *self, const char *key, double value, const char *format, ...)
    SHEET_PRINTF(4);
void cell_text(sheet *self, const char *key, const char *format, ...) SHEET_PRINTF(3);

/* Text whose end says most; see grid_cell. */
void cell_name(sheet *self, const char *key, const char *head, const char *body, const char *tail);

/* "parse  app.cpp:12 < load" */
void cell_place(sheet *self, const char *key, const char *function, const char *file, uint32_t line,
                const char *caller);
void cell_site(sheet *self, const char *key, const site *one);
