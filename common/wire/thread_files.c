#include "common/wire/thread_files.h"

enum { READ_BYTES = 1024, LINE_BYTES = 192, PATH_BYTES = 64 };

void thread_read_lines(const char *path, void (*visit)(void *out, const char *text), void *out)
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

uint64_t thread_read_number(const char **text, unsigned base)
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
    } else if ((value = chars_after(text, "Seccomp:\t")) != NULL) {
        status->is_unfiltered = *value == '0';
    }
}

thread_status thread_parse_status(const char *path)
{
    thread_status status = {0};
    thread_read_lines(path, note_status, &status);
    return status;
}

thread_status thread_read_status(int32_t pid, int32_t tid)
{
    char path[PATH_BYTES];
    thread_status status =
        thread_parse_status(PRINT_IN(path, "/proc/%lu/task/%lu/status", (long)pid, (long)tid));
    status.dead |= status.name[0] == '\0' && SYSCALL(tgkill, pid, tid, 0) == -ESRCH;
    return status;
}

static void note_call(void *out, const char *text)
{
    enum { ARGUMENTS = 6 };
    thread_call call = {.number = (long)thread_read_number(&text, 10)};
    for (size_t i = 0; i <= ARGUMENTS; i++) {
        if ((text = chars_after(text, " 0x")) == NULL)
            return;
        *(i < ARGUMENTS ? &call.arguments[i] : &call.stack_pointer) = thread_read_number(&text, 16);
    }
    *(thread_call *)out = call;
}

thread_call thread_parse_call(const char *path)
{
    thread_call call = {.number = -1};
    thread_read_lines(path, note_call, &call);
    return call;
}

thread_call thread_read_call(int32_t pid, int32_t tid)
{
    char path[PATH_BYTES];
    return thread_parse_call(PRINT_IN(path, "/proc/%lu/task/%lu/syscall", (long)pid, (long)tid));
}
