#include "render/formats.h"

#include <string.h>

#include "base/suggest.h"

const output_format OUTPUT_FORMATS[] = {
    {"text", ".txt .text .log ", render_text, .shows_diff = true, .shows_site = true,
     .shows_what_if = true, .shows_verdicts = true},
    {"json", ".json ", render_json, .shows_diff = true, .shows_site = true, .shows_what_if = true},
    {"folded", ".folded .collapsed ", render_folded, .shows_diff = true, .shows_site = true},
    {"junit", ".xml .junit ", render_junit_report, .shows_diff = false},
    {"sqlite", ".sqlite .sqlite3 .db ", NULL, .is_binary = true},
    {0},
};

const output_format *format_named(const char *name, error *failure)
{
    suggestion near = suggest_start(name);
    for (const output_format *format = OUTPUT_FORMATS; format->name != NULL; format++) {
        if (strcmp(name, format->name) == 0)
            return format;
        suggest_offer(&near, format->name);
    }
    error_set(failure, "no format named \"%s\"%s", name,
              near.count > 0 ? suggest_hint(&near).text : " (--help lists them)");
    return NULL;
}

const output_format *format_of_path(const char *path)
{
    const output_format *best = NULL;
    size_t best_length = 0, path_length = strlen(path);
    for (const output_format *format = OUTPUT_FORMATS; format->name != NULL; format++) {
        size_t length;
        for (const char *ending = format->endings; *ending != '\0'; ending += length + 1) {
            length = strcspn(ending, " ");
            if (length > best_length && length <= path_length &&
                strncasecmp(path + path_length - length, ending, length) == 0) {
                best = format;
                best_length = length;
            }
        }
    }
    return best;
}
