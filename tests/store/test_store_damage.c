#include "tests/support/store_fixture.h"

typedef struct {
    recording *made;
    uint8_t *bytes;
    size_t size;
    error failure;
} original;

static int set_up(void **state)
{
    original *self = *state = memory_allocate(1, sizeof *self);
    self->made = recording_start(9, 1 << 20);
    recording_add(self->made, 20000);
    recording_finish(self->made);
    self->size = recording_scan(self->made, false).bytes;
    self->bytes = memory_allocate(self->size, 1);
    FILE *file = fopen(self->made->path, "rb");
    assert_int_equal(fread(self->bytes, 1, self->size, file), self->size);
    return fclose(file);
}

static int tear_down(void **state)
{
    original *self = *state;
    recording_destroy(self->made);
    free(self->bytes);
    free(self);
    return 0;
}

static void replace_file(const original *self, const void *bytes, size_t size)
{
    FILE *file = fopen(self->made->path, "wb");
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static bool add_to_tally(void *context, const event *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tally_add(context, &events[i]);
    return true;
}

/* Reads all of a file as the analyzer would. Returns its error, which is one line, or "". */
static const char *read_all(original *self, const char *path)
{
    profile loaded;
    profile_init(&loaded);
    self->failure.text[0] = 0;
    store *file = store_open(path, &self->failure);
    bool fine = file != NULL && store_load(file, &loaded, &self->failure);
    if (fine) {
        tally *sums = tally_create(&loaded.catalog, loaded.run.sample_bytes);
        fine = store_replay(file, &loaded.catalog, 0, add_to_tally, sums, &self->failure);
        tally_read(sums, loaded.run.duration_ns, &loaded.figures);
        tally_destroy(sums);
    }
    store_close(file);
    profile_free(&loaded);
    assert_int_equal(strncmp(self->failure.text, path, strlen(path)) == 0, !fine);
    assert_null(strchr(self->failure.text, '\n'));
    return self->failure.text;
}

static void what_is_no_profile_gets_one_clear_line(void **state)
{
    original *self = *state;
    const char *path = self->made->path;
    assert_contains(read_all(self, self->made->folder), "is a directory");
    unlink(path);
    assert_contains(read_all(self, path), "No such file");
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_contains(read_all(self, path), "not a regular file");
    unlink(path);
    replace_file(self, "", 0);
    assert_contains(read_all(self, path), "is empty");
    ask_sqlite(path, "CREATE TABLE sites (x)");
    assert_contains(read_all(self, path), "a SQLite database, but not a heapprof profile");
    replace_file(self, self->bytes + 1, 5000);
    assert_contains(read_all(self, path), ": not a heapprof profile");
    replace_file(self, self->bytes, self->size / 2);
    assert_contains(read_all(self, path), "damaged");
    replace_file(self, self->bytes, self->size);
    ask_sqlite(path, "PRAGMA user_version = 99");
    assert_contains(read_all(self, path), "format version 99 is newer");
}

static void every_broken_promise_is_found(void **state)
{
    original *self = *state;
    static const char *const forgeries[] = {
        "DROP TABLE threads",
        ("DROP TABLE warnings; CREATE VIEW warnings AS WITH RECURSIVE n(rowid, text) AS "
         "(SELECT 1, '' UNION ALL SELECT rowid + 1, text FROM n) SELECT * FROM n"),
        "DROP TABLE warnings; CREATE TABLE warnings (id INTEGER PRIMARY KEY, text AS (hex(id)))",
        "DROP TABLE warnings; CREATE VIRTUAL TABLE warnings USING fts4(text)",
        "UPDATE run SET state = 'paused'",
        "UPDATE run SET origin_count = 4000000000",
        "UPDATE run SET stack_count = stack_count + 1",
        "UPDATE run SET peak_origin = origin_count + 1",
        "UPDATE processes SET parent = id WHERE id = 2",
        "UPDATE processes SET command = NULL",
        "UPDATE processes SET pid = 1 << 40",
        "UPDATE threads SET process = 9999",
        "UPDATE marks SET process = 9999",
        "UPDATE timeline SET process = 9999 WHERE id = 5",
        "UPDATE timeline SET time_ns = 1 << 60 WHERE id = 5",
        "UPDATE span_paths SET parent = id",
        "UPDATE span_paths SET name = x'00'",
        "DELETE FROM span_paths WHERE id = 2",
        ("WITH RECURSIVE n(id) AS (SELECT max(id) FROM span_paths UNION ALL SELECT id + 1 FROM n "
         "LIMIT 5000) INSERT INTO span_paths SELECT id + 1, id, 'deep', 0 FROM n"),
        "UPDATE spans SET id = id + 1000000",
        "UPDATE worst_calls SET span = 1",
        "UPDATE worst_calls SET thread = 9999",
        "UPDATE modules SET build_id = '../../x'",
        "UPDATE locations SET module = 2",
        "DELETE FROM location_frames WHERE location = (SELECT max(id) FROM locations)",
        "UPDATE location_frames SET function = 9999",
        "UPDATE location_frames SET depth = 1",
        "DELETE FROM names WHERE id > 1",
        "DELETE FROM pages WHERE kind = 'costs'",
        "UPDATE pages SET row_count = row_count - 1 WHERE kind = 'costs'",
        "UPDATE pages SET row_count = 4000000000 WHERE kind = 'history'",
        "UPDATE pages SET time_ns = 0",
        "UPDATE pages SET data = x''",
        "DELETE FROM chunks WHERE id = 2",
        "UPDATE chunks SET data = NULL",
        "UPDATE chunks SET data = substr(data, 2)",
    };
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        replace_file(self, self->bytes, self->size);
        ask_sqlite(self->made->path, forgeries[i]);
        if (strstr(read_all(self, self->made->path), "damaged") == NULL)
            fail_msg("%s: \"%s\"", forgeries[i], self->failure.text);
    }
}

