/* Writes a profile within its size bound.
 *
 * Chunks wait in memory for a commit, and a transaction stays in SQLite's cache until its COMMIT.
 * So before a byte reaches the disk, the sizes that the database and its log will have are known,
 * and a transaction that would break the bound is rolled back and tried again with less in it.
 *
 * A short run is never synced, and each commit is checkpointed at once. A long one must survive a
 * crash of the machine. SQLite then syncs the log before a checkpoint and the database after it,
 * and the commits between two checkpoints wait in the log, where a crash can lose but not damage
 * them. */

#include "common/store/database.h"
#include "common/store/summary_writer.h"

enum {
    PAGE_BYTES = 4096,
    FRAME_BYTES = PAGE_BYTES + 24, /* a page in the log */
    INDEX_BLOCK_BYTES = 32768,     /* the -shm file has one for each 4,096 frames */
    SPARE_BYTES = 8 * FRAME_BYTES, /* for the log's header, and for store_abandon */
    MIN_SIZE_BYTES = 256 << 10,
    COMMIT_BYTES = 1 << 20, /* small, since the program's exit waits for the last commit */
    MAX_PENDING_BYTES = 128 << 20,
    MAX_UNSYNCED_BYTES = 32 << 20, /* so that one sync is over before the queue of chunks is full */
    READER_WAIT_MS = 1000,
    NO_ROOM = -1, /* returned in place of an SQLite code: the bound would be broken */
};

/* A run is long from this age on, and is then synced this often. */
#define SYNC_NS ((uint64_t)10000000000)

typedef struct store_writer {
    bool on_disk; /* else it is private, with no log and no readers */
    bool has_committed;
    uint64_t max_size_bytes;
    summary_writer *summaries;
    sqlite3_stmt *add_chunk;
    column_codec codec;
    uint64_t bytes_since_commit;
    uint64_t summary_bytes;
    uint64_t log_used_bytes; /* written to the log since it last started over */
    bool is_log_held;        /* a reader kept the last checkpoint from emptying the log */
    uint64_t next_sync_ns;   /* by the run's clock; 0 while the run is short */
} store_writer;

/* SQLite leaves the side files behind when the disk fills up as it makes them. */
static void discard_log(const store *self)
{
    static const char *const endings[] = {"-wal", "-shm"};
    const char *path = self->database == NULL ? NULL : sqlite3_db_filename(self->database, "main");
    for (size_t i = 0; path != NULL && *path != 0 && i < COUNT_OF(endings); i++) {
        SCOPED char *side_file = text_format("%s%s", path, endings[i]);
        unlink(side_file);
    }
}

static int note_log_size(void *context, sqlite3 *database, const char *schema, int frames)
{
    (void)database, (void)schema;
    ((store_writer *)context)->log_used_bytes = (uint64_t)frames * FRAME_BYTES;
    return SQLITE_OK;
}

store *store_create(const char *path, uint64_t max_size_bytes, error *failure)
{
    store *self = database_new_store(path != NULL ? path : "the temporary profile");
    store_writer *writer = self->writer = memory_allocate(1, sizeof *writer);
    writer->max_size_bytes = number_min(max_size_bytes, INT64_MAX / 4);
    self->is_written = true;
    writer->summary_bytes = (uint64_t)(TABLE_KINDS + 3) * PAGE_BYTES;
    bool fine;
    if (max_size_bytes < MIN_SIZE_BYTES)
        fine = error_set(failure, "%s: the size bound must be at least %s", self->name,
                         format_bytes(MIN_SIZE_BYTES).text);
    else if (path != NULL)
        fine = database_connect(self, path, "mode=rw", failure);
    else
        fine = sqlite3_open("", &self->database) == SQLITE_OK ||
               database_fail(self, SQLITE_CANTOPEN, failure);
    if (fine) {
        /* The empty tables go straight into the file, which is quicker than through the log. In
         * one transaction, the very first write marks it as a profile, which a later run may move.
         */
        sqlite3_busy_timeout(self->database, READER_WAIT_MS);
        SCOPED char *definition = schema_definition();
        int code = database_run(
            self->database,
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA secure_delete = OFF;"
            "PRAGMA page_size = %d; BEGIN; PRAGMA auto_vacuum = INCREMENTAL; %s COMMIT; %s",
            PAGE_BYTES, definition,
            path == NULL ? ""
                         : "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;"
                           "PRAGMA cache_spill = OFF; SELECT 1 FROM run;");
        fine = code == SQLITE_OK || database_fail(self, code, failure);
    }
    if (!fine) {
        discard_log(self);
        store_writer_close(self);
        database_free_store(self);
        return NULL;
    }
    writer->on_disk = path != NULL;
    sqlite3_wal_hook(self->database, note_log_size, writer);
    writer->summaries = summary_writer_create(self->database, max_size_bytes / 16);
    return self;
}

