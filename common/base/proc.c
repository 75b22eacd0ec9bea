#include "common/base/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <sched.h>

enum { READ_BYTES = 4096 };

proc_name proc_path(int pid, const char *format, ...)
{
    proc_name path;
    va_list arguments;
    size_t length = (size_t)sprintf(path.text, "/proc/%d/", pid);
    va_start(arguments, format);
    vsnprintf(path.text + length, sizeof path.text - length, format, arguments);
    va_end(arguments);
    return path;
}

char *proc_read(const char *path, size_t *size_bytes)
{
    SCOPED_DESCRIPTOR file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    ARRAY(char) text = {0};
    ssize_t length = 0;
    do {
        text.count += (size_t)length;
        ARRAY_RESERVE(text, text.count + READ_BYTES);
    } while ((length = read(file, text.items + text.count, READ_BYTES)) > 0);
    text.items[text.count] = '\0';
    if (length < 0)
        ARRAY_FREE(text);
    if (size_bytes != NULL)
        *size_bytes = text.count;
    return text.items;
}

char *proc_field(const char *path, const char *key)
{
    SCOPED char *text = proc_read(path, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;)
        if (text_starts_with(line, key))
            return memory_copy_text(line + strlen(key) + strspn(line + strlen(key), " \t"));
    return NULL;
}

int64_t proc_number(const char *path, const char *key)
{
    SCOPED char *value = proc_field(path, key);
    return value != NULL && isdigit((unsigned char)*value) ? strtoll(value, NULL, 10)
                                                           : PROC_UNKNOWN;
}

int64_t proc_status_number(int pid, const char *key)
{
    return proc_number(proc_path(pid, "status").text, key);
}

uint64_t proc_status_bytes(int pid, const char *key)
{
    int64_t kibibytes = proc_status_number(pid, key);
    return kibibytes > 0 ? (uint64_t)kibibytes * 1024 : 0;
}

uint64_t proc_address_limit_bytes(int pid)
{
    int64_t limit_bytes = proc_number(proc_path(pid, "limits").text, "Max address space");
    return limit_bytes > 0 ? (uint64_t)limit_bytes : 0;
}

int64_t proc_status_column(int tid, const char *key, int column)
{
    SCOPED char *value = proc_field(proc_path(tid, "status").text, key);
    int64_t number = PROC_UNKNOWN;
    for (char *rest = value; rest != NULL && column >= 0; column--)
        number = strtoll(strsep(&rest, "\t"), NULL, 10);
    return number;
}

bool proc_has_signal(int tid, const char *key, int number)
{
    SCOPED char *set = proc_field(proc_path(tid, "status").text, key);
    return set != NULL && strtoull(set, NULL, 16) >> (number - 1) & 1;
}

int proc_own_tid(int tid)
{
    return (int)proc_status_column(tid, "NSpid:", INT_MAX);
}

int64_t proc_stat(int pid, stat_field field)
{
    char text[READ_BYTES] = ""; /* ample for a short name and some 50 numbers */
    SCOPED_DESCRIPTOR file = open(proc_path(pid, "stat").text, O_RDONLY | O_CLOEXEC);
    /* The second field, the name, may hold anything, and ends at the last parenthesis. */
    const char *at = file >= 0 && read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    for (stat_field next = STAT_STATE; next <= field && at != NULL; next++)
        at = strchr(at + 1, ' ');
    return at == NULL ? PROC_UNKNOWN : field == STAT_STATE ? at[1] : strtoll(at, NULL, 10);
}

static bool is_ended_state(int64_t state)
{
    return state == 'Z' || state == 'X';
}

bool proc_is_alive(int pid)
{
    int64_t state = proc_stat(pid, STAT_STATE);
    if (state == PROC_UNKNOWN)
        return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM);
    return !is_ended_state(state) || proc_stat(pid, STAT_THREADS) > 1;
}

void proc_list(int pid, const char *folder, id_list *out)
{
    DIR *entries = opendir(proc_path(pid, "%s", folder).text);
    if (entries == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;)
        if (entry->d_name[0] != '.')
            *ARRAY_PUSH(*out) = (int)strtol(entry->d_name, NULL, 10);
    closedir(entries);
}

void proc_list_threads(int pid, id_list *out)
{
    size_t first = out->count;
    proc_list(pid, "task", out);
    if (out->count == first)
        return;
    /* The kernel lists the first thread first, and keeps it listed for long after its end. */
    out->items[first] = out->items[--out->count];
    if (!is_ended_state(proc_stat(pid, STAT_STATE)))
        *ARRAY_PUSH(*out) = pid;
}