/* Pages have checksums, so these are forged by committing a summary that is wrong. */
static void every_broken_promise_in_a_page_is_found(void **state)
{
    enum { FORGERIES = 11 };
    for (size_t forgery = 0; forgery < FORGERIES; forgery++) {
        recording *made = recording_start(10, 1 << 30);
        recording_add(made, 3000);
        run_catalog *catalog = &made->summary.catalog;
        figures *sums = &made->summary.figures;
        tally_read(made->sums, made->run.time_ns + 200000000, sums);
        snapshot *taken = &sums->history.items[sums->history.count - 1];
        origin *source = ARRAY_PUSH(catalog->origins);
        *source = (origin){.process = 1};
        ARRAY_EXTEND(sums->origins, catalog->origins.count);
        const struct {
            uint32_t *field;
            size_t value;
        } changes[FORGERIES - 1] = {
            {&catalog->stacks.items[5].parent, 5},
            {&catalog->stacks.items[5].location, 0},
            {&catalog->stacks.items[5].location, catalog->locations.count},
            {&source->process, catalog->processes.count},
            {&source->stack, catalog->stacks.count},
            {&source->span, catalog->spans.count},
            {&source->kind, ORIGIN_KINDS},
            {&source->kind, ORIGIN_COUNT}, /* with no name */
            {&taken->holdings.items[1].origin, taken->holdings.items[0].origin},
            {&taken->holdings.items[taken->holdings.count - 1].origin, catalog->origins.count},
        };
        if (forgery < COUNT_OF(changes))
            *changes[forgery].field = (uint32_t)changes[forgery].value;
        for (uint32_t id = catalog->stacks.count; forgery == COUNT_OF(changes) && id < 300000; id++)
            *ARRAY_PUSH(catalog->stacks) = (stack_node){id - 1, 1};
        assert_true(recording_store(made));
        recording_close(made);
        assert_contains(read_all(*state, made->path), "damaged");
        recording_destroy(made);
    }
}