uint64_t store_max_size_bytes(const store *self)
{
    return self->writer->max_size_bytes;
}

void store_add_chunk(store *self, const chunk *events)
{
    assert(self->writer != NULL);
    store_writer *writer = self->writer;
    packed_chunk packed = chunk_pack(events, &writer->codec);
    writer->bytes_since_commit += packed.data.size;
    chunk_queue_add(&self->queue, packed,
                    number_min(writer->max_size_bytes / 4, MAX_PENDING_BYTES));
}

bool store_wants_commit(const store *self)
{
    const store_writer *writer = self->writer;
    uint64_t worthwhile_bytes = number_max(COMMIT_BYTES, 4 * writer->summary_bytes);
    return writer->bytes_since_commit >= number_min(writer->max_size_bytes / 16, worthwhile_bytes);
}

/* ---- Sizes. */

static uint64_t pragma_bytes(store *self, const char *pragma)
{
    uint64_t pages;
    database_get(self->database, pragma, &pages); /* a failure shows again in the next write */
    return pages * PAGE_BYTES;
}

static uint64_t used_bytes(store *self)
{
    return number_less(pragma_bytes(self, "PRAGMA page_count"),
                       pragma_bytes(self, "PRAGMA freelist_count"));
}

/* Through SQLite's own handle, which still works if the file has been renamed. */
static uint64_t file_bytes(store *self, int which)
{
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(self->database, "main", which, &file);
    if (file != NULL && file->pMethods != NULL)
        file->pMethods->xFileSize(file, &size);
    return (uint64_t)size;
}

/* What the database and its log may take together. */
static uint64_t room_bytes(const store_writer *self)
{
    uint64_t index_blocks = self->max_size_bytes / FRAME_BYTES / 4000 + 1;
    return self->max_size_bytes - index_blocks * INDEX_BLOCK_BYTES - SPARE_BYTES;
}

/* What a commit that rewrote every summary would add to the log, with room for them to grow. */
static uint64_t rewrite_bytes(const store_writer *self)
{
    return self->summary_bytes + self->summary_bytes / 4;
}

/* What is set aside for the log: events never make the database grow into it. */
static uint64_t log_share_bytes(const store_writer *self)
{
    return self->max_size_bytes / 4 + rewrite_bytes(self);
}

/* Whether the open transaction can be committed, leaving `reserve_bytes` for later. */
static bool fits(store *self, uint64_t reserve_bytes)
{
    const store_writer *writer = self->writer;
    uint64_t database_bytes = number_max(pragma_bytes(self, "PRAGMA page_count"),
                                         file_bytes(self, SQLITE_FCNTL_FILE_POINTER));
    if (!writer->on_disk)
        return database_bytes <= writer->max_size_bytes;

    /* With its unchanged pages released, SQLite's cache holds just what the commit will log. A page
     * takes more bytes in the cache than in the log, so this errs on the safe side. */
    int dirty_bytes = 0, unused;
    sqlite3_db_release_memory(self->database);
    sqlite3_db_status(self->database, SQLITE_DBSTATUS_CACHE_USED, &dirty_bytes, &unused, 0);
    uint64_t log_bytes = number_max(writer->log_used_bytes + (unsigned)dirty_bytes + reserve_bytes,
                                    file_bytes(self, SQLITE_FCNTL_JOURNAL_POINTER));
    return database_bytes + log_bytes <= room_bytes(writer);
}

/* Moves the log into the database, so that it can start over, unless readers still need it. */
static int checkpoint(store *self, int mode, int wait_ms)
{
    store_writer *writer = self->writer;
    if (!writer->on_disk)
        return SQLITE_OK;
    if (file_bytes(self, SQLITE_FCNTL_JOURNAL_POINTER) > log_share_bytes(writer))
        mode = SQLITE_CHECKPOINT_TRUNCATE;
    sqlite3_busy_timeout(self->database, wait_ms);
    int code = sqlite3_wal_checkpoint_v2(self->database, "main", mode, NULL, NULL);
    sqlite3_busy_timeout(self->database, READER_WAIT_MS);
    writer->is_log_held = code != SQLITE_OK;
    if (code == SQLITE_OK)
        writer->log_used_bytes = 0;
    return code == SQLITE_BUSY ? SQLITE_OK : code;
}

static int checkpoint_if_due(store *self, uint64_t now_ns)
{
    store_writer *writer = self->writer;
    if (now_ns < writer->next_sync_ns &&
        writer->log_used_bytes < number_min(writer->max_size_bytes / 8, MAX_UNSYNCED_BYTES))
        return SQLITE_OK;
    if (now_ns >= SYNC_NS && writer->on_disk)
        writer->next_sync_ns = now_ns + SYNC_NS;
    return checkpoint(self, SQLITE_CHECKPOINT_RESTART, 0);
}

