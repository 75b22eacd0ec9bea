/* Writes a profile's summaries, leaving alone the rows and pages that the file already has. */
#pragma once

#include "common/store/cost_book.h"

typedef struct summary_writer summary_writer;

/* The history is thinned, down to eight snapshots, until it takes about `max_history_bytes`. */
summary_writer *summary_writer_create(sqlite3 *database, uint64_t max_history_bytes);
void summary_writer_destroy(summary_writer *self);

/* Writes all that differs from the last commit, in the open transaction. Gives an SQLite code. */
int summary_writer_write(summary_writer *self, const profile *summary, const cost_book *costs,
                         const site_list *sites);

/* Says that the last write was committed. Without this, it counts as rolled back. */
void summary_writer_settle(summary_writer *self);

/* See store_last_origin. */
size_t summary_writer_last_origin(const summary_writer *self);