/* These origins take 600 MB once loaded, and thousands of times less in the file. */
static void a_very_repetitive_profile_is_read(void **state)
{
    enum { ORIGINS = 600000000 / (sizeof(origin) + sizeof(cost)) };
    static cost nothing[COST_PAGE_ORIGINS];
    recording *made = recording_start(11, 1 << 30);
    run_catalog *catalog = &made->summary.catalog;
    while (catalog->origins.count < ORIGINS)
        *ARRAY_PUSH(catalog->origins) = (origin){.process = 1};
    for (uint32_t first = 1; first < ORIGINS; first += COST_PAGE_ORIGINS)
        cost_book_update(&made->costs, catalog,
                         &(cost_page){first,
                                      (uint32_t)number_min(ORIGINS - first, COST_PAGE_ORIGINS),
                                      .costs = nothing});
    assert_true(recording_store(made));
    recording_close(made);
    assert_true(recording_scan(made, false).bytes < 1 << 20);

    /* A replay leaves the costs packed, which spares this test most of that memory. */
    profile loaded;
    profile_init(&loaded);
    store *file = store_open(made->path, &made->failure);
    assert_true(store_load_for_replay(file, &loaded, &made->failure));
    assert_int_equal(loaded.catalog.origins.count, ORIGINS);
    store_close(file);
    profile_free(&loaded);
    recording_destroy(made);
    (void)state;
}

static void pages_that_no_memory_could_hold_are_refused_unopened(void **state)
{
    original *self = *state;
    replace_file(self, self->bytes, self->size);
    ask_sqlite(self->made->path,
               "UPDATE run SET origin_count = 4000000000; DELETE FROM pages WHERE kind = 'history';"
               "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 64)"
               "INSERT INTO pages SELECT 4 * i, 'history', 4000000000, i, 0, x'00' FROM n");
    assert_contains(read_all(self, self->made->path), "unpack to 3.7 TiB, and this machine has");
}

static void a_user_may_add_indexes_views_and_tables(void **state)
{
    original *self = *state;
    replace_file(self, self->bytes, self->size);
    ask_sqlite(self->made->path, "CREATE INDEX by_process ON timeline (process);"
                                 "CREATE VIEW big AS SELECT * FROM sites; CREATE TABLE notes (x);"
                                 "ALTER TABLE run ADD COLUMN note; VACUUM");
    assert_string_equal(read_all(self, self->made->path), "");
}

static void randomly_damaged_files_are_read_or_refused(void **state)
{
    enum { FILES = 400 };
    original *self = *state;
    random_run *dice = &self->made->run;
    uint8_t *bytes = memory_allocate(self->size, 1);
    size_t refused = 0;
    for (size_t round = 0; round < FILES; round++) {
        memcpy(bytes, self->bytes, self->size);
        for (uint32_t left = 1 + random_below(dice, 12); left > 0; left--) {
            size_t at = random_below(dice, self->size), page = at / 4096 * 4096;
            if (round % 4 == 0)
                at = page + at % 24; /* a page's header */
            if (round % 16 == 1)
                memmove(bytes + page, bytes + (size_t)random_below(dice, self->size / 4096) * 4096,
                        4096);
            else
                bytes[at] = (uint8_t)random_below(dice, 256);
        }
        replace_file(self, bytes, self->size);
        refused += read_all(self, self->made->path)[0] != 0;
    }
    assert_in_range(refused, FILES / 2, FILES - 1);
    free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_profile_gets_one_clear_line),
        cmocka_unit_test(every_broken_promise_is_found),
        cmocka_unit_test(every_broken_promise_in_a_page_is_found),
        cmocka_unit_test(a_very_repetitive_profile_is_read),
        cmocka_unit_test(pages_that_no_memory_could_hold_are_refused_unopened),
        cmocka_unit_test(a_user_may_add_indexes_views_and_tables),
        cmocka_unit_test(randomly_damaged_files_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