/* Allocates the disk space that the checkpoint will need. A full disk then fails the commit, which
 * leaves the file whole. A checkpoint that failed halfway would leave it useless without its log.
 */
static int reserve_disk(store *self)
{
    int step_bytes = PAGE_BYTES;
    sqlite3_int64 size = (sqlite3_int64)pragma_bytes(self, "PRAGMA page_count");
    if (!self->writer->on_disk)
        return SQLITE_OK;
    sqlite3_file_control(self->database, "main", SQLITE_FCNTL_CHUNK_SIZE, &step_bytes);
    if (sqlite3_file_control(self->database, "main", SQLITE_FCNTL_SIZE_HINT, &size) == SQLITE_OK)
        return SQLITE_OK;
    return SQLITE_FULL;
}

/* ---- Commits. */

typedef struct {
    const profile *summary;
    const cost_book *costs;
    const site_list *sites;
    size_t dropped; /* how many of the oldest chunks give way */
    uint64_t summary_bytes;
} commit_plan;

static int delete_dropped(store *self, size_t dropped)
{
    return database_run(self->database, "DELETE FROM chunks WHERE id <= %llu",
                        (unsigned long long)self->queue.deleted + dropped);
}

/* Drops the oldest chunks until those that wait have room. */
static int make_room(store *self, commit_plan *plan)
{
    uint64_t limit_bytes = number_less(room_bytes(self->writer), log_share_bytes(self->writer));
    uint64_t wanted_bytes = 0;
    for (size_t i = number_max(plan->dropped, self->queue.stored); i < self->queue.chunks.count;
         i++)
        wanted_bytes += self->queue.chunks.items[i].data.size;

    int code = plan->dropped > 0 ? delete_dropped(self, plan->dropped) : SQLITE_OK;
    while (code == SQLITE_OK && plan->dropped < self->queue.chunks.count &&
           used_bytes(self) + wanted_bytes > limit_bytes) {
        wanted_bytes -= self->queue.chunks.items[plan->dropped++].data.size;
        code = delete_dropped(self, plan->dropped);
    }
    return code;
}

static int write_events_from(store *self, size_t dropped)
{
    uint64_t from_ns = chunk_queue_from_ns(&self->queue, dropped);
    return database_run(self->database,
                        "UPDATE run SET events_from_ns = %lld,"
                        " last_chunk = (SELECT ifnull(max(id), 0) FROM chunks)",
                        (long long)from_ns);
}

static int write_all(store *self, commit_plan *plan)
{
    store_writer *writer = self->writer;
    /* Room is made before the summaries too, so that they grow into pages that chunks gave up. */
    int code = make_room(self, plan);
    uint64_t other_bytes = used_bytes(self) - writer->summary_bytes;
    code = code ?: summary_writer_write(writer->summaries, plan->summary, plan->costs, plan->sites);
    if (code != SQLITE_OK)
        return code;
    plan->summary_bytes = used_bytes(self) - other_bytes;
    code = make_room(self, plan);
    for (size_t i = number_max(plan->dropped, self->queue.stored);
         code == SQLITE_OK && i < self->queue.chunks.count; i++)
        code = table_write_row(&schema_tables[TABLE_CHUNKS], self->database, &writer->add_chunk,
                               self->queue.deleted + i + 1, &self->queue.chunks.items[i]);
    return code == SQLITE_OK ? write_events_from(self, plan->dropped) : code;
}

/* Commits if `code` is SQLITE_OK and the bound allows it, and else rolls back. */
static int end_transaction(store *self, int code, uint64_t reserve_bytes)
{
    if (code == SQLITE_OK)
        code = fits(self, reserve_bytes) ? reserve_disk(self) : NO_ROOM;
    code = code ?: database_run(self->database, "COMMIT");
    if (code != SQLITE_OK)
        database_run(self->database, "ROLLBACK");
    return code;
}

static int try_commit(store *self, commit_plan *plan)
{
    store_writer *writer = self->writer;
    int code = database_run(self->database, "BEGIN IMMEDIATE");
    code = code ?: write_all(self, plan);
    /* A reader may keep the log from being emptied, and the last commit must still find room. */
    bool must_reserve = writer->log_used_bytes > 0 && plan->summary->run.state == STATE_RUNNING;
    code = end_transaction(self, code, must_reserve ? rewrite_bytes(writer) : 0);
    if (code != SQLITE_OK)
        return code;
    writer->has_committed = true;
    summary_writer_settle(writer->summaries);
    chunk_queue_settle(&self->queue, plan->dropped);
    writer->summary_bytes = plan->summary_bytes;
    return checkpoint_if_due(self, plan->summary->run.duration_ns);
}

