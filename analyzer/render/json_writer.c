#include "analyzer/render/json_writer.h"

#include <math.h>

/* Printable ASCII, but for the three characters that may need an escape. */
static const bool IS_PLAIN[256] = {
    [' ' ... '!'] = true, ['#' ... ';'] = true, ['=' ... '['] = true, [']' ... '~'] = true};

static void write_quoted(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text != '\0') {
        const char *start = text;
        while (IS_PLAIN[(unsigned char)*text])
            text++;
        fwrite_unlocked(start, 1, (size_t)(text - start), out);
        if (*text == '\0')
            break;
        uint32_t code_point;
        size_t length = text_decode(text, &code_point);
        /* Only these are markup in a script element, so templates can stay readable. */
        bool is_markup = text[0] == '<' && (text[1] == '/' || text[1] == '!');
        if (length == 0)
            fputs("\\ufffd", out);
        else if (code_point == '"' || code_point == '\\')
            fprintf(out, "\\%c", *text);
        else if (code_point == '\n')
            fputs("\\n", out);
        else if (is_markup || (code_point <= 0xffff && text_is_control(code_point)))
            fprintf(out, "\\u%04" PRIx32, code_point);
        else
            fwrite_unlocked(text, 1, length, out);
        text += length > 0 ? length : 1;
    }
    putc_unlocked('"', out);
}

static void start_line(const json_writer *self)
{
    fprintf(self->out, "\n%*s", (int)self->depth, "");
}

static void begin_value(json_writer *self, const char *key)
{
    if (self->has_values)
        putc_unlocked(',', self->out);
    if (self->depth > 0 && self->depth <= self->line_depth)
        start_line(self);
    else if (self->has_values && self->line_depth > 0)
        putc_unlocked(' ', self->out);
    self->has_values = true;
    if (key != NULL) {
        write_quoted(self->out, key);
        putc_unlocked(':', self->out);
        if (self->line_depth > 0)
            putc_unlocked(' ', self->out);
    }
}

void json_open(json_writer *self, const char *key, char bracket)
{
    begin_value(self, key);
    putc_unlocked(bracket, self->out);
    self->depth++;
    self->has_values = false;
}

void json_close(json_writer *self, char bracket)
{
    if (self->depth-- <= self->line_depth && self->has_values)
        start_line(self);
    putc_unlocked(bracket, self->out);
    self->has_values = true;
    if (self->depth == 0 && self->line_depth > 0)
        putc_unlocked('\n', self->out);
}

void json_literal(json_writer *self, const char *key, const char *text)
{
    begin_value(self, key);
    for (; *text != '\0'; text++)
        putc_unlocked(*text, self->out);
}

/* Steps back to the first byte of a UTF-8 character, which has at most four. */
static const char *letter_start(const char *at)
{
    for (int back = 0; back < 3 && (*at & 0xc0) == 0x80; back++)
        at--;
    return at;
}

void json_string(json_writer *self, const char *key, const char *text)
{
    enum { LONGEST_BYTES = 1000, KEPT_END_BYTES = 200 };
    char cut[LONGEST_BYTES + sizeof "…"];
    if (self->cuts_long_text && text != NULL && strnlen(text, LONGEST_BYTES + 1) > LONGEST_BYTES) {
        const char *head_end = letter_start(text + LONGEST_BYTES - KEPT_END_BYTES - 3);
        snprintf(cut, sizeof cut, "%.*s…%s", (int)(head_end - text), text,
                 letter_start(text + strlen(text) - KEPT_END_BYTES));
        text = cut;
    }
    json_literal(self, key, text != NULL ? "" : "null");
    if (text != NULL)
        write_quoted(self->out, text);
}

void json_unsigned(json_writer *self, const char *key, uint64_t value)
{
    /* printf would be most of the time of a large report. */
    char digits[24], *start = digits + sizeof digits - 1;
    *start = '\0';
    do
        *--start = (char)('0' + value % 10);
    while ((value /= 10) != 0);
    json_literal(self, key, start);
}

void json_signed(json_writer *self, const char *key, int64_t value)
{
    begin_value(self, key);
    fprintf(self->out, "%" PRId64, value);
}

void json_real(json_writer *self, const char *key, double value)
{
    begin_value(self, key);
    if (isfinite(value))
        fprintf(self->out, "%.15g", value);
    else
        fputs("null", self->out);
}
