#include "common/store/rows.h"

#include "common/store/database.h"

static bool is_text(field_type type)
{
    return type == FIELD_CHOICE || type == FIELD_TEXT || type == FIELD_TEXT_OR_NULL;
}

static const char *sql_type_of(const field *self)
{
    return self->type == FIELD_BLOB ? "BLOB" : is_text(self->type) ? "TEXT" : "INTEGER";
}

char *table_definition(const table_layout *self, const char *schema)
{
    text_builder sql;
    fprintf(text_begin(&sql), "CREATE TABLE %s.%s (id INTEGER PRIMARY KEY", schema, self->name);
    for (const field *each = self->fields; each < self->fields + self->field_count; each++)
        fprintf(sql.out, ", %s %s", each->name, sql_type_of(each));
    fputs(");", sql.out);
    return text_finish(&sql);
}

/* With `name` NULL, tells whether the table itself is there. */
static bool has_column(const table_layout *self, sqlite3 *database, const char *schema,
                       const char *name)
{
    /* Any other failure must not pass for an old file. It shows when the table is read. */
    return sqlite3_table_column_metadata(database, schema, self->name, name, NULL, NULL, NULL, NULL,
                                         NULL) != SQLITE_ERROR;
}

bool table_exists(const table_layout *self, sqlite3 *database, const char *schema)
{
    return has_column(self, database, schema, NULL);
}

static bool lacks_added(const table_layout *self, sqlite3 *database, const char *schema,
                        const field *each)
{
    return each->is_added && !has_column(self, database, schema, each->name);
}

int table_upgrade(const table_layout *self, sqlite3 *database, const char *schema)
{
    if (self->is_added && !table_exists(self, database, schema)) {
        SCOPED char *definition = table_definition(self, schema);
        return database_run(database, "%s", definition);
    }
    int code = SQLITE_OK;
    for (const field *each = self->fields; each < self->fields + self->field_count; each++)
        if (code == SQLITE_OK && lacks_added(self, database, schema, each))
            code = database_run(database, "ALTER TABLE %s.%s ADD COLUMN %s %s", schema, self->name,
                                each->name, sql_type_of(each));
    return code;
}

int table_shadow(const table_layout *self, sqlite3 *database)
{
    const char *name = self->name;
    bool exists = table_exists(self, database, "main"), is_outdated = self->is_added && !exists;
    for (size_t i = 0; i < self->field_count; i++)
        is_outdated |= lacks_added(self, database, "main", &self->fields[i]);
    if (!is_outdated || table_exists(self, database, "temp"))
        return SQLITE_OK;
    int code = SQLITE_OK;
    /* Each row gets its id back as its rowid, by way of the negative so that no two collide. */
    if (exists)
        code = database_run(database,
                            "CREATE TEMP TABLE %s AS SELECT * FROM main.%s;"
                            "UPDATE temp.%s SET rowid = -id; UPDATE temp.%s SET rowid = id",
                            name, name, name, name);
    return code == SQLITE_OK ? table_upgrade(self, database, "temp") : code;
}

static const void *value_in(const field *self, const void *row)
{
    return (const char *)row + self->offset;
}

static int64_t integer_in(const field *self, const void *row)
{
    const void *value = value_in(self, row);
    switch (self->type) {
    case FIELD_U64:
    case FIELD_U64_OR_NULL:
    case FIELD_LONG_ID:
        return (int64_t) * (const uint64_t *)value;
    case FIELD_I32:
        return *(const int32_t *)value;
    case FIELD_BOOL:
        return *(const bool *)value;
    default:
        return *(const uint32_t *)value;
    }
}

static bool is_null(const field *self, const void *row)
{
    if (self->type == FIELD_U64_OR_NULL)
        return (uint64_t)integer_in(self, row) == FIELD_NULL;
    return (self->type == FIELD_ID || self->type == FIELD_LONG_ID) && integer_in(self, row) == 0;
}

static const char *text_in(const field *self, const void *row)
{
    if (self->type == FIELD_CHOICE) {
        assert(self->choices[integer_in(self, row)] != NULL);
        return self->choices[integer_in(self, row)];
    }
    const char *text = *(const char *const *)value_in(self, row);
    return text == NULL && self->type == FIELD_TEXT ? "" : text;
}

static int prepare(sqlite3 *database, text_builder *sql, sqlite3_stmt **statement)
{
    SCOPED char *text = text_finish(sql);
    return sqlite3_prepare_v2(database, text, -1, statement, NULL);
}

static int bind(const field *self, const void *row, sqlite3_stmt *statement, int place)
{
    if (is_text(self->type))
        return sqlite3_bind_text(statement, place, text_in(self, row), -1, SQLITE_STATIC);
    if (self->type == FIELD_BLOB) {
        const blob *data = value_in(self, row);
        return sqlite3_bind_blob64(statement, place, data->bytes, data->size, SQLITE_STATIC);
    }
    if (is_null(self, row))
        return sqlite3_bind_null(statement, place);
    return sqlite3_bind_int64(statement, place, integer_in(self, row));
}

