#include "common/store/sql.h"
#include "common/base/staged_file.h"

#include "common/store/unpacked.h"

typedef struct {
    store *source;
    const profile *loaded;
    error *failure;
    bool events_failed; /* and `failure` says why */
    bool joins_blocks;  /* the statement being prepared matches events by block */
    bool refused;
} query;

/* ---- `events`, as a virtual table that decodes as it goes. */

typedef struct {
    sqlite3_vtab base;
    query *owner;
} events_table;

typedef struct {
    sqlite3_vtab_cursor base;
    event_rows rows;
} events_cursor;

static const table_layout *const events_layout = &unpacked_tables[UNPACKED_EVENTS];

static int events_connect(sqlite3 *database, void *owner, int count, const char *const *arguments,
                          sqlite3_vtab **out, char **message)
{
    (void)count, (void)arguments, (void)message;
    SCOPED char *definition = table_definition(events_layout, "main");
    int code = sqlite3_declare_vtab(database, definition);
    if (code == SQLITE_OK) {
        events_table *self = memory_allocate(1, sizeof *self);
        self->owner = owner;
        *out = &self->base;
    }
    return code;
}

static int events_disconnect(sqlite3_vtab *self)
{
    free(self);
    return SQLITE_OK;
}

static bool is_constant(sqlite3_index_info *plan, int constraint)
{
#if SQLITE_VERSION_NUMBER >= 3038000
    sqlite3_value *value;
    return sqlite3_vtab_rhs_value(plan, constraint, &value) == SQLITE_OK;
#else
    (void)plan, (void)constraint;
    return false;
#endif
}

static int events_plan(sqlite3_vtab *self, sqlite3_index_info *plan)
{
    for (int i = 0; i < plan->nConstraint; i++) {
        int place = plan->aConstraint[i].iColumn;
        if (place > 0 && plan->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_EQ &&
            !is_constant(plan, i) && strcmp(events_layout->fields[place - 1].name, "block") == 0)
            ((events_table *)self)->owner->joins_blocks = true;
    }
    /* So costly that the planner makes it the outer loop, and reads it once. */
    plan->estimatedCost = 1e12;
    plan->estimatedRows = 100000000;
    plan->orderByConsumed =
        plan->nOrderBy == 1 && plan->aOrderBy[0].iColumn <= 0 && !plan->aOrderBy[0].desc;
    return SQLITE_OK;
}

static int events_open(UNUSED sqlite3_vtab *self, sqlite3_vtab_cursor **out)
{
    *out = memory_allocate(1, sizeof(events_cursor));
    return SQLITE_OK;
}

static event_rows *rows_of(sqlite3_vtab_cursor *cursor)
{
    return &((events_cursor *)cursor)->rows;
}

static int events_close(sqlite3_vtab_cursor *cursor)
{
    event_rows_close(rows_of(cursor));
    free(cursor);
    return SQLITE_OK;
}

static int events_next(sqlite3_vtab_cursor *cursor)
{
    query *owner = ((events_table *)cursor->pVtab)->owner;
    owner->events_failed = !event_rows_next(rows_of(cursor), owner->failure);
    return owner->events_failed ? SQLITE_ERROR : SQLITE_OK;
}

static int events_rewind(sqlite3_vtab_cursor *cursor, UNUSED int plan, UNUSED const char *plan_text,
                         UNUSED int count, UNUSED sqlite3_value **arguments)
{
    query *owner = ((events_table *)cursor->pVtab)->owner;
    event_rows_close(rows_of(cursor));
    *rows_of(cursor) = event_rows_open(owner->source, &owner->loaded->catalog);
    return events_next(cursor);
}

static int events_at_end(sqlite3_vtab_cursor *cursor)
{
    return rows_of(cursor)->at_end;
}

static int events_column(sqlite3_vtab_cursor *cursor, sqlite3_context *answer, int place)
{
    if (place == 0)
        sqlite3_result_int64(answer, (int64_t)rows_of(cursor)->id);
    else
        field_answer(&events_layout->fields[place - 1], &rows_of(cursor)->row, answer);
    return SQLITE_OK;
}

static int events_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id)
{
    *id = (sqlite3_int64)rows_of(cursor)->id;
    return SQLITE_OK;
}

/* With no xCreate, the table exists under the module's name, and no file can make another. */
static const sqlite3_module events_module = {
    .xConnect = events_connect,
    .xBestIndex = events_plan,
    .xDisconnect = events_disconnect,
    .xOpen = events_open,
    .xClose = events_close,
    .xFilter = events_rewind,
    .xNext = events_next,
    .xEof = events_at_end,
    .xColumn = events_column,
    .xRowid = events_id,
};

/* ---- Running statements. */

