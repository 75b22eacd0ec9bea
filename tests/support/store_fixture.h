/* Records a random run into a file in a folder of its own, as the recorder would. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <setjmp.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "common/model/tally.h"
#include "common/store/cost_book.h"
#include "common/store/store.h"
#include "tests/support/random_run.h"

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (strstr(text, part) == NULL)                                                            \
            fail_msg("\"%s\" lacks \"%s\"", text, part);                                           \
    } while (0)

typedef struct {
    char folder[64], path[128];
    int descriptor;
    profile summary;
    cost_book costs;
    site_list sites;
    random_run run;
    size_t recorded; /* of the run's events */
    tally *sums;
    chunk *events;
    store *file;
    error failure;
} recording;

static inline recording *recording_start(uint64_t seed, uint64_t max_size_bytes)
{
    recording *self = memory_allocate(1, sizeof *self);
    snprintf(self->folder, sizeof self->folder, "/tmp/heapprof-test-XXXXXX");
    assert_non_null(mkdtemp(self->folder));
    snprintf(self->path, sizeof self->path, "%s/odd ?#%%41 name.sqlite", self->folder);
    self->descriptor = open(self->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_true(store_lock(self->descriptor));
    profile_init(&self->summary);
    self->run = random_run_start(seed, &self->summary.catalog);
    self->sums = tally_create(&self->summary.catalog, 0);
    self->events = chunk_create_for(max_size_bytes);
    self->file = store_create(self->path, max_size_bytes, &self->failure);
    assert_string_equal(self->failure.text, "");
    return self;
}

static inline void recording_end_chunk(recording *self)
{
    store_add_chunk(self->file, self->events);
    chunk_clear(self->events);
}

static inline void recording_add(recording *self, size_t count)
{
    random_run_extend(&self->run, count);
    for (; self->recorded < self->run.events.count; self->recorded++) {
        tally_add(self->sums, &self->run.events.items[self->recorded]);
        if (!chunk_add(self->events, &self->run.events.items[self->recorded]))
            recording_end_chunk(self);
    }
}

/* Commits the summary's figures as they are. */
static inline bool recording_store(recording *self)
{
    const figures *sums = &self->summary.figures;
    for (uint32_t first = 1; first < sums->origins.count; first += COST_PAGE_ORIGINS) {
        cost_page page = {first,
                          (uint32_t)number_min(sums->origins.count - first, COST_PAGE_ORIGINS),
                          .costs = memory_allocate(COST_PAGE_ORIGINS, sizeof(cost))};
        memcpy(page.costs, &sums->origins.items[first], page.count * sizeof(cost));
        cost_book_update(&self->costs, &self->summary.catalog, &page);
        free(page.costs);
    }
    return store_commit(self->file, &self->summary, &self->costs, &self->sites, &self->failure);
}

static inline bool recording_commit(recording *self)
{
    if (!chunk_is_empty(self->events))
        recording_end_chunk(self);
    self->summary.run.duration_ns = self->run.time_ns;
    tally_read(self->sums, self->run.time_ns, &self->summary.figures);
    return recording_store(self);
}

static inline void recording_close(recording *self)
{
    store_close(self->file);
    self->file = NULL;
    close(self->descriptor);
}

static inline void recording_finish(recording *self)
{
    self->summary.run.state = STATE_COMPLETE;
    if (!recording_commit(self))
        fail_msg("%s", self->failure.text);
    recording_close(self);
}

typedef struct {
    size_t files;
    uint64_t bytes;
    mode_t modes; /* of all the files together */
} folder_use;

static inline folder_use recording_scan(const recording *self, bool remove)
{
    folder_use use = {0};
    DIR *folder = opendir(self->folder);
    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) != 0 || S_ISDIR(status.st_mode))
            continue;
        use = (folder_use){use.files + 1, use.bytes + (uint64_t)status.st_size,
                           use.modes | (status.st_mode & 0777)};
        if (remove)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder != NULL)
        closedir(folder);
    return use;
}

static inline void recording_destroy(recording *self)
{
    if (self->file != NULL)
        recording_close(self);
    recording_scan(self, true);
    rmdir(self->folder);
    tally_destroy(self->sums);
    chunk_destroy(self->events);
    random_run_free(&self->run);
    cost_book_free(&self->costs);
    free(self->sites.items);
    profile_free(&self->summary);
    free(self);
}

/* The caller closes the store and frees the profile. */
static inline store *load_profile(const char *path, profile *out)
{
    error failure = {""};
    profile_init(out);
    store *file = store_open(path, &failure);
    if (file == NULL || !store_load(file, out, &failure))
        fail_msg("%s", failure.text);
    return file;
}

/* Asks plain SQLite, as a user's own script would. Gives the last row's first column. */
static inline int64_t ask_sqlite(const char *path, const char *sql)
{
    sqlite3 *database;
    int64_t value = -1;
    assert_int_equal(sqlite3_open(path, &database), SQLITE_OK);
    while (*sql != 0) {
        sqlite3_stmt *statement;
        if (sqlite3_prepare_v2(database, sql, -1, &statement, &sql) != SQLITE_OK)
            fail_msg("%s", sqlite3_errmsg(database));
        while (sqlite3_step(statement) == SQLITE_ROW)
            value = sqlite3_column_int64(statement, 0);
        if (sqlite3_finalize(statement) != SQLITE_OK)
            fail_msg("%s", sqlite3_errmsg(database));
    }
    sqlite3_close(database);
    return value;
}

typedef ARRAY(event) event_list;

/* An event_visitor that keeps the events. A tag's text is replaced by a hash of it. */
static inline bool collect_events(void *context, const event *events, size_t count)
{
    event_list *list = context;
    for (size_t i = 0; i < count; i++) {
        event *kept = ARRAY_PUSH(*list);
        *kept = events[i];
        if (kept->kind != EVENT_SPAN_TAG)
            continue;
        kept->count = 0;
        for (const char *letter = events[i].text; *letter != 0; letter++)
            kept->count = number_scramble(kept->count + (uint8_t)*letter);
    }
    return true;
}

/* Asserts that the collected events are the last of `all`, and frees them. Returns their count. */
static inline size_t assert_tail_of(event_list *found, const event *all, size_t all_count)
{
    size_t count = found->count;
    assert_true(count <= all_count);
    event_list wanted = {0};
    collect_events(&wanted, all + all_count - count, count);
    for (size_t i = 0; i < count; i++) {
        const event *left = &found->items[i], *right = &wanted.items[i];
        if (left->kind != right->kind || left->flags != right->flags ||
            left->thread != right->thread || left->origin != right->origin ||
            left->call != right->call || left->time_ns != right->time_ns ||
            left->size != right->size || left->block != right->block)
            fail_msg("event %zu, of kind %d, differs", i, right->kind);
    }
    ARRAY_FREE(wanted);
    ARRAY_FREE(*found);
    return count;
}

/* Asserts that the stored events are the last of those recorded. Returns their count. */
static inline size_t assert_stored_tail(const recording *self, store *file, size_t recorded)
{
    event_list found = {0};
    error failure = {""};
    if (!store_replay(file, &self->summary.catalog, 0, collect_events, &found, &failure))
        fail_msg("%s", failure.text);
    return assert_tail_of(&found, self->run.events.items, recorded);
}
