#include "common/suppress/suppressions.h"

#include <strings.h>

#include "common/base/text_file.h"
#include "common/budget/budget.h"

/* The lines of a text that are still to be read. */
typedef struct {
    char *rest;
    size_t number; /* of the last one that was read */
} line_reader;

/* Cuts off trailing spaces and a comment. A "#" within a word is a name's, as in "{lambda()#1}". */
static void trim_end(char *text)
{
    char *end = text;
    for (char *at = text; *at != '\0';) {
        char *word = budget_skip_spaces(at);
        if (*word == '\0' || (*word == '#' && (word > at || at == text)))
            break;
        at = end = word + 1;
    }
    *end = '\0';
}

/* Returns the next line that is neither blank nor a comment, trimmed; or NULL. */
static char *next_line(line_reader *self)
{
    for (char *line; (line = text_file_next_line(&self->rest)) != NULL;) {
        self->number++;
        trim_end(line = budget_skip_spaces(line));
        if (*line != '\0')
            return line;
    }
    return NULL;
}

/* Returns what follows "KEY:", or NULL if the line has another start. */
static char *value_of(char *line, const char *key)
{
    char *colon =
        strncasecmp(line, key, strlen(key)) == 0 ? budget_skip_spaces(line + strlen(key)) : NULL;
    return colon != NULL && *colon == ':' ? budget_skip_spaces(colon + 1) : NULL;
}

static void free_suppression(suppression *self)
{
    ARRAY_FREE_WITH(self->frames, frame_pattern_free(item));
    free(self->label);
}

/* ---- Valgrind's entries. */

/* Blocks that are possibly lost or still reachable are no leaks here, so those kinds take nothing.
 */
static bool read_leak_kinds(suppression *entry, char *list, error *failure)
{
    enum { ALL, DEFINITE, INDIRECT };
    static const char *const kinds[] = {
        [ALL] = "all", [DEFINITE] = "definite", [INDIRECT] = "indirect", "possible", "reachable",
        "none"};
    entry->takes_definite = entry->takes_indirect = false;
    for (const char *word; (word = strtok_r(NULL, ", \t", &list)) != NULL;) {
        size_t kind = SCAN(0, COUNT_OF(kinds), at, strcasecmp(word, kinds[at]) != 0);
        if (kind == COUNT_OF(kinds))
            return error_set(failure,
                             "\"%.80s\" is no kind of leak: write definite, indirect, possible, "
                             "reachable, all or none",
                             word);
        entry->takes_definite |= kind == ALL || kind == DEFINITE;
        entry->takes_indirect |= kind == ALL || kind == INDIRECT;
    }
    return true;
}

/* Whether valgrind shows two frames where a profile has one, the second: its own allocation
 * functions call each other, and so does the start-up code, whose inlined calls it knows. */
static bool is_one_frame(const frame_pattern *inner, const frame_pattern *outer, bool is_first)
{
    if (inner->full_name == NULL || outer->full_name == NULL)
        return false;
    if (function_start_up_name(outer->full_name) != NULL)
        return strcmp(inner->full_name, "call_init") == 0 ||
               function_start_up_name(inner->full_name) != NULL;
    return is_first &&
           ((strcmp(inner->glob, "malloc") == 0 && strcmp(outer->glob, "realloc") == 0) ||
            (strcmp(inner->glob, "memalign") == 0 && strcmp(outer->glob, "posix_memalign") == 0));
}

static bool add_frame(suppression *entry, const char *line, error *failure)
{
    frame_pattern next;
    bool valid = frame_pattern_read(line, &next, failure);
    size_t count = entry->frames.count;
    if (count > 0 && is_one_frame(&entry->frames.items[count - 1], &next, count == 1))
        frame_pattern_free(&entry->frames.items[--entry->frames.count]);
    *ARRAY_PUSH(entry->frames) = next;
    return valid;
}

