/* SQL over a profile, with its packed parts unpacked as the tables `events`, `stacks` and `costs`.
 * `self` comes from store_open, and `loaded` from store_load on it. */
#pragma once

#include "common/store/store.h"

typedef enum { SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_TEXT, SQL_BLOB } sql_type;

typedef struct {
    sql_type type;
    const char *text; /* the value as SQLite prints it, or a blob's bytes; "" for SQL_NULL */
    size_t length;    /* of `text`, which also ends with a NUL */
} sql_value;

/* Called for each statement first with `values` NULL, to give the column names, and then once a
 * row. All pointers last until it returns. Returns false to end the query, which is no error. */
typedef bool row_visitor(void *context, size_t column_count, const char *const *names,
                         const sql_value *values);

/* Runs the statements of `sql`. One that would write anything, anywhere, is an error. */
bool store_query(store *self, const profile *loaded, const char *sql, row_visitor *visit,
                 void *context, error *failure);

/* Writes a copy of the profile, with mode 0600, in which those three are ordinary tables. It is
 * still a profile. A file at `path` is replaced only once the copy is whole. */
bool store_export(store *self, const profile *loaded, const char *path, error *failure);
