#include "analyzer/query/excerpt.h"

enum { LONGEST_LINE = 400, LARGEST_FILE_BYTES = 64 << 20, TAB_WIDTH = 4 };

static char *copy_plain(const char *line)
{
    char plain[LONGEST_LINE + TAB_WIDTH];
    size_t length = 0;
    for (; *line != '\0' && *line != '\n' && length < LONGEST_LINE; line++) {
        if (*line == '\r')
            continue;
        do
            plain[length++] = (char)(*line == '\t' ? ' ' : *line);
        while (*line == '\t' && length % TAB_WIDTH != 0);
    }
    plain[length] = '\0';
    return memory_copy_text(plain);
}

excerpt excerpt_read(const char *path, uint32_t line, uint32_t around)
{
    excerpt result = {.first_line = line > around ? line - around : 1};
    /* The path comes from the profile. Opening a FIFO or a device could block, or have effects. */
    struct stat status;
    if (line == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        status.st_size > LARGEST_FILE_BYTES)
        return result;
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return result;
    SCOPED char *text = NULL;
    size_t room = 0;
    /* Reading also ends at a NUL, which no source file holds. */
    for (uint64_t number = 1; number <= (uint64_t)line + around; number++) {
        ssize_t length = getline(&text, &room, file);
        if (length <= 0 || strlen(text) != (size_t)length)
            break;
        if (number >= result.first_line)
            *ARRAY_PUSH(result.lines) = copy_plain(text);
    }
    fclose(file);
    if (result.first_line + result.lines.count <= line)
        excerpt_free(&result);
    return result;
}

void excerpt_free(excerpt *self)
{
    ARRAY_FREE_WITH(self->lines, free(*item));
}
