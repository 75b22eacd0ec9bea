/* The profile's file: a SQLite database, as docs/schema.md describes it.
 * One thread at a time may use a store. An error's text starts with the file's name. */
#pragma once

#include "common/model/profile.h"
#include "common/store/chunk.h"

enum {
    STORE_APPLICATION_ID = 0x48505246, /* "HPRF" */
    /* What is written, and the newest that is read. Raise it when the last release would misread a
     * new file: see "Versions" in docs/schema.md. */
    STORE_FORMAT_VERSION = 3,
};

typedef struct store store;
typedef struct cost_book cost_book;

/* ---- Writing. The recorder holds store_lock on the file until it has closed the store. */

/* Locks a file for as long as its writable `descriptor` stays open. Returns false if another
 * recorder has it. Call it before store_create. */
bool store_lock(int descriptor);
bool store_is_locked(int descriptor);

/* Whether the file starts as a profile does, whatever its version or condition. */
bool store_is_profile(int descriptor);

/* Makes a profile of the empty file at `path`, or a private one that leaves no file if `path` is
 * NULL. The file and its side files together stay within `max_size_bytes`: the oldest chunks give
 * way. Returns NULL on failure. */
store *store_create(const char *path, uint64_t max_size_bytes, error *failure);

uint64_t store_max_size_bytes(const store *self);

/* Adds the next chunk; they are numbered from 1. Readers see it after the next commit. */
void store_add_chunk(store *self, const chunk *events);

/* Whether so many chunks wait that the size bound calls for a commit soon. */
bool store_wants_commit(const store *self);

/* Writes what has changed in `summary` since the last commit, and commits it with the chunks
 * added so far, whose events it must sum exactly. The origins' costs and their sums by process come
 * from `costs`. Every location must be resolved. Fails when the disk is full, or the summaries
 * alone reach the size bound; the last commit then still stands. While the state is running, a
 * commit that another connection leaves no room for is put off, which is no failure. The process
 * must ignore SIGXFSZ. */
bool store_commit(store *self, const profile *summary, const cost_book *costs,
                  const site_list *sites, error *failure);

/* The id of the last origin that is committed. No commit reads a full page of those again. */
size_t store_last_origin(const store *self);

/* After a failure: drops what is not committed, and marks the profile truncated with `reason` as
 * a warning, as far as the disk allows. */
void store_abandon(store *self, const char *reason);

/* ---- Reading. The file is untrusted: every id, count and length is checked. */

/* Opens a profile read-only, at one consistent moment. If all its processes are gone and its
 * recorder is finishing, waits for that. Returns NULL on failure. */
store *store_open(const char *path, error *failure);

/* Fills a profile fresh from profile_init. One whose recorder died is truncated, with a warning.
 * Tables and columns that an older file lacks are empty and zero; the file is never changed.
 * Stacks are at most 262,144 calls deep, and spans 1,024. Only ids are checked, not figures. */
bool store_load(store *self, profile *out, error *failure);

/* The same, for a caller that replaces the figures with a replay's. Unless older events gave way,
 * it leaves out the origins' costs, their totals and the history. */
bool store_load_for_replay(store *self, profile *out, error *failure);

/* ---- Both. */

/* Gives the stored events in order, from chunk `first_chunk` or the oldest one kept. */
bool store_replay(store *self, const run_catalog *catalog, uint64_t first_chunk,
                  event_visitor *visit, void *context, error *failure);

/* Closing a written store leaves one file, with no side files, unless a reader stays for more than
 * a second. NULL is allowed. */
void store_close(store *self);