/* Gives the space of all events back to the file system, for the log to use. */
static int shrink(store *self)
{
    size_t all = self->queue.chunks.count;
    int code = database_run(self->database,
                            "BEGIN IMMEDIATE; DELETE FROM chunks; PRAGMA incremental_vacuum");
    code = end_transaction(self, code == SQLITE_OK ? write_events_from(self, all) : code, 0);
    if (code != SQLITE_OK)
        return code;
    chunk_queue_settle(&self->queue, all);
    return checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE, 0);
}

static int commit_without_events(store *self, commit_plan *plan)
{
    store_writer *writer = self->writer;
    plan->dropped = self->queue.chunks.count;
    int code = try_commit(self, plan);
    if (code != NO_ROOM || writer->is_log_held ||
        2 * plan->summary_bytes > room_bytes(writer) + writer->summary_bytes)
        return code;
    code = shrink(self);
    plan->dropped = 0;
    return code == SQLITE_OK ? try_commit(self, plan) : code;
}

bool store_commit(store *self, const profile *summary, const cost_book *costs,
                  const site_list *sites, error *failure)
{
    assert(self->writer != NULL);
    store_writer *writer = self->writer;
    bool is_last = summary->run.state != STATE_RUNNING;
    commit_plan plan = {summary, costs, sites, self->queue.doomed, 0};
    writer->bytes_since_commit = 0;

    int code = SQLITE_OK;
    if (writer->on_disk && writer->next_sync_ns == 0 && summary->run.duration_ns >= SYNC_NS)
        code = database_run(self->database, "PRAGMA synchronous = NORMAL");
    if (code == SQLITE_OK && writer->is_log_held)
        code = checkpoint(self, SQLITE_CHECKPOINT_RESTART, 0);
    code = code ?: try_commit(self, &plan);
    if (code == NO_ROOM) {
        code = checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE, is_last ? READER_WAIT_MS : 0);
        plan.dropped = self->queue.doomed;
        if (code == SQLITE_OK)
            code = writer->is_log_held ? NO_ROOM : try_commit(self, &plan);
    }
    if (code == NO_ROOM)
        code = commit_without_events(self, &plan);
    /* Waiting for another connection loses nothing: the next commit writes all that this would. */
    if (!is_last && (code == SQLITE_BUSY || (code == NO_ROOM && writer->is_log_held)))
        return true;
    if (code != NO_ROOM)
        return code == SQLITE_OK || database_fail(self, code, failure);

    return error_set(
        failure,
        writer->is_log_held
            ? "%s: a reader held the profile open until it reached the size bound of %s"
            : "%s: the summaries alone reach the size bound of %s; raise HEAPPROF_MAX_SIZE",
        self->name, format_bytes(writer->max_size_bytes).text);
}

size_t store_last_origin(const store *self)
{
    return summary_writer_last_origin(self->writer->summaries);
}

void store_abandon(store *self, const char *reason)
{
    assert(self->writer != NULL);
    store_writer *writer = self->writer;
    chunk_queue_discard(&self->queue);

    /* If even this fails, a reader finds a running profile with no recorder: truncated as well. */
    database_run(self->database, "ROLLBACK");
    int code = database_run(self->database, "BEGIN IMMEDIATE");
    if (code == SQLITE_OK && !writer->has_committed) {
        profile empty;
        profile_init(&empty);
        code = summary_writer_write(writer->summaries, &empty, &(cost_book){0}, NULL);
        profile_free(&empty);
    }
    code = code
               ?: database_run(self->database,
                               "UPDATE run SET state = 'truncated';"
                               "INSERT INTO warnings (text) VALUES (%.1000Q); COMMIT",
                               reason);
    if (code != SQLITE_OK)
        database_run(self->database, "ROLLBACK");
}

/* Leaving WAL mode removes the side files, and lets a reader do without any. It needs the file to
 * itself, and SQLite does not wait for that. */
static void leave_log(store *self)
{
    enum { PAUSE_MS = 5 };
    sqlite3_busy_timeout(self->database, 0);
    for (int waited_ms = 0; waited_ms < READER_WAIT_MS; waited_ms += PAUSE_MS) {
        if (database_run(self->database, "PRAGMA journal_mode = MEMORY") != SQLITE_BUSY)
            return;
        sqlite3_sleep(PAUSE_MS);
    }
    checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE, 0);
}

void store_writer_close(store *self)
{
    store_writer *writer = self->writer;
    summary_writer_destroy(writer->summaries);
    sqlite3_finalize(writer->add_chunk);
    if (writer->on_disk)
        leave_log(self);
    chunk_queue_discard(&self->queue);
    ARRAY_FREE(self->queue.chunks);
    column_codec_free(&writer->codec);
    free(writer);
    self->writer = NULL;
}
