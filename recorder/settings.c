#include "recorder/settings.h"

#include "common/base/proc.h"
#include "common/options/options.h"

typedef struct {
    const char *variable, *usual;
    option_spec spec;
} setting;

static const setting SETTINGS[] = {
#define SETTING(type, field, variable, usual, ...)                                                 \
    {variable, usual, {__VA_ARGS__, OPTION_FIELD(wire_control, field)}},
#include "common/wire/setting_list.h"
};

/* `value` is NULL for a variable that is not set. */
static bool read_value(const setting *which, const char *value, void *field, error *failure)
{
    option_spec spec = which->spec;
    spec.name = which->variable;
    return spec.read(&spec, value != NULL && *value != '\0' ? value : which->usual, field, failure);
}

bool settings_read(wire_control *out, error *failure)
{
    for (const setting *one = SETTINGS; one < SETTINGS + COUNT_OF(SETTINGS); one++)
        if (!read_value(one, getenv(one->variable), (char *)out + one->spec.offset, failure))
            return false;
    out->inspect |= moments_are_given(&out->moments);
    if (out->sample_seed == 0)
        out->sample_seed = out->token;
    return true;
}

const char *settings_output(void)
{
    const char *value = getenv("HEAPPROF_OUT");
    return value != NULL && *value != '\0' ? value : NULL;
}

static bool would_change_the_run(const char *variable, const char *value)
{
    wire_moments ours = {0}, theirs = {0}; /* the largest of the settings */
    error ignored;
    for (const setting *one = SETTINGS; one < SETTINGS + COUNT_OF(SETTINGS); one++)
        if (strcmp(variable, one->variable) == 0)
            return !read_value(one, getenv(variable), &ours, &ignored) ||
                   !read_value(one, value, &theirs, &ignored) ||
                   memcmp(&ours, &theirs, one->spec.size) != 0;
    return false;
}

bool settings_find_unused(int32_t pid, char *out, size_t size_bytes)
{
    size_t length = 0;
    SCOPED char *variables = proc_read(proc_path(pid, "environ").text, &length);
    *out = '\0';
    bool has_own_run = false;
    for (size_t at = 0; at < length;) {
        char *value = variables + at;
        at += strlen(value) + 1;
        const char *variable = strsep(&value, "=");
        if (value == NULL || *value == '\0')
            continue;
        if (strcmp(variable, "HEAPPROF_OUT") == 0)
            has_own_run = settings_output() == NULL || strcmp(value, settings_output()) != 0;
        size_t used = strlen(out);
        if (would_change_the_run(variable, value))
            snprintf(out + used, size_bytes - used, "%s%s=%s", used > 0 ? " " : "", variable,
                     value);
    }
    return *out != '\0' && !has_own_run;
}
