#include "common/budget/budget.h"

#include <strings.h>

#include <ctype.h>

#include "common/base/suggest.h"

static const char *const names[LIMIT_KINDS] = {"allocations", "allocated", "peak",  "retained",
                                               "copies",      "copied",    "leaked"};

const char *limit_name(limit_kind kind)
{
    assert(kind < LIMIT_KINDS);
    return names[kind];
}

bool limit_is_bytes(limit_kind kind)
{
    return kind != LIMIT_ALLOCATIONS && kind != LIMIT_COPIES;
}

bool limit_is_of_copies(limit_kind kind)
{
    return kind == LIMIT_COPIES || kind == LIMIT_COPIED;
}

uint64_t limit_actual(limit_kind kind, const call_cost *spent)
{
    assert(kind < LIMIT_KINDS);
    const uint64_t actual[LIMIT_KINDS] = {spent->allocations, spent->allocated_bytes,
                                          spent->peak_bytes,  spent->retained_bytes,
                                          spent->copies,      spent->copied_bytes};
    return actual[kind];
}

size_t budget_space_length(const char *text)
{
    uint32_t letter;
    size_t length = text_decode(text, &letter);
    bool is_space = letter == ' ' || (letter >= '\t' && letter <= '\r') || letter == 0xa0 ||
                    (letter >= 0x2000 && letter <= 0x200b) || letter == 0x202f ||
                    letter == 0x205f || letter == 0x2060 || letter == 0x3000 || letter == 0xfeff;
    return is_space ? length : 0;
}

char *budget_skip_spaces(const char *text)
{
    for (size_t length; (length = budget_space_length(text)) > 0;)
        text += length;
    return (char *)text;
}

/* Returns the text with no comment, one plain space for each run of spaces, and "<=" for its other
 * spellings. A line break inside the text separates limits, as a comma does. */
static char *normalize(const char *text)
{
    static const char *const at_most[] = {"\u2264", "\u2a7d", "\u2266", "=<", "< ="};
    text_builder plain;
    FILE *out = text_begin(&plain);
    for (bool after_space = false; *text != '\0';) {
        size_t length = budget_space_length(text);
        size_t spelling = SCAN(0, COUNT_OF(at_most), at, !text_starts_with(text, at_most[at]));
        if (*text == '#' || text_starts_with(text, "//")) {
            text += strcspn(text, "\n");
        } else if (*text == '\n') {
            fputc(';', out);
            text++;
        } else if (length > 0) {
            fputs(after_space ? "" : " ", out);
            text += length;
        } else if (spelling < COUNT_OF(at_most)) {
            fputs("<=", out);
            text += strlen(at_most[spelling]);
        } else {
            fputc(*text++, out);
        }
        after_space = length > 0;
    }
    return text_finish(&plain);
}

/* A comma between digits belongs to a number. */
static char *end_of_limit(char *text)
{
    char *at = text;
    while (*at != '\0' && *at != ';' &&
           (*at != ',' ||
            (at > text && isdigit((unsigned char)at[-1]) && isdigit((unsigned char)at[1]))))
        at++;
    return at;
}

static char *trim(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

/* The names of the figures in heapprof_cost and in JSON, such as "peak_bytes", serve too. */
static bool find_kind(const char *word, limit_kind *out, error *failure)
{
    suggestion near = suggest_start(word);
    for (limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
        size_t length = strlen(names[kind]);
        if (strncasecmp(word, names[kind], length) == 0 &&
            (word[length] == '\0' ||
             (limit_is_bytes(kind) && strcasecmp(word + length, "_bytes") == 0))) {
            *out = kind;
            return true;
        }
        suggest_offer(&near, names[kind]);
    }
    return error_set(
        failure, "unknown limit \"%s\"%s", word,
        near.count > 0 ? suggest_hint(&near).text
                       : ": use allocations, allocated, peak, retained, copies, copied or leaked");
}

bool limit_read(const char *text, limit_kind *kind, const char **value, error *failure)
{
    size_t word_length = strcspn(text, " <>=!:");
    if (word_length == 0 || isdigit((unsigned char)*text))
        return error_set(failure, "\"%s\" does not start with a limit, as \"peak <= 1 MiB\" does",
                         text);
    const char *rest = text + word_length + strspn(text + word_length, " ");
    SCOPED char *word = text_format("%.*s", (int)word_length, text);
    if (!find_kind(word, kind, failure))
        return false;

    if (!text_starts_with(rest, "<="))
        return error_set(failure, "\"%s\" needs \"<=\" after \"%s\"", text, names[*kind]);
    *value = rest + 2 + strspn(rest + 2, " ");
    if (**value == '\0')
        return error_set(failure, "\"%s <=\" has no value", names[*kind]);
    return strchr(*value, '<') == NULL ||
           error_set(failure, "\"%s\" needs a comma between its limits", text);
}

bool limit_read_amount(limit_kind kind, const char *value, uint64_t *amount, error *failure)
{
    return limit_is_bytes(kind) ? parse_exact_size(value, amount, failure)
                                : parse_count(value, amount, failure);
}

bool limits_visit(const char *text, limit_visitor *visit, void *context, error *failure)
{
    SCOPED char *plain = normalize(text);
    bool valid = true, any = false;
    for (char *next = plain; valid && *next != '\0';) {
        char *limit = next, *end = end_of_limit(limit);
        next = *end != '\0' ? end + 1 : end;
        *end = '\0';
        limit = trim(limit);
        if (*limit != '\0') {
            valid = visit(context, limit, failure);
            any = true;
        }
    }
    return valid && (any || error_set(failure, "the budget is empty: write a limit, such as "
                                               "\"peak <= 1 MiB\""));
}

static bool add_limit(void *context, const char *text, error *failure)
{
    limits *out = context;
    limit_kind kind = LIMIT_ALLOCATIONS;
    const char *value = "";
    if (!limit_read(text, &kind, &value, failure))
        return false;
    if (out->given[kind])
        return error_set(failure, "\"%s\" is limited twice", names[kind]);
    out->given[kind] = true;
    return limit_read_amount(kind, value, &out->most[kind], failure);
}

bool limits_parse(const char *text, limits *out, error *failure)
{
    *out = (limits){0};
    return limits_visit(text, add_limit, out, failure);
}
