#include "recorder/settings.h"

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
    uint64_t ours = 0, theirs = 0;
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
    char path[32], *entry = NULL;
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return false;
    *out = '\0';
    bool has_own_run = false;
    for (size_t capacity = 0; getdelim(&entry, &capacity, '\0', file) > 0;) {
        char *value = entry, *variable = strsep(&value, "=");
        if (value == NULL || *value == '\0')
            continue;
        if (strcmp(variable, "HEAPPROF_OUT") == 0)
            has_own_run = settings_output() == NULL || strcmp(value, settings_output()) != 0;
        size_t used = strlen(out);
        if (would_change_the_run(variable, value))
            snprintf(out + used, size_bytes - used, "%s%s=%s", used > 0 ? " " : "", variable,
                     value);
    }
    free(entry);
    fclose(file);
    return *out != '\0' && !has_own_run;
}
