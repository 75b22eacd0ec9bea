#include "recorder/processes/kernel_words.h"

#include "common/base/id_map.h"
#include "common/base/proc.h"

/* Takes the number after `label` from each line of `text` that has `heading`. `text` may be NULL.
 */
static void take_words(const char *text, const char *heading, const char *label, int base,
                       word_list *out)
{
    for (const char *line = text; line != NULL && (line = strstr(line, heading)) != NULL; line++) {
        const char *end = strchrnul(line + 1, '\n');
        const char *found = memmem(line, (size_t)(end - line), label, strlen(label));
        if (found != NULL)
            *ARRAY_PUSH(*out) = strtoull(found + strlen(label), NULL, base);
    }
}

/* The file lists the requests that are not submitted yet, the completions that are not taken yet,
 * and the registered buffers. A request is under way if it has no completion, or waits for more. */
void kernel_words_add_ring(const char *path, kernel_words *out)
{
    SCOPED char *text = proc_read(path, NULL);
    int64_t submitted = proc_number(path, "SqHead:");
    out->has_ring = true;
    out->has_busy_ring |= text == NULL || submitted == PROC_UNKNOWN ||
                          submitted != proc_number(path, "CqTail:") || strstr(text, " op=") != NULL;
    take_words(text, "user_data", ":", 10, &out->words);
    take_words(text, "addr:", ":", 16, &out->words);
    take_words(text, ": 0x", " ", 16, &out->words);
}

static void take_file(const char *path, const char *heading, const char *label, word_list *out)
{
    SCOPED char *text = proc_read(path, NULL);
    take_words(text, heading, label, 16, out);
}

static void add_memory_file(const char *path, id_map *seen, kernel_words *out)
{
    struct stat status;
    uint32_t number = (uint32_t)out->memory_files + 1;
    if (stat(path, &status) != 0 ||
        id_map_add(seen, status.st_ino ^ status.st_dev << 48, number) != number)
        return;
    out->memory_files++;
    out->memory_file_bytes += (uint64_t)status.st_blocks * S_BLKSIZE;
}

kernel_words kernel_words_read(int32_t pid, int32_t tid)
{
    kernel_words found = {.is_unlisted = access(proc_path(tid, "fd").text, R_OK) != 0};
    SCOPED id_list open_files = {0};
    SCOPED id_map seen = {0};
    take_file(proc_path(pid, "timers").text, "signal:", "/", &found.words);
    proc_list(tid, "fd", &open_files);
    for (size_t i = 0; i < open_files.count; i++) {
        char kind[32] = "";
        if (readlink(proc_path(tid, "fd/%d", open_files.items[i]).text, kind, sizeof kind - 1) < 0)
            continue;
        proc_name details = proc_path(tid, "fdinfo/%d", open_files.items[i]);
        if (strcmp(kind, "anon_inode:[eventpoll]") == 0)
            take_file(details.text, "tfd:", "data:", &found.words);
        else if (strcmp(kind, "anon_inode:[io_uring]") == 0)
            kernel_words_add_ring(details.text, &found);
        else if (is_memory_file(kind))
            add_memory_file(proc_path(tid, "fd/%d", open_files.items[i]).text, &seen, &found);
    }
    return found;
}
