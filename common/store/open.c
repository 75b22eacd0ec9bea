/* Opens a profile for reading: what kind of file it is, and whether its recorder is done. Also
 * closes a store of either kind. */
#include "common/base/proc.h"
#include "common/store/database.h"

enum { RECORDER_WAIT_MS = 30000, LOCK_WAIT_MS = 5000, MAX_PAUSE_MS = 50 };

/* The header of a SQLite file. Its numbers are big-endian. */
typedef struct {
    char magic[16];
    uint8_t page_size[2], write_version, other_fields[41];
    uint32_t user_version, incremental_vacuum, application_id, last_fields[7];
} file_header;

enum { WRITE_VERSION_WAL = 2 };

static bool read_header(int descriptor, file_header *out)
{
    return pread(descriptor, out, sizeof *out, 0) == sizeof *out &&
           memcmp(out->magic, "SQLite format 3", sizeof out->magic) == 0;
}

bool store_is_profile(int descriptor)
{
    file_header header;
    return read_header(descriptor, &header) &&
           be32toh(header.application_id) == STORE_APPLICATION_ID;
}

/* The recorder's lock starts at a byte that SQLite never touches. Its length tells readers the
 * number of the recorder's pid namespace, or is 1 if that is unknown. */
static struct flock recorder_lock(void)
{
    struct stat status;
    off_t pid_namespace = stat("/proc/self/ns/pid", &status) == 0 ? (off_t)status.st_ino : 1;
    return (struct flock){.l_type = F_WRLCK, .l_start = (off_t)1 << 62, .l_len = pid_namespace};
}

