#include "common/suppress/suppressions.h"

#include <string.h>
#include <strings.h>

#include "common/base/id_map.h"
#include "common/base/text_file.h"
#include "common/budget/budget.h"

static char *skip_spaces(char *text)
{
    for (size_t length; (length = budget_space_length(text)) > 0;)
        text += length;
    return text;
}

/* Cuts off trailing spaces and a comment. A "#" within a word is a name's, as in "{lambda()#1}". */
static void trim_end(char *text)
{
    char *end = text;
    for (char *at = text; *at != '\0';) {
        char *word = skip_spaces(at);
        if (*word == '\0' || (*word == '#' && (word > at || at == text)))
            break;
        at = end = word + 1;
    }
    *end = '\0';
}

static bool add_line(suppression_list *self, char *line, error *failure)
{
    line = skip_spaces(line);
    trim_end(line);
    if (*line == '\0')
        return true;
    if (strcmp(line, "{") == 0)
        return error_set(failure, "this is valgrind's syntax; write lines of leak:PATTERN");
    char *colon = strncasecmp(line, "leak", 4) == 0 ? skip_spaces(line + 4) : NULL;
    if (colon == NULL || *colon != ':')
        return error_set(failure, "\"%.80s\" does not start with \"leak:\"", line);
    char *pattern = skip_spaces(colon + 1);
    if (*pattern == '\0')
        return error_set(failure, "\"leak:\" needs a function, a file or a library after it");
    *ARRAY_PUSH(*self) = memory_copy_text(pattern);
    return true;
}

bool suppressions_add_text(suppression_list *self, const char *name, const char *text,
                           error *failure)
{
    char *copy = memory_copy_text(text), *rest = copy, *line;
    bool valid = true;
    error cause;
    for (size_t number = 1; valid && (line = text_file_next_line(&rest)) != NULL; number++)
        valid = add_line(self, line, &cause) ||
                error_set(failure, "%s:%zu: %s", name, number, cause.text);
    free(copy);
    return valid;
}

bool suppressions_add_file(suppression_list *self, const char *path, error *failure)
{
    char *text = text_file_read(path, SUPPRESSIONS_MAX_FILE_BYTES, failure);
    bool valid = text != NULL && suppressions_add_text(self, path, text, failure);
    free(text);
    return valid;
}

void suppressions_free(suppression_list *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->items[i]);
    ARRAY_FREE(*self);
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
    return path_length > 0 ? memcpy(memory_allocate(path_length + 1, 1), path, path_length) : NULL;
}

bool suppression_matches(const char *pattern, const char *text)
{
    if (text == NULL || *text == '\0')
        return false;
    const char *end = text + strlen(text);
    bool is_anchored = *pattern == '^';
    for (pattern += is_anchored;; is_anchored = false) {
        size_t length = strcspn(pattern, "*$"), left = (size_t)(end - text);
        if (pattern[length] == '$')
            return (is_anchored ? left == length : left >= length) &&
                   memcmp(end - length, pattern, length) == 0;
        const char *found = memmem(text, left, pattern, length);
        if (found == NULL || (is_anchored && found != text))
            return false;
        if (pattern[length] == '\0')
            return true;
        text = found + length;
        pattern += length + 1;
    }
}

enum { MATCH_NO = 1, MATCH_YES };

typedef struct {
    const suppression_list *patterns;
    const run_catalog *catalog;
    id_map texts, stacks; /* what is known of each pooled string, and of each stack */
    ARRAY(uint32_t) unknown;
} matcher;

static bool text_matches(matcher *self, const char *text)
{
    uint32_t known = id_map_find(&self->texts, (uintptr_t)text);
    if (known != 0)
        return known == MATCH_YES;
    bool matches = false;
    for (size_t i = 0; i < self->patterns->count && !matches; i++)
        matches = suppression_matches(self->patterns->items[i], text);
    id_map_add(&self->texts, (uintptr_t)text, matches ? MATCH_YES : MATCH_NO);
    return matches;
}

static bool location_matches(matcher *self, uint32_t id)
{
    const location *call = &self->catalog->locations.items[id];
    const frame *frames = self->catalog->frames.items + call->first_frame;
    for (uint32_t depth = 0; depth < call->frame_count; depth++)
        if (text_matches(self, frames[depth].function) || text_matches(self, frames[depth].file))
            return true;
    return text_matches(self, self->catalog->modules.items[call->module].path);
}

static bool stack_matches(matcher *self, uint32_t stack)
{
    const stack_node *nodes = self->catalog->stacks.items;
    uint32_t known = 0;
    for (; stack != 0 && (known = id_map_find(&self->stacks, stack)) == 0;
         stack = nodes[stack].parent)
        *ARRAY_PUSH(self->unknown) = stack;
    bool matches = known == MATCH_YES;
    while (self->unknown.count > 0) {
        stack = self->unknown.items[--self->unknown.count];
        matches = matches || location_matches(self, nodes[stack].location);
        id_map_add(&self->stacks, stack, matches ? MATCH_YES : MATCH_NO);
    }
    return matches;
}

void suppressions_apply(const suppression_list *self, const run_catalog *catalog, inspection *found,
                        size_t count)
{
    matcher known = {.patterns = self, .catalog = catalog};
    for (const inspection *one = found; self->count > 0 && count-- > 0; one++) {
        leak_group *groups = one->leaks.items;
        for (size_t i = 0; i < one->leaks.count; i++)
            groups[i].suppressed =
                groups[i].suppressed ||
                (groups[i].parent != 0 && groups[groups[i].parent - 1].suppressed) ||
                stack_matches(&known, catalog->origins.items[groups[i].origin].stack);
    }
    id_map_free(&known.texts);
    id_map_free(&known.stacks);
    ARRAY_FREE(known.unknown);
}
