#include "common/base/base.h"

size_t text_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

void text_encode(FILE *out, uint32_t code_point)
{
    static const uint32_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    fputc((int)(lead[more] | code_point >> 6 * more), out);
    while (more-- > 0)
        fputc((int)(0x80 | (code_point >> 6 * more & 0x3f)), out);
}

bool text_is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

void text_write_safe(FILE *out, const char *text)
{
    while (*text != '\0') {
        uint32_t letter;
        size_t length = text_decode(text, &letter);
        if (length > 0 && !text_is_control(letter)) {
            /* A call for each letter would be most of the time of a long report. */
            while (text[length] >= ' ' && text[length] <= '~')
                length++;
            fwrite(text, 1, length, out);
        } else if (letter == '\n' || letter == '\r' || letter == '\t') {
            fputs(letter == '\n' ? "\\n" : letter == '\r' ? "\\r" : "\\t", out);
        } else {
            fprintf(out, length > 1 ? "\\u%04x" : "\\x%02x", letter);
        }
        text += length > 0 ? length : 1;
    }
}

void text_print(FILE *out, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    text_write_safe(out, text);
}

void text_write_line(FILE *out, const char *format, ...)
{
    SCOPED char *text = TEXT_OF_ARGUMENTS(format);
    text_write_safe(out, text);
    fputc('\n', out);
}

char *text_copy_safe(const char *text)
{
    text_builder copy;
    text_write_safe(text_begin(&copy), text);
    return text_finish(&copy);
}

void text_write_xml(FILE *out, const char *text)
{
    for (const char *at = text; *at != '\0';) {
        uint32_t letter;
        size_t length = text_decode(at, &letter);
        if (letter == '<' || letter == '>' || letter == '&' || letter == '"')
            fprintf(out, "&%s;",
                    letter == '<'   ? "lt"
                    : letter == '>' ? "gt"
                    : letter == '&' ? "amp"
                                    : "quot");
        else if (length == 0 || letter == 0xfffe ||
                 letter == 0xffff) /* XML has no way to say these */
            fputs("\ufffd", out);
        else
            fwrite(at, 1, length, out);
        at += length > 0 ? length : 1;
    }
}

void text_write_shell_word(FILE *out, const char *word)
{
    static const char special[] = " \t\n'\"\\$`|&;<>()*?[]{}#~!";
    if (*word != '\0' && strpbrk(word, special) == NULL) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word != '\0'; word++) {
        if (*word == '\'')
            fputs("'\\'", out);
        fputc(*word, out);
    }
    fputc('\'', out);
}

bool text_matches(const char *text, const char *pattern, size_t pattern_length, bool from_start,
                  bool to_end)
{
    const char *end = text + strlen(text), *pattern_end = pattern + pattern_length;
    for (;; from_start = false) {
        const char *star = memchr(pattern, '*', (size_t)(pattern_end - pattern));
        size_t length = (size_t)((star != NULL ? star : pattern_end) - pattern),
               left = (size_t)(end - text);
        if (star == NULL && to_end)
            return (from_start ? left == length : left >= length) &&
                   memcmp(end - length, pattern, length) == 0;
        const char *found =
            memmem(text, from_start && length < left ? length : left, pattern, length);
        if (found == NULL || star == NULL)
            return found != NULL;
        text = found + length;
        pattern = star + 1;
    }
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_among(const char *text, const char *const *words)
{
    while (*words != NULL && strcmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

FILE *text_begin(text_builder *self)
{
    self->out = open_memstream(&self->text, &self->length);
    if (self->out == NULL)
        memory_exhausted();
    return self->out;
}

char *text_finish(text_builder *self)
{
    if (fclose(self->out) != 0)
        memory_exhausted();
    return self->text;
}

char *text_format_list(const char *format, va_list arguments)
{
    text_builder built;
    vfprintf(text_begin(&built), format, arguments);
    return text_finish(&built);
}

char *text_format(const char *format, ...)
{
    return TEXT_OF_ARGUMENTS(format);
}
