/* What the parts of the store share: its connection and its errors. SQLITE_OK is 0, so
 * `code = code ?: step()` takes a step only while all is well. */
#pragma once

#include "common/store/chunk_queue.h"
#include "common/store/schema.h"
#include "common/store/store.h"

struct store {
    sqlite3 *database;
    char *name;                  /* as the user gave it */
    struct store_writer *writer; /* NULL for a store that is read */
    chunk_queue queue;           /* the writer's; empty for a store that is read */
    /* A reader's own descriptor, or -1. It outlives the connection, because closing any descriptor
     * of a file drops all the POSIX locks that the process holds on it. */
    int descriptor;
    uint32_t format_version; /* of a file that is read */
    bool lacks_events;       /* chunks were deleted, and not by the size bound; set by store_load */
    bool recorder_gone;      /* nobody held the file's lock when it was opened */
    bool is_written;         /* by the recorder or an export; errors then say "cannot write" */
};

extern const char database_recorder_gone_warning[];

store *database_new_store(const char *name);

/* Closes the connection and frees a store that has no writer. */
void database_free_store(store *self);

/* Connects to an existing file, with `parameters` such as "mode=ro". */
bool database_connect(store *self, const char *path, const char *parameters, error *failure);

/* Moves the write-ahead log into the file, and frees the writer. The connection stays open. */
void store_writer_close(store *self);

/* The step of store_load that reads a list or a part into `out`, and checks its links against what
 * `out` already holds. After a failure too, what it has read is the profile's to free. */
bool load_list(store *source, const table_layout *layout, profile *out, error *failure);

/* Reads a store's events in order, a batch at a time. For a store that is being written, that
 * includes the chunks that still wait for a commit. */
typedef struct {
    store *source;
    chunk_decoder *decoder;
    uint64_t next_chunk;
    bool started;
} event_stream;

event_stream event_stream_open(store *source, const run_catalog *catalog, uint64_t first_chunk);
void event_stream_close(event_stream *self);

/* The events last until the next call. `*count` is 0 at the end. */
bool event_stream_next(event_stream *self, const event **events, size_t *count, error *failure);

/* Whether a write-ahead log lies beside the file. */
bool database_has_log(const char *path);

/* Switches off views, triggers and virtual tables, through which a hostile file could run SQL. */
void database_distrust(sqlite3 *database);

/* Runs statements that give no rows of interest. Returns an SQLite code. */
int database_run(sqlite3 *database, const char *format, ...);

/* Reads the integer that a query gives. Returns an SQLite code. */
int database_get(sqlite3 *database, const char *sql, uint64_t *value);

/* Explain an SQLite code, or the part of the file that is wrong. Both return false. */
bool database_fail(const store *self, int code, error *failure);
bool database_damaged(const store *self, const char *part, error *failure);
