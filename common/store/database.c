#include "common/store/database.h"

#include <ctype.h>
#include <sys/resource.h>

const char database_recorder_gone_warning[] =
    "the recorder stopped before the run ended, so the figures end at its last commit";

store *database_new_store(const char *name)
{
    store *self = memory_allocate(1, sizeof *self);
    self->name = memory_copy_text(name);
    self->descriptor = -1;
    return self;
}

/* As root, SQLite gives each side file to the database's owner, even if that changes nothing. A
 * service's filter often kills for the call. */
static int change_owner_if_other(int descriptor, uid_t owner, gid_t group)
{
    return owner == geteuid() ? 0 : fchown(descriptor, owner, group);
}

bool database_connect(store *self, const char *path, const char *parameters, error *failure)
{
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    system->xSetSystemCall(system, "fchown", (sqlite3_syscall_ptr)change_owner_if_other);
    char whole[PATH_MAX];
    size_t longest = (size_t)system->mxPathname - strlen("-journal");
    if (realpath(path, whole) != NULL && strlen(whole) > longest)
        return error_set(failure,
                         "%.200s: SQLite cannot use a file whose full path is over %zu bytes",
                         self->name, longest);

    /* As a URI with every odd byte escaped, no name has a special meaning to SQLite. */
    text_builder builder;
    fputs(path[0] == '/' ? "file://" : "file:./", text_begin(&builder));
    for (const unsigned char *at = (const unsigned char *)path; *at != 0; at++)
        fprintf(builder.out, *at == '/' || isalnum(*at) ? "%c" : "%%%02x", *at);
    fprintf(builder.out, "?%s", parameters);
    SCOPED char *uri = text_finish(&builder);
    int code = sqlite3_open_v2(uri, &self->database,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    return code == SQLITE_OK || database_fail(self, code, failure);
}

bool database_has_log(const char *path)
{
    char log[PATH_MAX + sizeof "-wal"];
    if (realpath(path, log) == NULL)
        return false;
    memcpy(log + strlen(log), "-wal", sizeof "-wal");
    return access(log, F_OK) == 0;
}

void database_distrust(sqlite3 *database)
{
    sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    static const char *harmless[] = {"json_each", "json_tree", NULL};
    sqlite3_drop_modules(database, harmless);
}

int database_run(sqlite3 *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    if (sql == NULL)
        memory_exhausted();
    int code = sqlite3_exec(database, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
    return code;
}

int database_get(sqlite3 *database, const char *sql, uint64_t *value)
{
    sqlite3_stmt *statement;
    *value = 0;
    int code = sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    if (code != SQLITE_OK)
        return code;
    if (sqlite3_step(statement) == SQLITE_ROW)
        *value = (uint64_t)sqlite3_column_int64(statement, 0);
    return sqlite3_finalize(statement);
}

bool database_damaged(const store *self, const char *part, error *failure)
{
    return error_set(failure, "%s: the profile is damaged (%s)", self->name, part);
}

static bool has_file_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/* SQLite's own message is not used: it can quote the file, which is untrusted. */
bool database_fail(const store *self, int code, error *failure)
{
    int number = self->database == NULL ? 0 : sqlite3_system_errno(self->database);
    const char *cause = sqlite3_errstr(code);
    switch (code & 0xff) {
    case SQLITE_FULL:
        cause = has_file_size_limit()
                    ? "the disk is full, or the file size limit (ulimit -f) is reached"
                    : "the disk is full";
        break;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        cause = number == 0 ? cause : strerror(number);
        break;
    case SQLITE_BUSY:
    case SQLITE_NOMEM:
    case SQLITE_READONLY:
        break;
    default:
        if (!self->is_written)
            return database_damaged(
                self, code == SQLITE_ERROR ? "a table is missing or altered" : cause, failure);
    }
    return error_set(failure, "%s: cannot %s the profile: %s", self->name,
                     self->is_written ? "write" : "read", cause);
}

void database_free_store(store *self)
{
    assert(self->writer == NULL);
    sqlite3_close(self->database);
    if (self->descriptor >= 0)
        close(self->descriptor);
    free(self->name);
    free(self);
}