/* Refuses what sqlite3_stmt_readonly lets through. A pragma can act while it is being prepared. */
static int authorize(void *context, int action, const char *first, UNUSED const char *second,
                     UNUSED const char *schema, UNUSED const char *trigger)
{
    static const char *const harmless[] = {"table_info", "table_xinfo", "table_list",
                                           "integrity_check"};
    bool allowed = action != SQLITE_ATTACH && action != SQLITE_DETACH && action != SQLITE_PRAGMA &&
                   action != SQLITE_TRANSACTION && action != SQLITE_SAVEPOINT;
    for (size_t i = 0; action == SQLITE_PRAGMA && i < COUNT_OF(harmless); i++)
        allowed |= sqlite3_stricmp(first, harmless[i]) == 0;
    ((query *)context)->refused |= !allowed;
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

static bool fail(const query *self, int code)
{
    const store *source = self->source;
    if (self->events_failed)
        return false;
    if (self->refused)
        return error_set(self->failure, "%s: SQL on a profile is read-only", source->name);
    if (code == SQLITE_CORRUPT)
        return database_fail(source, code, self->failure);
    return error_set(self->failure, "%s: SQL error: %s", source->name,
                     sqlite3_errmsg(source->database));
}

static int unpack(query *self, unpacked_kind kind)
{
    sqlite3 *database = self->source->database;
    int code = unpacked_write(kind, self->source, self->loaded, database, "temp", self->failure);
    self->events_failed = code == SQLITE_ABORT;
    return code;
}

static int prepare(query *self, const char **sql, sqlite3_stmt **statement)
{
    sqlite3 *database = self->source->database;
    self->joins_blocks = false;
    const char *rest = NULL;
    int code = sqlite3_prepare_v2(database, *sql, -1, statement, &rest);
    if (code == SQLITE_OK && self->joins_blocks) {
        /* SQLite can index only a real table, and without an index the join is quadratic. */
        sqlite3_finalize(*statement);
        *statement = NULL;
        sqlite3_create_module(database, "events", NULL, NULL);
        code = unpack(self, UNPACKED_EVENTS);
        code =
            code ?: database_run(database, "CREATE INDEX temp.events_by_block ON events (block)");
        code = code ?: sqlite3_prepare_v2(database, *sql, -1, statement, &rest);
    }
    *sql = rest;
    if (code != SQLITE_OK || sqlite3_stmt_readonly(*statement))
        return code;
    self->refused = true;
    return SQLITE_AUTH;
}

static sql_value read_value(sqlite3_stmt *statement, int place)
{
    static const sql_type types[] = {[SQLITE_INTEGER] = SQL_INTEGER,
                                     [SQLITE_FLOAT] = SQL_REAL,
                                     [SQLITE_TEXT] = SQL_TEXT,
                                     [SQLITE_BLOB] = SQL_BLOB,
                                     [SQLITE_NULL] = SQL_NULL};
    sql_type type = types[sqlite3_column_type(statement, place)];
    const char *text = (const char *)sqlite3_column_text(statement, place) ?: "";
    return (sql_value){type, text, (size_t)sqlite3_column_bytes(statement, place)};
}

/* Returns SQLITE_OK at the last row, and SQLITE_ROW if the visitor has had enough before it. */
static int visit_rows(sqlite3_stmt *statement, row_visitor *visit, void *context)
{
    /* The first step comes first, since it may prepare the statement again and move its names. */
    int code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        return code;
    size_t count = (size_t)sqlite3_column_count(statement);
    SCOPED const char **names = memory_allocate(count, sizeof(const char *));
    SCOPED sql_value *values = memory_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        names[i] = sqlite3_column_name(statement, (int)i);

    bool wanted = visit(context, count, names, NULL);
    while (wanted && code == SQLITE_ROW) {
        for (size_t i = 0; i < count; i++)
            values[i] = read_value(statement, (int)i);
        if ((wanted = visit(context, count, names, values)))
            code = sqlite3_step(statement);
    }
    return !wanted ? SQLITE_ROW : code == SQLITE_DONE ? SQLITE_OK : code;
}

static int add_tables(query *self, const char *sql)
{
    sqlite3 *database = self->source->database;
    int code = sqlite3_create_module(database, "events", &events_module, self);
    for (table_kind kind = 0; kind < TABLE_KINDS && code == SQLITE_OK; kind++)
        code = table_shadow(&schema_tables[kind], database);
    /* The file's own views are switched off, so `frames` is defined again here. */
    code = code ?: database_run(database, "CREATE TEMP VIEW IF NOT EXISTS %s", schema_frames_view);
    /* These can have a million rows, so they are made only for a query that names them. */
    for (unpacked_kind kind = 0; kind < UNPACKED_EVENTS && code == SQLITE_OK; kind++)
        if (strcasestr(sql, unpacked_tables[kind].name) != NULL)
            code = unpack(self, kind);
    return code;
}

bool store_query(store *self, const profile *loaded, const char *sql, row_visitor *visit,
                 void *context, error *failure)
{
    assert(self->writer == NULL);
    query state = {.source = self, .loaded = loaded, .failure = failure};
    int code = add_tables(&state, sql);
    bool fine = code == SQLITE_OK || fail(&state, code), ran = false;
    sqlite3_set_authorizer(self->database, authorize, &state);
    while (code == SQLITE_OK && *sql != 0) {
        sqlite3_stmt *statement = NULL;
        code = prepare(&state, &sql, &statement);
        if (code == SQLITE_OK && statement != NULL) {
            code = visit_rows(statement, visit, context);
            ran = true;
        }
        fine = code == SQLITE_OK || code == SQLITE_ROW || fail(&state, code);
        sqlite3_finalize(statement);
    }
    sqlite3_set_authorizer(self->database, NULL, NULL);
    sqlite3_create_module(self->database, "events", NULL, NULL);
    database_run(self->database, "DROP TABLE IF EXISTS temp.events");
    return fine && (ran || error_set(failure, "%s: the SQL query is empty", self->name));
}

/* ---- A copy of the file, with the packed tables written out. */

static int copy_file(store *source, sqlite3 *copy)
{
    int code = database_run(copy, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
    if (code != SQLITE_OK)
        return code;
    sqlite3_backup *backup = sqlite3_backup_init(copy, "main", source->database, "main");
    if (backup == NULL)
        return sqlite3_errcode(copy);
    sqlite3_backup_step(backup, -1);
    code = sqlite3_backup_finish(backup);
    /* The copy of a running profile is in WAL mode too. SQLite must read it to notice that, and
     * only then can it leave that mode. */
    return code != SQLITE_OK
               ? code
               : database_run(copy, "SELECT 1 FROM run; PRAGMA journal_mode = MEMORY");
}

/* No recorder will ever finish the copy of an unfinished profile. */
static int mark_unfinished(const store *source, sqlite3 *copy)
{
    return database_run(copy,
                        "INSERT INTO warnings (text) SELECT %Q FROM run WHERE state = 'running';"
                        "UPDATE run SET state = 'truncated' WHERE state = 'running'",
                        source->recorder_gone ? database_recorder_gone_warning
                                              : "this is a copy, taken before the run ended");
}

static bool fill_copy(store *source, const profile *loaded, store *copy, error *failure)
{
    database_distrust(copy->database);
    int code = copy_file(source, copy->database);
    code = code ?: database_run(copy->database, "BEGIN");
    for (table_kind kind = 0; kind < TABLE_KINDS && code == SQLITE_OK; kind++)
        code = table_upgrade(&schema_tables[kind], copy->database, "main");
    for (unpacked_kind kind = 0; kind < UNPACKED_KINDS && code == SQLITE_OK; kind++)
        code = unpacked_write(kind, source, loaded, copy->database, "main", failure);
    code = code ?: mark_unfinished(source, copy->database);
    code = code ?: database_run(copy->database, "COMMIT");
    if (code == SQLITE_OK || code == SQLITE_ABORT)
        return code == SQLITE_OK;
    bool is_disk = code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_CANTOPEN;
    return database_fail(is_disk ? copy : source, code, failure);
}

static bool check_destination(const store *source, const char *path, error *failure)
{
    struct stat existing, own;
    if (stat(path, &existing) != 0)
        return true;
    if (!S_ISREG(existing.st_mode))
        return error_set(failure, "%s: a SQLite database can only go to a regular file", path);
    if (fstat(source->descriptor, &own) == 0 && own.st_dev == existing.st_dev &&
        own.st_ino == existing.st_ino)
        return error_set(failure, "%s: this is the profile being read; choose another name", path);
    /* SQLite would apply the old file's log to the new one. */
    if (database_has_log(path))
        return error_set(
            failure, "%s: it is in use, or its -wal file is left over; choose another name", path);
    return true;
}

bool store_export(store *self, const profile *loaded, const char *path, error *failure)
{
    assert(self->writer == NULL);
    if (!check_destination(self, path, failure))
        return false;
    int descriptor = staged_file_open(path);
    if (descriptor < 0)
        return error_set(failure, "%s: %s", path, strerror(errno));

    store *copy = database_new_store(path);
    copy->descriptor = descriptor;
    copy->is_written = true;
    bool fine = database_connect(copy, staged_file_temporary_path(), "mode=rw", failure) &&
                fill_copy(self, loaded, copy, failure);
    database_free_store(copy);
    return staged_file_finish(path, fine) ||
           (fine && error_set(failure, "%s: %s", path, strerror(errno)));
}
