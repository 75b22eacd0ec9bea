/* The packed parts of a profile as rows: the tables `stacks`, `costs` and `events`. */
#pragma once

#include "common/store/database.h"

typedef enum { UNPACKED_STACKS, UNPACKED_COSTS, UNPACKED_EVENTS, UNPACKED_KINDS } unpacked_kind;

extern const table_layout unpacked_tables[UNPACKED_KINDS];

/* Makes one of them an ordinary table in `schema` of `destination`, in place of any of its name.
 * Returns an SQLite code; SQLITE_ABORT means that `failure` tells why the events are unreadable. */
int unpacked_write(unpacked_kind kind, store *source, const profile *loaded, sqlite3 *destination,
                   const char *schema, error *failure);

typedef struct {
    uint64_t time_ns, block, size, count;
    uint32_t process, thread, kind, stack, span, origin, call;
    bool temporary;
    const char *name;
} event_row;

typedef struct {
    event_stream stream;
    const run_catalog *catalog;
    const event *batch;
    size_t batch_left;
    ARRAY(uint32_t) call_spans; /* by call number */
    uint64_t id;                /* of `row`, from 1 */
    event_row row;
    bool at_end;
} event_rows;

event_rows event_rows_open(store *source, const run_catalog *catalog);
void event_rows_close(event_rows *self);

/* Moves to the next row, or sets `at_end`. */
bool event_rows_next(event_rows *self, error *failure);
