/* Moves structs to and from a table's rows, by a description of its columns. Every table also has
 * `id`, its INTEGER PRIMARY KEY, which is no part of the struct. */
#pragma once

#include <sqlite3.h>

#include "common/base/string_pool.h"

#define FIELD_NULL UINT64_MAX

typedef enum {
    FIELD_U64,         /* from 2^63 on, SQLite shows it as negative */
    FIELD_U64_OR_NULL, /* a uint64_t that is FIELD_NULL for a figure that was not measured */
    FIELD_U32,
    FIELD_I32,
    FIELD_BOOL,
    FIELD_ID,      /* a uint32_t whose 0 is NULL */
    FIELD_LONG_ID, /* a uint64_t whose 0 is NULL; never read back */
    FIELD_CHOICE,  /* an enum, stored as its name */
    FIELD_TEXT,
    FIELD_TEXT_OR_NULL,
    FIELD_BLOB, /* a `blob`; when read, it lasts until the next row is */
} field_type;

typedef struct {
    const char *name;
    field_type type;
    size_t offset;
    const char *const *choices; /* ends with NULL */
    bool is_added;              /* since the first release: in a file without it, it reads as 0 */
    /* For the loader to check: the offset in the profile of the catalog's array that
     * this id indexes, or 0. */
    size_t link_offset;
} field;

/* For a list of fields, which first defines ROW as its struct. */
/* clang-format off */
#define FIELD_PARTS(kind, label, member)                                                           \
    .name = (label), .type = FIELD_##kind, .offset = offsetof(ROW, member)
#define FIELD(kind, label, member) {FIELD_PARTS(kind, label, member)}
#define FIGURE(label, member) FIELD(U64, label, member)
#define CHOICE(label, member, names) {FIELD_PARTS(CHOICE, label, member), .choices = (names)}
/* A column that a released table has gained. It goes last. */
#define ADDED(kind, label, member) {FIELD_PARTS(kind, label, member), .is_added = true}
#define ADDED_CHOICE(label, member, names)                                                         \
    {FIELD_PARTS(CHOICE, label, member), .choices = (names), .is_added = true}
/* clang-format on */

typedef struct {
    const char *name;
    const field *fields;
    size_t field_count;
    bool is_added; /* since the first release: in a file without it, it reads as empty */
    /* For a list, which is a table that holds one ARRAY of the profile: see schema.h. */
    size_t list_offset, row_bytes;
    bool is_by_id;        /* the ARRAY is one of the catalog's, so item N is the row of id N */
    bool is_part;         /* the ARRAY is in each inspection */
    unsigned linked_kind; /* of a part: the table that its `link` refers to, or 0 */
} table_layout;

/* Starts the initializer of a table. */
#define TABLE(label, list) .name = (label), .fields = (list), .field_count = COUNT_OF(list)

/* Returns the statement that makes the table in `schema`, which the caller frees. */
char *table_definition(const table_layout *self, const char *schema);

/* Returns an SQLite code. `*statement` is prepared if it is NULL, and the caller finalizes it. */
int table_write_row(const table_layout *self, sqlite3 *database, sqlite3_stmt **statement,
                    uint64_t id, const void *row);

/* Gives one value of a row, but no blob, as the answer of a virtual table. */
void field_answer(const field *self, const void *row, sqlite3_context *answer);

/* A hash of the row's values, which tells whether it has changed. Never 0. */
uint64_t table_hash_row(const table_layout *self, const void *row);

/* Gives the table in `schema` the added columns that it lacks, as NULL, or creates it if it is an
 * added table. For copies only: a profile is never upgraded in place. Returns an SQLite code. */
int table_upgrade(const table_layout *self, sqlite3 *database, const char *schema);

/* If the file's table needs an upgrade, hides it from this connection's queries behind an upgraded
 * temporary copy. Returns an SQLite code. */
int table_shadow(const table_layout *self, sqlite3 *database);

/* Whether `schema` has the table. */
bool table_exists(const table_layout *self, sqlite3 *database, const char *schema);

/* Prepares to read the rows in order, with NULL for an added column that the file lacks. Returns an
 * SQLite code. */
int table_select(const table_layout *self, sqlite3 *database, sqlite3_stmt **statement);

/* Reads the current row of table_select into a zeroed struct. Returns false if a value does not
 * suit its field. */
bool table_read_row(const table_layout *self, sqlite3_stmt *statement, string_pool *strings,
                    void *row);
