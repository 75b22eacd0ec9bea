/* Aligned text for a terminal. All text is made safe, and what is too wide takes more lines. */
#pragma once

#include "common/base/base.h"

/* The first is the width of text that does not go to a terminal. */
enum { SCREEN_COLUMNS = 100, GRID_MAX_COLUMNS = 32 };

/* The columns that text takes once it is made safe. */
size_t grid_text_width(const char *text);

/* Returns at most `width` columns of `text`, made safe, with "..." for what is left out: its end,
 * or with `keep_end` its start, where leading scopes go without a trace. The caller frees it. */
char *grid_fit(const char *text, size_t width, bool keep_end);

/* Writes `text` after `lead`, broken at spaces into lines that are indented to match. */
void grid_write_wrapped(FILE *out, const char *lead, const char *text, size_t width);

/* Reads "HEADBODY < TAIL". A cell that is too wide for its column loses its tail, and then the
 * leading scopes of its head. If that is not enough, its row takes another line. Only a head, or a
 * body without a head, that is about as long as a whole line is cut. */
typedef struct {
    const char *head, *body, *tail;
    double value; /* what the HTML page sorts by */
} grid_cell;

/* Start one by setting all but `cells`. The first row holds the headings. */
typedef struct {
    size_t column_count, width;
    bool one_line_rows;          /* cuts what would take another line */
    bool left[GRID_MAX_COLUMNS]; /* a column of text, which is aligned left */
    ARRAY(grid_cell) cells;      /* row by row */
} grid;

void grid_add_row(grid *self); /* of empty cells */
void grid_set(grid_cell *cell, const char *head, const char *body, const char *tail);
void grid_free(grid *self);

/* A column with nothing but its heading is left out, unless it is the first. */
void grid_write(const grid *self, FILE *out, bool bold_headings);

/* Starts each line of a Markdown table. Safe text never holds it. */
enum { GRID_MARKDOWN_ROW = '\036' };

/* As grid_write, in GitHub's Markdown. The cells of columns of text are code. */
void grid_write_markdown(const grid *self, FILE *out);

/* Writes at least `fewest` backticks, and more than `text` has in a row. */
void grid_write_backticks(FILE *out, const char *text, size_t fewest);
