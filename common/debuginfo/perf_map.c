#include "common/debuginfo/perf_map.h"

#include <ctype.h>

static bool read_number(char **next, uint64_t *out)
{
    if (!isxdigit((unsigned char)**next))
        return false;
    *out = strtoull(*next, next, 16);
    size_t gap = strspn(*next, " \t");
    *next += gap;
    return gap > 0;
}

/* "py::FUNCTION:FILE" */
static void read_python_name(char *name, perf_map_entry *out)
{
    char *colon = strchr(name, ':');
    out->function = name;
    if (colon != NULL && colon[1] != '\0') {
        *colon = '\0';
        out->file = colon + 1;
    }
}

/* Returns the space before the script's name, or NULL. Both names may have spaces. */
static char *find_node_script(char *name)
{
    static const char *const STARTS[] = {" /", " file:", " node:", " http:", " https:"};
    char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(STARTS); i++) {
        char *found = strstr(name, STARTS[i]);
        first = found != NULL && (first == NULL || found < first) ? found : first;
    }
    return first != NULL ? first : strrchr(name, ' ');
}

/* "FUNCTION FILE:LINE:COLUMN", after a mark for the tier that compiled it, with an "o" before the
 * mark for code that is entered in the middle of a loop. All tiers are one site.
 *
 * The line is where the function begins, and not that of any call, so it serves only to tell
 * anonymous functions apart. */
static void read_node_name(char *name, perf_map_entry *out)
{
    static const char TIERS[] = "*~^+'";
    name += name[0] == 'o' && strspn(name + 1, TIERS) > 0;
    name += strspn(name, TIERS);
    out->function = name;
    char *space = find_node_script(name);
    if (space == NULL)
        return;
    *space = '\0';
    char *file = space + 1, *colon;
    unsigned long first_line = 0;
    while ((colon = strrchr(file, ':')) != NULL && colon[1] != '\0' &&
           colon[1 + strspn(colon + 1, "0123456789")] == '\0') {
        first_line = strtoul(colon + 1, NULL, 10);
        *colon = '\0';
    }
    out->file = file + (text_starts_with(file, "file://") ? strlen("file://") : 0);
    if (text_starts_with(name, "get ") || text_starts_with(name, "set "))
        out->function += strlen("get ");
    if (*out->function == '\0') {
        snprintf(out->made_name, sizeof out->made_name, "(anonymous from line %lu)", first_line);
        out->function = first_line != 0 ? out->made_name : "(anonymous)";
    }
}

/* "RESULT package.Class.method(PARAMETERS)", where a constructor's name is "<init>". */
static void read_java_name(char *name, perf_map_entry *out)
{
    char *method = strchr(name, ' '), *parameters = strchr(name, '(');
    if (method == NULL || parameters == NULL || parameters < method || !text_ends_with(name, ")"))
        return;
    size_t length = strcspn(++method, " :(");
    if (method + length == parameters && memchr(method, '.', length) != NULL) {
        *parameters = '\0';
        out->function = method;
    }
}

bool perf_map_parse(char *line, perf_map_entry *out)
{
    static const char *const NODE_KINDS[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};
    *out = (perf_map_entry){0};
    if (strchr(line, '\n') == NULL || !read_number(&line, &out->start) ||
        !read_number(&line, &out->size))
        return false;
    line[strcspn(line, "\r\n")] = '\0';
    out->function = line;
    if (text_starts_with(line, "py::"))
        read_python_name(line + strlen("py::"), out);
    for (size_t i = 0; i < COUNT_OF(NODE_KINDS) && out->function == line; i++)
        if (text_starts_with(line, NODE_KINDS[i]))
            read_node_name(line + strlen(NODE_KINDS[i]), out);
    if (out->function == line)
        read_java_name(line, out);
    return out->function[0] != '\0';
}
