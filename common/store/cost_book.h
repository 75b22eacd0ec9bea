/* The costs of a run's origins while it is recorded: compressed, in the pages that the file has.
 * Sums follow each page's changes, so nothing has to visit the pages that stay the same. */
#pragma once

#include "common/store/packed_page.h"

typedef struct {
    packed_page_row costs;
    uint64_t hash; /* of the costs; never 0 */
    bool is_final;
    blob origins; /* the catalog's, compressed, while they are shelved; else empty */
} book_page;

typedef struct {
    ARRAY(named_sum) rows; /* in order of first use */
    id_map numbers;        /* from a name to its row, counted from 1 */
} named_sums;

/* All zeroes is an empty book. */
typedef struct cost_book {
    ARRAY(book_page) pages;
    ARRAY(process_figures) processes; /* by id, without their peaks */
    named_sums counts, progress;
    packed_page_builder builder;
    column_codec codec;
} cost_book;

void cost_book_free(cost_book *self);

/* Replaces a page, or adds the next. Returns whether any cost has changed, and if so leaves the
 * changes in place of the page's costs: see cost_subtract. */
bool cost_book_update(cost_book *self, const run_catalog *catalog, cost_page *page);

/* Takes the origins of final pages out of the catalog, which then has zeroes in their place, and
 * keeps them compressed. Leaves those with an id above `last`. */
void cost_book_shelve(cost_book *self, run_catalog *catalog, size_t last);

/* Puts all shelved origins back. */
void cost_book_restore(cost_book *self, run_catalog *catalog);

typedef void cost_visitor(void *context, const origin *origins, const cost *costs, size_t count);

/* Gives every origin with its cost, a page at a time. */
void cost_book_visit(cost_book *self, const run_catalog *catalog, cost_visitor *visit,
                     void *context);
