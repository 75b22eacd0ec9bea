/* Adds a table and columns as a later version would, and reads files with and without them. */
#include "tests/support/store_fixture.h"

#include "common/store/database.h"
#include "common/store/unpacked.h"

typedef struct {
    uint32_t stack, warning;
    uint64_t bytes;
    const char *remark;
} finding;

typedef struct {
    profile base;
    ARRAY(finding) findings;
} later_profile;

#define ROW finding
static const field finding_fields[] = {
    ID_IN("stack", stack, catalog.stacks),
    FIELD(U32, "warning", warning),
    ADDED(U64, "bytes", bytes),
    ADDED(TEXT, "remark", remark),
};
#undef ROW

static const table_layout findings = {TABLE("findings", finding_fields), .is_added = true,
                                      .list_offset = offsetof(later_profile, findings),
                                      .row_bytes = sizeof(finding)};

static const char first_findings[] =
    "CREATE TABLE findings (id INTEGER PRIMARY KEY, stack INTEGER, warning INTEGER);"
    "INSERT INTO findings VALUES (1, 2, 1)";

typedef struct {
    recording *made;
    store *file;
    later_profile loaded;
    error failure;
} fixture;

static int set_up(void **state)
{
    fixture *self = *state = memory_allocate(1, sizeof *self);
    self->made = recording_start(4, 1 << 20);
    profile_warn(&self->made->summary, "the only warning");
    recording_add(self->made, 500);
    recording_finish(self->made);
    return 0;
}

static void unload(fixture *self)
{
    store_close(self->file);
    self->file = NULL;
    profile_free(&self->loaded.base);
    ARRAY_FREE(self->loaded.findings);
}

static int tear_down(void **state)
{
    fixture *self = *state;
    unload(self);
    recording_destroy(self->made);
    free(self);
    return 0;
}

static bool load(fixture *self)
{
    self->file = load_profile(self->made->path, &self->loaded.base);
    return load_list(self->file, &findings, &self->loaded.base, &self->failure);
}

/* Asks the reader's own connection, as --sql does. */
static uint64_t ask_upgraded(const fixture *self, const char *sql)
{
    uint64_t value;
    assert_int_equal(table_shadow(&findings, self->file->database), SQLITE_OK);
    assert_int_equal(database_get(self->file->database, sql, &value), SQLITE_OK);
    return value;
}

static void a_table_that_the_file_lacks_is_empty(void **state)
{
    fixture *self = *state;
    assert_true(load(self));
    assert_int_equal(self->loaded.base.format_version, STORE_FORMAT_VERSION);
    assert_int_equal(self->loaded.findings.count, 0);
    assert_int_equal(ask_upgraded(self, "SELECT count(bytes) + 1 FROM findings"), 1);
    assert_int_equal(
        ask_sqlite(self->made->path, "SELECT count(*) FROM sqlite_master WHERE name = 'findings'"),
        0);
}

static void a_column_that_the_file_lacks_is_zero_and_null_in_sql(void **state)
{
    fixture *self = *state;
    ask_sqlite(self->made->path, first_findings);
    assert_true(load(self));
    assert_int_equal(self->loaded.findings.items[0].bytes, 0);
    assert_string_equal(self->loaded.findings.items[0].remark, "");
    assert_int_equal(ask_upgraded(self, "SELECT stack FROM findings WHERE bytes IS NULL"), 2);
    assert_int_equal(ask_upgraded(self, "SELECT rowid FROM findings WHERE remark IS NULL"), 1);
    assert_int_equal(
        ask_sqlite(self->made->path, "SELECT count(*) FROM pragma_table_info('findings')"), 3);
}

static void an_upgraded_copy_holds_old_rows_and_new(void **state)
{
    fixture *self = *state;
    ask_sqlite(self->made->path, first_findings);
    sqlite3 *copy;
    sqlite3_stmt *insert = NULL;
    assert_int_equal(sqlite3_open(self->made->path, &copy), SQLITE_OK);
    database_distrust(copy);
    assert_int_equal(table_upgrade(&findings, copy, "main"), SQLITE_OK);
    assert_int_equal(table_write_row(&findings, copy, &insert, 2, &(finding){0, 1, 640, "lost"}),
                     SQLITE_OK);
    sqlite3_finalize(insert);
    sqlite3_close(copy);

    assert_true(load(self));
    assert_int_equal(self->loaded.findings.count, 2);
    assert_int_equal(self->loaded.findings.items[0].stack, 2);
    assert_int_equal(self->loaded.findings.items[1].bytes, 640);
    assert_string_equal(self->loaded.findings.items[1].remark, "lost");
}

static void the_ids_of_an_added_table_are_checked(void **state)
{
    fixture *self = *state;
    static const char *const forgeries[] = {
        "UPDATE findings SET stack = (SELECT stack_count + 1 FROM run)",
        "UPDATE findings SET warning = NULL",
        "UPDATE findings SET id = 2",
        "ALTER TABLE findings RENAME COLUMN stack TO other",
    };
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        ask_sqlite(self->made->path, "DROP TABLE IF EXISTS findings");
        ask_sqlite(self->made->path, first_findings);
        ask_sqlite(self->made->path, forgeries[i]);
        assert_false(load(self));
        assert_contains(self->failure.text, "damaged");
        unload(self);
    }
}

static void a_newer_file_is_refused_even_while_it_is_written(void **state)
{
    fixture *self = *state;
    ask_sqlite(self->made->path, "PRAGMA user_version = 99");
    int lock = open(self->made->path, O_RDWR | O_CLOEXEC);
    assert_true(store_lock(lock));
    assert_null(store_open(self->made->path, &self->failure));
    assert_contains(self->failure.text, "upgrade heapprof");
    close(lock);
}

static void every_kind_of_event_has_a_name_in_sql(void **state)
{
    (void)state;
    const field *kind = unpacked_tables[UNPACKED_EVENTS].fields;
    while (strcmp(kind->name, "kind") != 0)
        kind++;
    for (size_t i = 0; i < EVENT_KINDS; i++)
        assert_non_null(kind->choices[i]);
}

#define WITH_FILE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FILE(a_table_that_the_file_lacks_is_empty),
        WITH_FILE(a_column_that_the_file_lacks_is_zero_and_null_in_sql),
        WITH_FILE(an_upgraded_copy_holds_old_rows_and_new),
        WITH_FILE(the_ids_of_an_added_table_are_checked),
        WITH_FILE(a_newer_file_is_refused_even_while_it_is_written),
        cmocka_unit_test(every_kind_of_event_has_a_name_in_sql),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
