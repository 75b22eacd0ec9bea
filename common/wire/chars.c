#include "common/wire/chars.h"

#include <stdarg.h>

#include "common/wire/system.h"

line line_over(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (line){buffer, 0, capacity};
}

void line_add_bytes(line *self, const char *bytes, size_t count)
{
    size_t room = self->capacity - 1 - self->length;
    count = count < room ? count : room;
    bytes_copy(self->start + self->length, bytes, count);
    self->length += count;
    self->start[self->length] = '\0';
}

void line_add(line *self, const char *text)
{
    line_add_bytes(self, text, chars_length(text, self->capacity));
}

void line_add_number(line *self, uint64_t number, unsigned base, unsigned min_digits)
{
    char digits[24];
    size_t count = 0;
    for (; number != 0 || count < min_digits; number /= base)
        digits[sizeof digits - ++count] = "0123456789abcdef"[number % base];
    line_add_bytes(self, digits + sizeof digits - count, count);
}

const char *line_print(line *self, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    for (; *format != '\0'; format++) {
        if (*format != '%')
            line_add_bytes(self, format, 1);
        else if (*++format == 's')
            line_add(self, va_arg(values, const char *));
        else
            line_add_number(self, va_arg(values, uint64_t), *++format == 'x' ? 16 : 10, 1);
    }
    va_end(values);
    return self->start;
}

/* strerror translates, so it may lock and allocate, and strerrordesc_np needs glibc 2.32. These are
 * the errors of getting memory and of starting a program. */
void line_add_errno(line *self, long negative_errno)
{
    static const char *const descriptions[] = {
        [EPERM] = "Operation not permitted",
        [ENOENT] = "No such file or directory",
        [E2BIG] = "Argument list too long",
        [ENOEXEC] = "Exec format error",
        [EAGAIN] = "Resource temporarily unavailable",
        [ENOMEM] = "Cannot allocate memory",
        [EACCES] = "Permission denied",
        [EINVAL] = "Invalid argument",
        [ENFILE] = "Too many open files in system",
        [EMFILE] = "Too many open files",
        [ETXTBSY] = "Text file busy",
        [ENOSPC] = "No space left on device",
        [ENOSYS] = "Function not implemented",
    };
    size_t number = (size_t)-negative_errno;
    if (number < sizeof descriptions / sizeof *descriptions && descriptions[number] != NULL)
        line_print(self, ": %s", descriptions[number]);
    else
        line_print(self, ": errno %lu", number);
}

void *bytes_copy(void *target, const void *source, size_t count)
{
    char *to = target;
    const char *from = source;
    bool backwards = (uintptr_t)to - (uintptr_t)from < count;
    for (size_t i = 0; i < count && !backwards; i++)
        to[i] = from[i];
    while (backwards && count-- > 0)
        to[count] = from[count];
    return target;
}

size_t chars_length(const char *text, size_t limit)
{
    size_t length = 0;
    while (length < limit && text[length] != '\0')
        length++;
    return length;
}

const char *chars_after(const char *text, const char *prefix)
{
    for (; *prefix != '\0'; text++, prefix++)
        if (*text != *prefix)
            return NULL;
    return text;
}

bool chars_equal(const char *left, const char *right)
{
    const char *rest = chars_after(left, right);
    return rest != NULL && *rest == '\0';
}

bool chars_contain(const char *text, const char *part)
{
    for (; *text != '\0'; text++)
        if (chars_after(text, part) != NULL)
            return true;
    return false;
}

uint64_t chars_hash(const char *text, size_t length)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001b3U;
    return hash;
}

const char *chars_base_name(const char *path)
{
    const char *name = path;
    for (; *path != '\0'; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

size_t chars_count(char *const *list)
{
    size_t count = 0;
    while (list != NULL && list[count] != NULL)
        count++;
    return count;
}

const char *environment_find(char *const *environment, const char *prefix)
{
    for (; environment != NULL && *environment != NULL; environment++) {
        const char *value = chars_after(*environment, prefix);
        if (value != NULL)
            return value;
    }
    return NULL;
}

char **environment_edit(char *const *environment, const char *prefix, char *added)
{
    size_t count = chars_count(environment), kept = 0;
    char **edited = system_map((count + 2 + ENVIRONMENT_SPARE_WORDS) * sizeof *edited);
    if (edited == NULL)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (chars_after(environment[i], prefix) == NULL)
            edited[kept++] = environment[i];
    edited[kept] = added;
    return edited;
}
