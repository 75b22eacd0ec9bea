#include "common/budget/budget_list.h"

#include "common/base/text_file.h"

/* For the \u escapes of a quoted name, which are those of JSON. */
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATES = 0x400 };

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit >= first && unit < first + SURROGATES;
}

static bool starts_comment(const char *text)
{
    return *text == '#' || text_starts_with(text, "//");
}

/* ---- Names. */

static bool read_unicode_escape(const char **text, uint32_t *unit)
{
    char digits[5] = {0};
    if (!text_starts_with(*text, "\\u") || strspn(*text + 2, "0123456789abcdefABCDEF") < 4)
        return false;
    *unit = (uint32_t)strtoul(memcpy(digits, *text + 2, 4), NULL, 16);
    *text += 6;
    return true;
}

static bool read_escape(const char **text, FILE *name, error *failure)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *start = *text, *letter = start[1] != '\0' ? strchr(letters, start[1]) : NULL;
    if (letter != NULL) {
        fputc(meanings[letter - letters], name);
        *text += 2;
        return true;
    }
    uint32_t unit = 0, low;
    read_unicode_escape(text, &unit);
    if (is_surrogate(unit, HIGH_SURROGATE) && read_unicode_escape(text, &low) &&
        is_surrogate(low, LOW_SURROGATE))
        text_encode(name, 0x10000 + (unit - HIGH_SURROGATE) * SURROGATES + (low - LOW_SURROGATE));
    else if (unit >= LOW_SURROGATE + 0x80 && unit <= LOW_SURROGATE + 0xff)
        fputc((int)(unit - LOW_SURROGATE), name); /* a raw byte: see budget_write_lead */
    else if (unit != 0 && !is_surrogate(unit, HIGH_SURROGATE) && !is_surrogate(unit, LOW_SURROGATE))
        text_encode(name, unit);
    else
        return error_set(failure, "the name has a bad escape, %.*s (a backslash is written \\\\)",
                         start[1] == 'u' ? 6 : 2, start);
    return true;
}