/* Where the file system has no locks, nobody holds one. */
bool store_lock(int descriptor)
{
    struct flock wanted = recorder_lock();
    return fcntl(descriptor, F_OFD_SETLK, &wanted) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* The pid namespace of the recorder that has the file, or 0 if none has. */
static off_t find_recorder(int descriptor)
{
    struct flock found = recorder_lock();
    return fcntl(descriptor, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK ? found.l_len : 0;
}

bool store_is_locked(int descriptor)
{
    return find_recorder(descriptor) != 0;
}

static bool check_header(store *self, file_header *header, error *failure)
{
    if (lseek(self->descriptor, 0, SEEK_END) == 0)
        return error_set(failure, "%s: the file is empty, not a heapprof profile", self->name);
    if (!read_header(self->descriptor, header))
        return error_set(
            failure, "%s: not a heapprof profile%s", self->name,
            memcmp(header, "\177ELF", 4) == 0 ? "; heapprof --core makes one of a core file" : "");
    if (be32toh(header->application_id) != STORE_APPLICATION_ID)
        return error_set(failure, "%s: a SQLite database, but not a heapprof profile", self->name);
    uint32_t version = self->format_version = be32toh(header->user_version);
    if (version > STORE_FORMAT_VERSION)
        return error_set(failure,
                         "%s: format version %u is newer than this heapprof reads (%d); upgrade "
                         "heapprof",
                         self->name, version, STORE_FORMAT_VERSION);
    return version > 0 || database_damaged(self, "it has no format version", failure);
}

/* Starts the one transaction that a reader uses. Refuses computed columns and default values, with
 * which a small hostile file could give rows of any size. */
static int begin_reading(sqlite3 *database)
{
    /* The read that follows BEGIN fixes the moment that this connection sees. */
    int code = database_run(database, "PRAGMA cell_size_check = ON; BEGIN;"
                                      "SELECT 1 FROM sqlite_master LIMIT 1");
    for (size_t kind = 0; kind < TABLE_KINDS && code == SQLITE_OK; kind++) {
        enum { DEFAULT_VALUE = 4, HIDDEN = 6 };
        SCOPED char *sql = text_format("PRAGMA table_xinfo(%s)", schema_tables[kind].name);
        sqlite3_stmt *columns;
        code = sqlite3_prepare_v2(database, sql, -1, &columns, NULL);
        while (code == SQLITE_OK && sqlite3_step(columns) == SQLITE_ROW)
            if (sqlite3_column_int(columns, HIDDEN) != 0 ||
                sqlite3_column_type(columns, DEFAULT_VALUE) != SQLITE_NULL)
                code = SQLITE_ERROR;
        sqlite3_finalize(columns);
    }
    return code;
}

/* SQLite reads a log through an index in the -shm file, which a read-only folder may lack. A
 * connection that has the file to itself keeps that index in memory, and with no recorder left it
 * can do without the locks that it could not take. */
static int read_log_without_index(store *self, error *failure)
{
    sqlite3_close(self->database);
    self->database = NULL;
    if (!database_connect(self, self->name, "mode=ro&vfs=unix-none", failure))
        return SQLITE_CANTOPEN;
    sqlite3_db_config(self->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_distrust(self->database);
    database_run(self->database, "PRAGMA locking_mode = EXCLUSIVE");
    return begin_reading(self->database);
}

static bool connect_read_only(store *self, error *failure)
{
    file_header header = {0};
    if (!check_header(self, &header, failure))
        return false;
    /* For a file that was left in WAL mode, SQLite would make side files just to read it. */
    bool is_whole = self->recorder_gone && header.write_version == WRITE_VERSION_WAL &&
                    !database_has_log(self->name);
    if (!database_connect(self, self->name, is_whole ? "mode=ro&immutable=1" : "mode=ro", failure))
        return false;
    sqlite3_busy_timeout(self->database, LOCK_WAIT_MS);
    database_distrust(self->database);
    int code = begin_reading(self->database);
    if (self->recorder_gone && (code == SQLITE_CANTOPEN || code == SQLITE_READONLY))
        code = read_log_without_index(self, failure);
    return code == SQLITE_OK || database_fail(self, code, failure);
}

/* A reader that cannot see the processes, as in a sidecar, takes the profile's word for them. */
static bool has_live_process(store *self)
{
    off_t pid_namespace = find_recorder(self->descriptor);
    bool can_see = pid_namespace == 0 || pid_namespace == recorder_lock().l_len;
    sqlite3_stmt *query;
    bool found = false;
    sqlite3_prepare_v2(self->database, "SELECT pid FROM processes WHERE ending = 'running'", -1,
                       &query, NULL);
    while (!found && query != NULL && sqlite3_step(query) == SQLITE_ROW)
        found = !can_see || proc_is_alive(sqlite3_column_int(query, 0));
    sqlite3_finalize(query);
    return found;
}

/* While a recorder holds the lock, its file may be half made or about to be finished. */
static bool connect_when_ready(store *self, error *failure)
{
    for (int waited_ms = 0, pause_ms = 1;; waited_ms += sqlite3_sleep(pause_ms)) {
        self->recorder_gone = !store_is_locked(self->descriptor);
        bool is_foreign =
            lseek(self->descriptor, 0, SEEK_END) > 0 && !store_is_profile(self->descriptor);
        bool connected = connect_read_only(self, failure);
        bool is_newer = self->format_version > STORE_FORMAT_VERSION;
        if (self->recorder_gone || is_newer || waited_ms >= RECORDER_WAIT_MS ||
            (is_foreign && waited_ms > MAX_PAUSE_MS) || (connected && has_live_process(self)))
            return connected;
        /* An open connection would keep the recorder from removing the side files. */
        sqlite3_close(self->database);
        self->database = NULL;
        pause_ms = pause_ms < MAX_PAUSE_MS ? pause_ms + 1 : pause_ms;
    }
}

store *store_open(const char *path, error *failure)
{
    store *self = database_new_store(path);
    struct stat status;
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    self->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (self->descriptor < 0 || fstat(self->descriptor, &status) != 0)
        error_set(failure, "%s: %s", path, strerror(errno));
    else if (S_ISDIR(status.st_mode))
        error_set(failure, "%s: is a directory, not a heapprof profile", path);
    else if (!S_ISREG(status.st_mode))
        error_set(failure, "%s: not a regular file; save the profile to one first", path);
    else if (connect_when_ready(self, failure))
        return self;
    store_close(self);
    return NULL;
}

void store_close(store *self)
{
    if (self == NULL)
        return;
    if (self->writer != NULL)
        store_writer_close(self);
    database_free_store(self);
}
