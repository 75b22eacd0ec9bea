#include "recorder/inspect/kernel_words.h"

#include <string.h>
#include <unistd.h>

#include "common/base/proc.h"
#include "common/base/text.h"

/* Takes the hexadecimal number after `label` from each line that starts with `heading`. */
static void read_file(const char *path, const char *heading, const char *label, word_list *out)
{
    char *text = proc_read(path, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *found = text_starts_with(line, heading) ? strstr(line, label) : NULL;
        if (found != NULL)
            *ARRAY_PUSH(*out) = strtoull(found + strlen(label), NULL, 16);
    }
    free(text);
}

static bool is_epoll(const char *link)
{
    char target[32] = "";
    return readlink(link, target, sizeof target - 1) > 0 &&
           strcmp(target, "anon_inode:[eventpoll]") == 0;
}

void kernel_words_read(int32_t pid, int32_t tid, word_list *out)
{
    id_list open_files = {0};
    read_file(proc_path(pid, "timers").text, "signal:", "/", out);
    proc_list(tid, "fd", &open_files);
    for (size_t i = 0; i < open_files.count; i++)
        if (is_epoll(proc_path(tid, "fd/%d", open_files.items[i]).text))
            read_file(proc_path(tid, "fdinfo/%d", open_files.items[i]).text, "tfd:", "data:", out);
    ARRAY_FREE(open_files);
}
