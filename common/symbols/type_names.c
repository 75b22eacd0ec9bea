#include "common/symbols/type_names.h"

/* Returns the length of the first of the words in `list`, which "|" ends, that starts `text`. */
static size_t starts_with_any(const char *text, const char *list)
{
    for (size_t length; *list != '\0'; list += length + 1)
        if (strncmp(text, list, length = strcspn(list, "|")) == 0)
            return length;
    return 0;
}

bool type_name_is_library(const char *qualified)
{
    return starts_with_any(qualified, "std::|__gnu_cxx::|core::|alloc::|hashbrown::|once_cell::|"
                                      "lazy_static::|lock_api::|parking_lot::|crossbeam_|"
                                      "tokio::|") > 0;
}

/* Returns where the template argument at `text` ends. */
static const char *skip_argument(const char *text)
{
    for (int depth = 0; *text != '\0' && (depth > 0 || strchr(",>", *text) == NULL); text++)
        depth += (*text == '<') - (*text == '>');
    return text;
}

static const char *skip_namespaces(const char *name)
{
    for (size_t length; text_starts_with(name + (length = strcspn(name, ":<>,()[] ")), "::");)
        name += length + strlen("::");
    return name;
}

static bool is_default_argument(const char *name)
{
    return type_name_is_library(name) &&
           starts_with_any(skip_namespaces(name), "allocator<|char_traits<|less<|hash<|equal_to<|"
                                                  "default_delete<|Global|RandomState|") > 0;
}

char *type_name_simplify(const char *qualified)
{
    static const char *const SPELLINGS[][2] = {{"const ", ""},
                                               {"(anonymous namespace)::", ""},
                                               {"long long unsigned int", "unsigned long long"},
                                               {"long long int", "long long"},
                                               {"long unsigned int", "unsigned long"},
                                               {"long int", "long"},
                                               {"short unsigned int", "unsigned short"},
                                               {"short int", "short"}};
    text_builder simple;
    FILE *out = text_begin(&simple);
    for (const char *next = qualified; *next != '\0';) {
        bool starts_word = next == qualified || strchr("<([ &", next[-1]) != NULL;
        size_t row = starts_word ? 0 : COUNT_OF(SPELLINGS);
        while (row < COUNT_OF(SPELLINGS) && !text_starts_with(next, SPELLINGS[row][0]))
            row++;
        if (row < COUNT_OF(SPELLINGS) && (next == qualified || next[-1] != '*')) {
            fputs(SPELLINGS[row][1], out);
            next += strlen(SPELLINGS[row][0]);
        } else if (starts_word && type_name_is_library(next) && skip_namespaces(next) != next) {
            next = skip_namespaces(next);
            size_t stem = strcspn(next, "<");
            bool is_iterator = *next == '_' && memmem(next, stem, "_iter", strlen("_iter")) != NULL;
            if (is_iterator || starts_with_any(next, "basic_string<char,|basic_string<char>|")) {
                fputs(is_iterator ? "iterator" : "string", out);
                for (next += stem; *next != '\0' && *next != '>';)
                    next = skip_argument(next + 1);
                next += *next == '>';
            }
        } else if (text_starts_with(next, ", ") && is_default_argument(next + 2)) {
            next = skip_argument(next + 2);
        } else if (starts_with_any(next, " const>| const,| const*| const |") > 0) {
            next += strlen(" const");
        } else if (starts_with_any(next, " >| *>| *,| **| &>| []|") > 0 || !strcmp(next, " *")) {
            next++;
        } else {
            putc(*next++, out);
        }
    }
    return text_finish(&simple);
}

char *type_name_shorten(const char *name)
{
    enum { MOST_BYTES = 40, MOST_DEPTH = 4 };
    text_builder brief = {memory_copy_text(name), .length = strlen(name)};
    for (int most = MOST_DEPTH; most >= 0 && brief.length > MOST_BYTES; most--) {
        free(brief.text);
        text_begin(&brief);
        int depth = 0;
        for (const char *next = name; *(next = skip_namespaces(next)) != '\0'; next++) {
            depth -= *next == '>' && next > name && next[-1] != '-';
            if (depth <= most)
                fprintf(brief.out, *next == '<' && depth == most ? "%c..." : "%c", *next);
            depth += *next == '<';
        }
        text_finish(&brief);
    }
    return brief.text;
}

const char *type_name_last(const char *qualified)
{
    int depth = 0;
    for (const char *next = qualified; *next != '\0'; next++) {
        depth += (*next == '<') - (*next == '>');
        qualified = depth == 0 && text_starts_with(next, "::") ? next + 2 : qualified;
    }
    return qualified;
}

char *type_name_first_argument(const char *name)
{
    name += strcspn(name, "<");
    name += *name != '\0';
    return text_format("%.*s", (int)(skip_argument(name) - name), name);
}

char *variable_name_simplify(const char *symbol)
{
    /* lazy_static! and thread_local! hide their value in functions below the user's name. */
    bool is_lazy = symbol[0] == '<' && text_ends_with(symbol, "::__stability::LAZY");
    bool is_local = text_ends_with(symbol, "VAL") || text_ends_with(symbol, "::__KEY");
    char *name = memory_copy_text(symbol + is_lazy), *end = name;
    for (const char *next = symbol + is_lazy; *next != '\0';) {
        if ((is_lazy && *next == ' ') || (is_local && starts_with_any(next, "::{|::__getit|")))
            break;
        if (text_starts_with(next, "()::"))
            next += strlen("()");
        size_t added = starts_with_any(next, "[abi:cxx11]|(anonymous namespace)::|");
        if (added == 0)
            *end++ = *next;
        next += added ?: 1;
    }
    *end = '\0';
    return name;
}

char *variable_name_in(const char *function, const char *variable)
{
    SCOPED char *name = variable_name_simplify(function);
    char *end = name;
    for (int depth = 0;
         *end != '\0' &&
         (depth > 0 || !starts_with_any(end, "(|::{{|::{closure|::{async|::{lambda|::$_|"));
         end++)
        depth += (*end == '<') - (*end == '>');
    *end = '\0';
    const char *last = type_name_last(name), *space = memrchr(last, ' ', strcspn(last, "<"));
    last = space != NULL ? space + 1 : last; /* a template's symbol starts with its result */
    return text_format("%.*s::%s", (int)strcspn(last, "<"), last, variable);
}
