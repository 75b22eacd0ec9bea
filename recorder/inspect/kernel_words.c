#include "recorder/inspect/kernel_words.h"

#include <string.h>
#include <unistd.h>

#include "common/base/locals.h"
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

kernel_words kernel_words_read(int32_t pid, int32_t tid)
{
    kernel_words found = {.is_unlisted = access(proc_path(tid, "fd").text, R_OK) != 0};
    SCOPED id_list open_files = {0};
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
    }
    return found;
}
