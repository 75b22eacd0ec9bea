#include "analyzer/push/secrets.h"

#include "common/base/text_file.h"

enum { MAX_SECRET_BYTES = 16384 };

static const char *setting(const char *name, const char *ending)
{
    SCOPED char *variable = text_format("HEAPPROF_PUSH_%s%s", name, ending);
    const char *value = getenv(variable);
    return value != NULL && *value != '\0' ? value : NULL;
}

/* Keeps the text less the byte order mark and the blank space that an editor may have added. */
static bool take(const char *name, const char *text, char **out, error *failure)
{
    size_t length = strlen(text);
    const char *end = text + length, *blank = " \t\r\n";
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    text += strspn(text, blank);
    while (end > text && strchr(blank, end[-1]) != NULL)
        end--;
    bool is_line = end > text && length <= MAX_SECRET_BYTES;
    for (const char *at = text; at < end; at++)
        is_line &= (unsigned char)*at >= ' ' && *at != '\x7f';
    if (!is_line)
        return error_set(failure, "HEAPPROF_PUSH_%s must be one line of text, of 1 to %d bytes",
                         name, MAX_SECRET_BYTES);
    free(*out);
    *out = text_format("%.*s", (int)(end - text), text);
    return true;
}

static bool read_one(const char *name, char **out, error *failure)
{
    const char *value = setting(name, ""), *path = setting(name, "_FILE");
    if (value != NULL && path != NULL)
        return error_set(failure, "set HEAPPROF_PUSH_%s or HEAPPROF_PUSH_%s_FILE, and not both",
                         name, name);
    if (path == NULL)
        return value == NULL || take(name, value, out, failure);
    struct stat status;
    if (*out != NULL && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return true; /* a pipe, as from <(command), gives its text once */
    error cause;
    SCOPED char *text = text_file_read(path, MAX_SECRET_BYTES, &cause);
    return text != NULL ? take(name, text, out, failure)
                        : error_set(failure, "HEAPPROF_PUSH_%s_FILE: %s", name, cause.text);
}

bool secrets_read(secrets *out, error *failure)
{
    if (!read_one("TOKEN", &out->token, failure) || !read_one("USER", &out->user, failure) ||
        !read_one("PASSWORD", &out->password, failure) ||
        !read_one("TENANT", &out->tenant, failure))
        return false;
    if ((out->user == NULL) != (out->password == NULL))
        return error_set(failure, "HEAPPROF_PUSH_USER and HEAPPROF_PUSH_PASSWORD go together");
    return out->token == NULL || out->user == NULL ||
           error_set(failure, "set HEAPPROF_PUSH_TOKEN or HEAPPROF_PUSH_USER, and not both");
}

void secrets_free(secrets *self)
{
    free(self->token);
    free(self->user);
    free(self->password);
    free(self->tenant);
}
