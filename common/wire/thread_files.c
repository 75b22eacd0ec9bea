#include "common/wire/thread_files.h"

#include <fcntl.h>

enum { READ_BYTES = 1024, LINE_BYTES = 192, PATH_BYTES = 64 };

/* Calls `visit` with the first LINE_BYTES of each line. */
static void read_lines(const char *path, void (*visit)(void *out, const char *text), void *out)
{
    char block[READ_BYTES] = "", text[LINE_BYTES];
    line current = LINE_IN(text);
    long file = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    for (long length; (length = SYSCALL(read, file, block, sizeof block)) > 0;) {
        for (long i = 0; i < length; i++) {
            line_add_bytes(&current, &block[i], block[i] != '\n');
            if (block[i] == '\n') {
                visit(out, text);
                current = LINE_IN(text);
            }
        }
    }
    SYSCALL(close, file);
}

static const char *path_of(char path[PATH_BYTES], int32_t pid, int32_t tid, const char *name)
{
    line out = line_over(path, PATH_BYTES);
    line_add(&out, "/proc/");
    line_add_number(&out, (uint64_t)pid, 10, 1);
    line_add(&out, "/task/");
    line_add_number(&out, (uint64_t)tid, 10, 1);
    line_add(&out, name);
    return path;
}

static uint64_t read_number(const char **text, unsigned base)
{
    uint64_t number = 0;
    for (char digit; ((digit = **text) >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f');
         ++*text)
        number = number * base + (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return number;
}

static void note_status(void *out, const char *text)
{
    thread_status *status = out;
    const char *value;
    if ((value = chars_after(text, "Name:\t")) != NULL) {
        bytes_copy(status->name, value, chars_length(value, sizeof status->name - 1));
    } else if ((value = chars_after(text, "State:\t")) != NULL) {
        status->dead = *value == 'Z' || *value == 'X';
        status->running = *value == 'R';
    } else if ((value = chars_after(text, "SigBlk:\t")) != NULL) {
        status->blocks_signal = read_number(&value, 16) >> (INSPECT_SIGNAL - 1) & 1;
    } else if ((value = chars_after(text, "SigCgt:\t")) != NULL) {
        status->handles_signal = read_number(&value, 16) >> (INSPECT_SIGNAL - 1) & 1;
    }
}

thread_status thread_parse_status(const char *path)
{
    thread_status status = {.blocks_signal = true};
    read_lines(path, note_status, &status);
    return status;
}

thread_status thread_read_status(int32_t pid, int32_t tid)
{
    char path[PATH_BYTES];
    thread_status status = thread_parse_status(path_of(path, pid, tid, "/status"));
    status.dead |= status.blocks_signal && SYSCALL(tgkill, pid, tid, 0) == -ESRCH;
    return status;
}

static void note_hint(void *out, const char *text)
{
    uint64_t number = read_number(&text, 10), state[HINT_STATE_WORDS];
    for (size_t i = 0; i < HINT_STATE_WORDS; i++) {
        if ((text = chars_after(text, " 0x")) == NULL)
            return;
        state[i] = read_number(&text, 16);
    }
    *(call_hint *)out = (call_hint){hint_make(number, state), state[0]};
}

call_hint thread_parse_hint(const char *path)
{
    call_hint hint = {0};
    read_lines(path, note_hint, &hint);
    return hint;
}

call_hint thread_read_hint(int32_t pid, int32_t tid)
{
    char path[PATH_BYTES];
    return thread_parse_hint(path_of(path, pid, tid, "/syscall"));
}
