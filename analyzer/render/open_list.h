/* A list that is being written. Private to sheet.c, which lays it out, and to row.c. */
#pragma once

#include "analyzer/render/sheet.h"

typedef enum {
    CELL_NONE,
    CELL_TEXT,
    CELL_NAME,
    CELL_ID,
    CELL_FIGURE,
    CELL_SHARE,
    CELL_CHANGE
} cell_kind;

typedef struct {
    uint32_t site, depth;
    bool is_aside;
    const char *file; /* of row_source, or NULL */
    uint32_t line;
} row_facts;

struct open_list {
    open_list *outer;
    const list_form *form;
    json_writer *outer_json, *json; /* the second is NULL if JSON leaves this list out */
    size_t listed;
    char groups[64]; /* those that are open in this row: "before.worst." */

    const list_column *columns[GRID_MAX_COLUMNS];
    cell_kind kinds[GRID_MAX_COLUMNS]; /* of each column's first cell */
    size_t first_html_column;
    grid table; /* has no columns if this format shows none */
    ARRAY(row_facts) rows;
};

/* NULL unless a row is being laid out. */
static inline row_facts *shown_row(const sheet *self)
{
    const open_list *list = self->list;
    return list != NULL && list->rows.count > 0 ? &list->rows.items[list->rows.count - 1] : NULL;
}