int proc_live_thread(int pid)
{
    SCOPED id_list threads = {0};
    proc_list_threads(pid, &threads);
    return threads.count > 0 ? threads.items[threads.count - 1] : 0;
}

void proc_list_children(int pid, int tid, id_list *out)
{
    SCOPED char *text = proc_read(proc_path(pid, "task/%d/children", tid).text, NULL);
    for (char *rest = text, *word; (word = strsep(&rest, " ")) != NULL && *word != '\0';)
        *ARRAY_PUSH(*out) = (int)strtol(word, NULL, 10);
}

bool proc_has_children(int tid)
{
    return proc_number(proc_path(tid, "task/%d/children", tid).text, "") > 0;
}

static bool parse_heading(const char *text, region *out)
{
    char access[5];
    uint64_t inode;
    int name_offset = 0;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel writes no number that overflows. */
    if (sscanf(text, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 " %n", &out->start, &out->end,
               access, &inode, &name_offset) != 4 ||
        strlen(access) != 4)
        return false;
    out->name = text + name_offset;
    out->readable = access[0] == 'r';
    out->writable = access[1] == 'w';
    out->executable = access[2] == 'x';
    out->shared = access[3] == 's';
    out->has_file = inode != 0 || out->name[0] == '/';
    return true;
}

static void add_figure(const char *text, const char *label, uint64_t *bytes)
{
    if (text_starts_with(text, label))
        *bytes += strtoull(text + strlen(label), NULL, 10) * 1024;
}

static void parse_detail(const char *text, region *out)
{
    add_figure(text, "Rss:", &out->rss_bytes);
    add_figure(text, "Private_Hugetlb:", &out->rss_bytes);
    add_figure(text, "Shared_Hugetlb:", &out->rss_bytes);
    add_figure(text, "Anonymous:", &out->anonymous_bytes);
    add_figure(text, "Swap:", &out->swap_bytes);
    add_figure(text, "AnonHugePages:", &out->huge_bytes);
    add_figure(text, "LazyFree:", &out->lazily_freed_bytes);
    if (text_starts_with(text, "VmFlags:")) {
        out->is_device = strstr(text, " io") != NULL || strstr(text, " pf") != NULL ||
                         strstr(text, " mm") != NULL || strstr(text, " mt") != NULL;
        out->is_not_forked = strstr(text, " dc") != NULL || strstr(text, " wf") != NULL;
        out->is_served = strstr(text, " um") != NULL || strstr(text, " uw") != NULL ||
                         strstr(text, " ui") != NULL;
        out->is_marked = strstr(text, " rr") != NULL;
    }
}

void proc_parse_regions(char *text, uint64_t page_bytes, region_list *out)
{
    out->count = 0;
    ARRAY_RESERVE(*out, 1); /* even an empty list has an end to point to */
    region *current = NULL;
    uint64_t covered = 0;
    for (char *line; (line = strsep(&text, "\n")) != NULL;) {
        region next = {0};
        if (line[0] >= 'A' && line[0] <= 'Z') {
            if (current != NULL)
                parse_detail(line, current);
        } else if (parse_heading(line, &next) && next.start >= covered && next.end > next.start &&
                   (next.start | next.end) % page_bytes == 0) {
            current = ARRAY_PUSH(*out);
            *current = next;
            covered = next.end;
        } else {
            current = NULL;
        }
    }
}

const region *regions_from(const region_list *self, uint64_t address)
{
    return self->items + SEARCH_UP_TO(*self, end, address);
}

const region *regions_find(const region_list *self, uint64_t address)
{
    size_t index = SEARCH_UP_TO(*self, end, address);
    return index < self->count && self->items[index].start <= address ? &self->items[index] : NULL;
}

static bool enter_namespace(int pid, const char *kind)
{
    struct stat own, wanted;
    SCOPED char *own_path = text_format("/proc/self/ns/%s", kind);
    SCOPED_DESCRIPTOR namespace = open(proc_path(pid, "ns/%s", kind).text, O_RDONLY | O_CLOEXEC);
    return namespace >= 0 && stat(own_path, &own) == 0 && fstat(namespace, &wanted) == 0 &&
           (own.st_ino == wanted.st_ino || setns(namespace, 0) == 0);
}

bool proc_share_ipc(int pid)
{
    return enter_namespace(pid, "ipc") ||
           (enter_namespace(pid, "user") && enter_namespace(pid, "ipc"));
}