/* Reads what follows "{". An entry that is not about leaks takes no kind of them. */
static bool read_entry(suppression *entry, line_reader *lines, error *failure)
{
    char *name = next_line(lines), *kind = next_line(lines), *line;
    if (kind == NULL || strchr(kind, ':') == NULL || value_of(kind, "fun") != NULL ||
        value_of(kind, "obj") != NULL || value_of(kind, "match-leak-kinds") != NULL)
        return error_set(failure,
                         "after \"{\" come a line with a name, and one such as Memcheck:Leak");
    entry->label = memory_copy_text(name);
    bool is_leak = strcasestr(kind, "Memcheck") != NULL &&
                   strcasecmp(budget_skip_spaces(strchr(kind, ':') + 1), "Leak") == 0;
    entry->takes_definite = entry->takes_indirect = is_leak;
    while ((line = next_line(lines)) != NULL && strcmp(line, "}") != 0 && strcmp(line, "{") != 0) {
        char *kinds = value_of(line, "match-leak-kinds");
        if (is_leak && !(kinds != NULL ? read_leak_kinds(entry, kinds, failure)
                                       : add_frame(entry, line, failure)))
            return false;
    }
    if (line == NULL || *line == '{')
        return error_set(failure, "the entry \"%.80s\" needs a \"}\" at its end", name);
    return !is_leak || ARRAY_FIND(entry->frames, item->kind != PATTERN_ANY_FRAMES) ||
           error_set(failure, "the entry \"%.80s\" needs a frame such as fun:malloc", name);
}

/* ---- Files. */

static bool read_pattern(suppression *out, char *line, error *failure)
{
    const char *pattern = value_of(line, "leak");
    if (pattern == NULL)
        return error_set(failure,
                         "\"%.80s\" does not start with \"leak:\", and is no \"{\" of valgrind's",
                         line);
    if (*pattern == '\0')
        return error_set(failure, "\"leak:\" needs a function, a file or a library after it");
    out->label = text_format("leak:%s", pattern);
    out->pattern = out->label + strlen("leak:");
    return true;
}

bool suppressions_add_text(suppression_list *self, const char *name, const char *text,
                           error *failure)
{
    SCOPED char *copy = memory_copy_text(text);
    line_reader lines = {.rest = copy};
    bool valid = true;
    error cause;
    for (char *line; valid && (line = next_line(&lines)) != NULL;) {
        suppression next = {0};
        valid = strcmp(line, "{") == 0 ? read_entry(&next, &lines, &cause)
                                       : read_pattern(&next, line, &cause);
        if (valid && (next.pattern != NULL || next.takes_definite || next.takes_indirect))
            *ARRAY_PUSH(*self) = next;
        else
            free_suppression(&next);
    }
    return valid || error_set(failure, "%s:%zu: %s", name, lines.number, cause.text);
}

bool suppressions_add_file(suppression_list *self, const char *path, error *failure)
{
    SCOPED char *text = text_file_read(path, SUPPRESSIONS_MAX_FILE_BYTES, failure);
    return text != NULL && suppressions_add_text(self, path, text, failure);
}

void suppressions_free(suppression_list *self)
{
    ARRAY_FREE_WITH(*self, free_suppression(item));
}

char *suppressions_file_in_options(const char *options)
{
    static const char separators[] = " ,:\t\r\n", wanted[] = "suppressions=";
    const char *path = NULL;
    size_t path_length = 0;
    for (const char *name = options; *(name += strspn(name, separators)) != '\0';) {
        const char *value = name + strcspn(name, "= ,:\t\r\n");
        value += *value == '=';
        char quote[] = {*value == '"' || *value == '\'' ? *value++ : '\0', '\0'};
        size_t length = strcspn(value, *quote != '\0' ? quote : separators);
        if (strncmp(name, wanted, strlen(wanted)) == 0) {
            path = value;
            path_length = length;
        }
        name = value + length + (value[length] != '\0');
    }
    return path_length > 0 ? text_format("%.*s", (int)path_length, path) : NULL;
}
