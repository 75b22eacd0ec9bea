#include "recorder/settings.h"

#include <argz.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/base/memory.h"
#include "common/base/proc.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define DEFAULT_MAX_SIZE_BYTES ((uint64_t)1 << 30)
#define MAX_SAMPLE_BYTES ((uint64_t)1 << 40)

static const char *trial; /* a "NAME=value" that is read in place of the environment's own */

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    if (trial != NULL && text_starts_with(trial, name) && trial[strlen(name)] == '=') {
        const char *tried = trial + strlen(name) + 1;
        value = *tried == '\0' || (value != NULL && strcmp(value, tried) == 0) ? value : tried;
    }
    return value != NULL && *value != '\0' ? value : NULL;
}

static bool read_switch(const char *name, bool *out, error *failure)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    const char *value = value_of(name);
    for (size_t i = 0; value != NULL && i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *out = i % 2 == 1;
            return true;
        }
    }
    return value == NULL || error_set(failure, "%s is \"%s\", but must be 0 or 1", name, value);
}

static bool read_size(const char *name, uint64_t *out, error *failure)
{
    const char *value = value_of(name);
    error cause;
    return value == NULL || parse_size(value, out, &cause) ||
           error_set(failure, "%s: %s", name, cause.text);
}

static bool read_seed(const char *name, uint64_t *out, error *failure)
{
    const char *value = value_of(name);
    if (value != NULL && strspn(value, "0123456789") != strlen(value))
        return error_set(failure, "%s is \"%s\", but must be a whole number", name, value);
    *out = value != NULL ? strtoull(value, NULL, 10) : 0;
    return true;
}

bool settings_read(settings *out, error *failure)
{
    *out = (settings){.output = value_of("HEAPPROF_OUT"),
                      .copies = true,
                      .children = true,
                      .started = true,
                      .max_size_bytes = DEFAULT_MAX_SIZE_BYTES};
    if (!read_switch("HEAPPROF_COPIES", &out->copies, failure) ||
        !read_switch("HEAPPROF_CHILDREN", &out->children, failure) ||
        !read_switch("HEAPPROF_START", &out->started, failure) ||
        !read_switch("HEAPPROF_MMAP", &out->mappings, failure) ||
        !read_switch("HEAPPROF_VERIFY", &out->verify, failure) ||
        !read_switch("HEAPPROF_INSPECT", &out->inspect, failure) ||
        !read_seed("HEAPPROF_SEED", &out->seed, failure) ||
        !read_size("HEAPPROF_SAMPLE", &out->sample_bytes, failure) ||
        !read_size("HEAPPROF_MAX_SIZE", &out->max_size_bytes, failure))
        return false;
    if (out->sample_bytes > MAX_SAMPLE_BYTES)
        return error_set(failure, "HEAPPROF_SAMPLE is above %s, so nothing would be sampled",
                         format_bytes(MAX_SAMPLE_BYTES).text);
    return out->max_size_bytes > 0 ||
           error_set(failure, "HEAPPROF_MAX_SIZE is 0, which leaves no room for a profile");
}

static bool would_change_the_run(const char *assignment)
{
    settings both[2];
    error failure;
    memset(both, 0, sizeof both);
    settings_read(&both[0], &failure);
    trial = assignment;
    bool is_valid = settings_read(&both[1], &failure);
    trial = NULL;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): the padding is zeroed. */
    return !is_valid || memcmp(&both[0], &both[1], sizeof *both) != 0;
}

bool settings_find_unused(int32_t pid, char *out, size_t size_bytes)
{
    size_t length = 0;
    char *variables = proc_read(proc_path(pid, "environ").text, &length);
    *out = '\0';
    bool has_own_run = false;
    for (const char *entry = NULL; (entry = argz_next(variables, length, entry)) != NULL;) {
        if (!text_starts_with(entry, "HEAPPROF_") || !would_change_the_run(entry))
            continue;
        has_own_run |= text_starts_with(entry, "HEAPPROF_OUT=");
        size_t used = strlen(out);
        snprintf(out + used, size_bytes - used, "%s%s", used > 0 ? " " : "", entry);
    }
    free(variables);
    return *out != '\0' && !has_own_run;
}