int table_write_row(const table_layout *self, sqlite3 *database, sqlite3_stmt **statement,
                    uint64_t id, const void *row)
{
    int code = SQLITE_OK;
    if (*statement == NULL) {
        text_builder sql;
        fprintf(text_begin(&sql), "REPLACE INTO %s VALUES (?", self->name);
        for (size_t i = 0; i < self->field_count; i++)
            fputs(", ?", sql.out);
        fputs(")", sql.out);
        code = prepare(database, &sql, statement);
    }
    code = code ?: sqlite3_bind_int64(*statement, 1, (int64_t)id);
    for (size_t i = 0; i < self->field_count && code == SQLITE_OK; i++)
        code = bind(&self->fields[i], row, *statement, (int)i + 2);
    if (code != SQLITE_OK)
        return code;
    sqlite3_step(*statement);
    return sqlite3_reset(*statement);
}

void field_answer(const field *self, const void *row, sqlite3_context *answer)
{
    assert(self->type != FIELD_BLOB);
    if (is_text(self->type))
        sqlite3_result_text(answer, text_in(self, row), -1,
                            self->type == FIELD_CHOICE ? SQLITE_STATIC : SQLITE_TRANSIENT);
    else if (!is_null(self, row))
        sqlite3_result_int64(answer, integer_in(self, row));
}

uint64_t table_hash_row(const table_layout *self, const void *row)
{
    uint64_t hash = 0;
    for (const field *each = self->fields; each < self->fields + self->field_count; each++) {
        const char *text = is_text(each->type) ? text_in(each, row) : NULL;
        uint64_t number = is_text(each->type) ? 0 : (uint64_t)integer_in(each, row);
        hash = text != NULL ? number_hash_bytes(hash, text, strlen(text))
                            : number_scramble(hash ^ number);
    }
    return hash | 1;
}

int table_select(const table_layout *self, sqlite3 *database, sqlite3_stmt **statement)
{
    text_builder sql;
    fputs("SELECT rowid", text_begin(&sql));
    for (const field *each = self->fields; each < self->fields + self->field_count; each++)
        fprintf(sql.out, ", %s", lacks_added(self, database, "main", each) ? "NULL" : each->name);
    fprintf(sql.out, " FROM main.%s ORDER BY rowid", self->name);
    return prepare(database, &sql, statement);
}

static bool read_integer(const field *self, int64_t integer, void *value)
{
    switch (self->type) {
    case FIELD_U64:
    case FIELD_U64_OR_NULL:
        *(uint64_t *)value = (uint64_t)integer;
        return true;
    case FIELD_I32:
        return (*(int32_t *)value = (int32_t)integer) == integer;
    case FIELD_BOOL:
        return (*(bool *)value = integer != 0) == integer;
    case FIELD_U32:
    case FIELD_ID:
        return (*(uint32_t *)value = (uint32_t)integer) == integer;
    default:
        return false;
    }
}

static bool read_text(const field *self, const char *text, string_pool *strings, void *value)
{
    if (text == NULL)
        memory_exhausted();
    if (self->type != FIELD_CHOICE) {
        *(const char **)value = string_pool_add(strings, text);
        return true;
    }
    for (uint32_t choice = 0; self->choices[choice] != NULL; choice++)
        if (strcmp(self->choices[choice], text) == 0)
            return *(uint32_t *)value = choice, true;
    return false;
}

static bool read_field(const field *self, sqlite3_stmt *statement, int place, string_pool *strings,
                       void *value)
{
    switch (sqlite3_column_type(statement, place)) {
    case SQLITE_INTEGER:
        return read_integer(self, sqlite3_column_int64(statement, place), value);
    case SQLITE_TEXT:
        return is_text(self->type) &&
               read_text(self, (const char *)sqlite3_column_text(statement, place), strings, value);
    case SQLITE_BLOB:
        if (self->type != FIELD_BLOB)
            return false;
        ((blob *)value)->bytes = (uint8_t *)sqlite3_column_blob(statement, place);
        ((blob *)value)->size = (size_t)sqlite3_column_bytes(statement, place);
        return true;
    case SQLITE_NULL:
        if (self->type == FIELD_U64_OR_NULL)
            return read_integer(self, (int64_t)FIELD_NULL, value);
        if (self->is_added && self->type == FIELD_TEXT)
            *(const char **)value = "";
        return self->is_added || self->type == FIELD_ID || self->type == FIELD_TEXT_OR_NULL;
    default:
        return false;
    }
}

bool table_read_row(const table_layout *self, sqlite3_stmt *statement, string_pool *strings,
                    void *row)
{
    for (size_t i = 0; i < self->field_count; i++) {
        const field *each = &self->fields[i];
        if (!read_field(each, statement, (int)i + 1, strings, (char *)row + each->offset))
            return false;
    }
    return true;
}
