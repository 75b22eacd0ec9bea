#include "common/base/cgroup.h"

#include "common/base/proc.h"

#define NO_LIMIT_BYTES ((uint64_t)1 << 62) /* version 1 gives more than this for none */

static const struct cgroup_version {
    const char *marker; /* what comes before the group's path in /proc/PID/cgroup */
    const char *mount, *limit, *usage, *active_files, *inactive_files;
} VERSIONS[] = {
    {":memory:", "/memory", "limit_in_bytes", "usage_in_bytes", "total_active_file ",
     "total_inactive_file "},
    {"0::", "", "max", "current", "active_file ", "inactive_file "},
};

/* Returns 0 for a number that is not there. */
static uint64_t read_number(const char *folder, const char *file, const char *key)
{
    SCOPED char *path = text_format("%s/memory.%s", folder, file);
    int64_t number = proc_number(path, key);
    return number > 0 ? (uint64_t)number : 0;
}

static void read_group(const struct cgroup_version *names, const char *folder, cgroup_memory *least)
{
    uint64_t limit_bytes = read_number(folder, names->limit, "");
    if (limit_bytes == 0 || limit_bytes > NO_LIMIT_BYTES)
        return;
    uint64_t used_bytes = number_less(read_number(folder, names->usage, ""),
                                      read_number(folder, "stat", names->active_files) +
                                          read_number(folder, "stat", names->inactive_files));
    if (number_less(limit_bytes, used_bytes) < least->room_bytes)
        *least = (cgroup_memory){limit_bytes, number_less(limit_bytes, used_bytes)};
}

cgroup_memory cgroup_read(int pid)
{
    cgroup_memory least = {.room_bytes = UINT64_MAX};
    const char *root = getenv("HEAPPROF_CGROUP_ROOT") ?: "/sys/fs/cgroup";
    SCOPED char *groups = proc_read(proc_path(pid, "cgroup").text, NULL);
    for (size_t i = 0; i < COUNT_OF(VERSIONS) && groups != NULL; i++) {
        const char *path = strstr(groups, VERSIONS[i].marker);
        if (path == NULL)
            continue;
        path += strlen(VERSIONS[i].marker);
        /* A container may have its own group mounted at the top, whatever its path says. */
        for (int length = (int)strcspn(path, "\n"); length >= 0; length--) {
            if (path[length] != '/' && path[length] != '\n')
                continue;
            SCOPED char *folder = text_format("%s%s%.*s", root, VERSIONS[i].mount, length, path);
            read_group(&VERSIONS[i], folder, &least);
        }
    }
    return least;
}
