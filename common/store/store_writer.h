/* What the rest of the store needs of its writer. The calls that write are in store.h. */
#pragma once

#include "common/store/database.h"

/* Moves the write-ahead log into the file, and frees the writer. The connection stays open. */
void store_writer_close(store *self);

/* The number of the oldest chunk that has not given way to the size bound. */
uint64_t store_writer_first_chunk(const struct store_writer *self);

/* A chunk that waits for a commit, or NULL. */
const packed_chunk *store_writer_pending_chunk(const struct store_writer *self, uint64_t number);
