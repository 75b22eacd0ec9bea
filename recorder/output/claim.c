#include "recorder/output/claim.h"

#include "common/store/store.h"

enum { MAX_ATTEMPTS = 100, SUFFIX_ROOM = 40 };

typedef enum { CLAIMED, MOVED_AWAY, IN_USE, FOREIGN, FOREIGN_OLD, FAILED } claim_result;

/* Writes the value of the form after a "%", and returns what follows the form; or NULL. */
static const char *expand_form(const char *form, const char *program, int32_t pid, FILE *out,
                               error *failure)
{
    char text[256] = "";
    const char *end = strchr(form, '}');
    if (form[0] == 'q' && form[1] == '{' && end != NULL) {
        snprintf(text, sizeof text, "%.*s", (int)(end - form - 2), form + 2);
        const char *value = getenv(text);
        if (value == NULL) {
            error_set(failure, "HEAPPROF_OUT uses %%q{%s}, but %s is not set", text, text);
            return NULL;
        }
        fputs(value, out);
        return end + 1;
    }
    if (form[0] == 'h')
        gethostname(text, sizeof text - 1);
    else if (form[0] == 'p')
        snprintf(text, sizeof text, "%d", pid);
    else if (form[0] == 'e' || form[0] == '%')
        snprintf(text, sizeof text, "%.200s", form[0] == 'e' ? program : "%");
    else {
        error_set(failure,
                  "HEAPPROF_OUT has \"%%%.1s\", but only %%p, %%e, %%h, %%q{VAR} and %%%% "
                  "are known",
                  form);
        return NULL;
    }
    fputs(text, out);
    return form + 1;
}

/* The caller frees the result. */
static char *expand(const char *pattern, const char *program, int32_t pid, error *failure)
{
    text_builder builder;
    FILE *out = text_begin(&builder);
    while (pattern != NULL && *pattern != '\0') {
        if (*pattern == '%')
            pattern = expand_form(pattern + 1, program, pid, out, failure);
        else
            fputc(*pattern++, out);
    }
    char *path = text_finish(&builder);
    if (pattern != NULL && builder.length < PATH_MAX - SUFFIX_ROOM)
        return path;
    if (pattern != NULL)
        error_set(failure, "HEAPPROF_OUT is too long for a path");
    free(path);
    return NULL;
}

static bool may_be_replaced(const char *path)
{
    SCOPED_DESCRIPTOR file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return file < 0 ? errno == ENOENT : store_is_profile(file) && !store_is_locked(file);
}

/* A profile whose recorder was killed is whole only with its write-ahead log. */
static claim_result keep_as_old(const char *path)
{
    static const char *const endings[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        SCOPED char *from = text_format("%s%s", path, endings[i]);
        SCOPED char *to = text_format("%s.old%s", path, endings[i]);
        if (i == 0 && !may_be_replaced(to))
            return FOREIGN_OLD;
        if (rename(from, to) != 0) {
            if (i == 0)
                return FAILED;
            unlink(to);
        }
    }
    return MOVED_AWAY;
}

static claim_result claim_open_file(const char *path, int file, bool writable)
{
    struct stat opened, named;
    if (!store_lock(file))
        return IN_USE;
    if (fstat(file, &opened) != 0 || stat(path, &named) != 0 || opened.st_ino != named.st_ino)
        return MOVED_AWAY;
    /* An empty file of the user's own is what mktemp leaves, to be written. */
    if (opened.st_size == 0 && writable && opened.st_uid == geteuid()) {
        fchmod(file, 0600);
        return CLAIMED;
    }
    return store_is_profile(file) ? keep_as_old(path) : FOREIGN;
}

static claim_result claim(const char *path, int *descriptor)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && (stat(path, &status) != 0 || !S_ISREG(status.st_mode))) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return FAILED;
    }
    SCOPED_DESCRIPTOR file =
        open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | (exists ? 0 : O_CREAT | O_EXCL), 0600);
    if (file < 0)
        return errno == (exists ? ENOENT : EEXIST) ? MOVED_AWAY : FAILED;
    claim_result result = claim_open_file(path, file, !exists || status.st_size == 0);
    if (result == CLAIMED) {
        *descriptor = file;
        file = -1; /* NOLINT(clang-analyzer-deadcode.DeadStores): its cleanup reads it */
    }
    return result;
}

/* "app.sqlite" becomes "app.1234.sqlite", then "app.1234-2.sqlite". */
static void name_with_pid(const char *wanted, int32_t pid, int attempt, char *out)
{
    const char *dot = strrchr(wanted, '.');
    if (dot == NULL || dot <= text_base_name(wanted))
        dot = wanted + strlen(wanted);
    char number[16] = "";
    if (attempt > 1)
        snprintf(number, sizeof number, "-%d", attempt);
    snprintf(out, PATH_MAX, "%.*s.%d%s%s", (int)(dot - wanted), wanted, pid, number, dot);
}

static bool claim_any(const char *wanted, int32_t pid, claimed_file *out, error *failure)
{
    static const char *const obstacles[] = {[IN_USE] = " is being written by another run",
                                            [FOREIGN] = " is not a profile",
                                            [FOREIGN_OLD] = ".old is in the way"};
    const char *obstacle = NULL;
    snprintf(out->path, sizeof out->path, "%s", wanted);
    for (int attempt = 0, renames = 0; attempt < MAX_ATTEMPTS; attempt++) {
        claim_result result = claim(out->path, &out->descriptor);
        if (result == CLAIMED && obstacle != NULL) {
            out->outcome = CLAIM_DIVERTED;
            snprintf(out->notice, sizeof out->notice, "%.450s%s, so this run writes %.450s", wanted,
                     obstacle, out->path);
        }
        if (result == CLAIMED && realpath(out->path, out->full_path) != NULL)
            return true;
        if (result == CLAIMED || result == FAILED)
            return error_set(failure, "cannot write %.800s: %s", out->path,
                             errno == ESPIPE ? "not a regular file" : strerror(errno));
        if (result != MOVED_AWAY) {
            obstacle = obstacle != NULL ? obstacle : obstacles[result];
            name_with_pid(wanted, pid, ++renames, out->path);
        }
    }
    return error_set(failure, "cannot write %.800s: every name tried is taken", wanted);
}

bool claim_output(const char *pattern, const char *program, int32_t pid, claimed_file *out,
                  error *failure)
{
    out->outcome = CLAIM_AS_ASKED;
    out->notice[0] = '\0';
    SCOPED char *wanted =
        expand(pattern != NULL ? pattern : "heapprof.%e.%p.sqlite", program, pid, failure);
    bool claimed = wanted != NULL && claim_any(wanted, pid, out, failure);
    if (claimed && pattern == NULL && out->outcome == CLAIM_AS_ASKED) {
        out->outcome = CLAIM_DEFAULT_NAME;
        snprintf(out->notice, sizeof out->notice, "writing %.900s", out->path);
    }
    return claimed;
}