/* Word processors and chat programs turn straight quotes into the curly ones. */
static const struct {
    const char *opening, *closing;
} quotes[] = {
    {"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}, {"\u201e", "\u201c"}};

static bool read_quoted_name(const char **text, const char *closing, FILE *name, error *failure)
{
    while (!text_starts_with(*text, closing)) {
        if (**text == '\0')
            return error_set(failure, "the name has no closing quote");
        if (**text != '\\')
            fputc(*(*text)++, name);
        else if (!read_escape(text, name, failure))
            return false;
    }
    *text = budget_skip_spaces(*text + strlen(closing));
    if (**text != ':')
        return error_set(failure, "the quoted name needs \":\" and its limits after it");
    ++*text;
    return true;
}

static bool read_bare_name(const char *start, const char *colon, FILE *name, error *failure)
{
    if (start == colon)
        return error_set(failure, "no span is named before \":\"");
    for (const char *at = start; at < colon;) {
        const char *word = budget_skip_spaces(at);
        if (word > at && word < colon)
            for (; at < word; at += budget_space_length(at))
                fputc(' ', name);
        if (text_starts_with(word, "<=") || text_starts_with(word, "\u2264"))
            return error_set(failure, "a limit stands before \":\"; write one budget a line");
        if (word < colon)
            fputc(*word, name);
        at = word + 1;
    }
    return true;
}

/* Finds the colon that ends a name: the last before any comment, so that "Parser::parse" needs no
 * quotes. */
static const char *find_colon(const char *line)
{
    const char *colon = NULL;
    for (const char *at = line; *at != '\0' && *at != '#'; at++) {
        if (at > line && (at[-1] == ' ' || at[-1] == '\t') && starts_comment(at))
            break;
        if (*at == ':')
            colon = at;
    }
    return colon;
}

bool budget_read_span(const char **text, char **span, error *failure)
{
    *text = budget_skip_spaces(*text);
    size_t style = SCAN(0, COUNT_OF(quotes), at, !text_starts_with(*text, quotes[at].opening));
    const char *colon = find_colon(*text);
    if (style == COUNT_OF(quotes) && colon == NULL)
        return true;

    text_builder name;
    bool valid;
    if (style < COUNT_OF(quotes)) {
        *text += strlen(quotes[style].opening);
        valid = read_quoted_name(text, quotes[style].closing, text_begin(&name), failure);
    } else {
        valid = read_bare_name(*text, colon, text_begin(&name), failure);
        *text = colon + 1;
    }
    *span = text_finish(&name);
    return valid;
}

void budget_write_lead(FILE *out, const char *span)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    if (span == NULL)
        return;
    if (*span != '\0' && span[strspn(span, plain)] == '\0' && !starts_comment(span)) {
        fprintf(out, "%s: ", span);
        return;
    }
    fputc('"', out);
    while (*span != '\0') {
        uint32_t letter;
        size_t length = text_decode(span, &letter);
        if (length == 0)
            fprintf(out, "\\u%04x", LOW_SURROGATE + letter);
        else if (text_is_control(letter) || letter == 0xfffe || letter == 0xffff)
            fprintf(out, "\\u%04x", letter);
        else if (letter == '"' || letter == '\\')
            fprintf(out, "\\%c", *span);
        else
            fwrite(span, 1, length, out);
        span += length > 0 ? length : 1;
    }
    fputs("\": ", out);
}

/* ---- Lines. */

static bool is_blank(const char *text)
{
    text = budget_skip_spaces(text);
    return starts_comment(text) || text[strspn(text, ",; \t")] == '\0';
}

static bool add_line(budget_list *self, const char *source, const char *line, char **program,
                     error *failure)
{
    line = budget_skip_spaces(line);
    if (is_blank(line))
        return true;

    enum { MOST_BUDGETS = 200000 };
    if (self->count == MOST_BUDGETS)
        return error_set(failure, "%s: there may be at most %d budgets", source, MOST_BUDGETS);
    error cause;
    SCOPED char *heading = NULL;
    const char *rest = line + (strncasecmp(line, "program", 7) == 0 ? 7 : 0);
    if (rest > line && budget_space_length(rest) > 0 && budget_read_span(&rest, &heading, &cause) &&
        heading != NULL && is_blank(rest)) {
        free(*program);
        *program = memory_copy_text(heading);
        return true;
    }
    budget next = {0};
    rest = line;
    if (budget_read_span(&rest, &next.span, &cause) && limits_parse(rest, &next.limits, &cause)) {
        next.source = memory_copy_text(source);
        next.program = *program != NULL ? memory_copy_text(*program) : NULL;
        *ARRAY_PUSH(*self) = next;
        return true;
    }
    free(next.span);
    const char *hash = strchr(rest, '#'), *sign = strstr(line, "<=");
    bool hash_in_name = hash != NULL && sign != NULL && hash < sign && strchr(hash, ':') != NULL;
    return error_set(failure, "%s: %s", source,
                     hash_in_name
                         ? "\"#\" starts a comment; put a name that has one in double quotes"
                         : cause.text);
}

/* Overwrites the line endings of `text`. */
static bool add_lines(budget_list *self, const char *origin_name, bool numbered, char *text,
                      error *failure)
{
    size_t count_before = self->count, number = 1;
    SCOPED char *program = NULL;
    for (char *line; (line = text_file_next_line(&text)) != NULL; number++) {
        char source[sizeof failure->text / 2];
        snprintf(source, sizeof source, numbered ? "%s:%zu" : "%s", origin_name, number);
        if (!add_line(self, source, line, &program, failure))
            return false;
    }
    return self->count > count_before ||
           error_set(failure, "%s%s: holds no budget; write one such as \"peak <= 64 MiB\"",
                     origin_name, numbered ? ":1" : "");
}

bool budget_list_add_text(budget_list *self, const char *option, const char *text, error *failure)
{
    SCOPED char *copy = memory_copy_text(text);
    return add_lines(self, option, false, copy, failure);
}

bool budget_list_add_file(budget_list *self, const char *path, error *failure)
{
    enum { LARGEST_FILE_BYTES = 64 << 20 };
    SCOPED char *text = text_file_read(path, LARGEST_FILE_BYTES, failure);
    return text != NULL && add_lines(self, path, true, text, failure);
}

void budget_list_free(budget_list *self)
{
    FOR_EACH (budget, one, *self) {
        free(one->span);
        free(one->source);
        free(one->program);
    }
    ARRAY_FREE(*self);
}
