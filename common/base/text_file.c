#include "common/base/text_file.h"

#define BYTE_ORDER_MARK "\ufeff"

/* A NUL is refused too: it would hide the rest of the text, and UTF-16 is full of them. */
static bool check_utf8(const char *path, const char *text, size_t size, error *failure)
{
    uint32_t letter;
    for (size_t at = 0, line = 1, length; at < size; at += length) {
        if ((length = text_decode(text + at, &letter)) == 0 || letter == 0)
            return error_set(failure, "%s:%zu: %s; save the file as UTF-8", path, line,
                             length == 0 ? "is in another encoding"
                                         : "holds a NUL byte, as UTF-16 does");
        line += letter == '\n' || (letter == '\r' && text[at + 1] != '\n');
    }
    return true;
}

char *text_file_read(const char *path, size_t most_bytes, error *failure)
{
    text_builder contents;
    FILE *copy = text_begin(&contents);
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    char block[4096];
    size_t size = 0;
    while (file != NULL && size <= most_bytes && !feof(file) && !ferror(file))
        size += fwrite(block, 1, fread(block, 1, sizeof block, file), copy);
    int cause = errno;
    SCOPED char *text = text_finish(&contents);
    bool valid = false, is_large = most_bytes >= 1 << 20;
    if (file == NULL || ferror(file))
        error_set(failure, "%s: %s; name a text file that you can read", path, strerror(cause));
    else if (size > most_bytes)
        error_set(failure, "%s: such a file may have at most %zu %s; shorten it, or check the name",
                  path, most_bytes >> (is_large ? 20 : 10), is_large ? "MiB" : "KiB");
    else
        valid = check_utf8(path, text, size, failure);
    if (file != NULL && file != stdin)
        fclose(file);
    size_t mark_bytes = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return valid ? memory_copy_text(text + mark_bytes) : NULL;
}

char *text_file_next_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    if (*line == '\0')
        return NULL;
    *rest = end + (*end != '\0') + text_starts_with(end, "\r\n");
    *end = '\0';
    return line;
}
