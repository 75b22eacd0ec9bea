#include "analyzer/cli/formats.h"

#include "analyzer/export/export.h"
#include "analyzer/html/html.h"
#include "analyzer/json/json.h"
#include "analyzer/text/text.h"

const output_format OUTPUT_FORMATS[] = {
    {"text", ".txt .text .log ", render_text, .shows = MODES_OF_SOME_FORMATS},
    {"markdown", ".md .markdown ", render_markdown, .shows = MODES_OF_VIEWS | MODE_BY | MODE_SHOW},
    {"json", ".json ", render_json, .shows = MODES_OF_VIEWS | MODE_BY | MODE_DATABASE},
    {"folded", ".folded .collapsed ", render_folded, .shows = MODE_DIFF | MODE_SITE},
    {"pprof", ".pb.gz .pprof .pprof.gz .prof ", render_pprof, .is_binary = true},
    {"dhat", ".dhat .dhat.json .dhat.out .dhat-heap.json ", render_dhat, .beginning = "dhat.out."},
    {"massif", ".massif .massif.out .massif.txt ", render_massif, .beginning = "massif.out."},
    {"speedscope", ".speedscope .speedscope.json ", render_speedscope, .shows = MODE_SITE},
    {"chrome", ".trace .trace.json .chrome.json .perfetto.json ", render_chrome, .shows = 0},
    {"svg", ".svg ", render_svg, .shows = MODE_DIFF | MODE_SITE},
    {"html", ".html .htm ", render_html, .shows = MODES_OF_VIEWS},
    {"junit", ".xml .junit ", render_junit, .shows = MODE_DIFF},
    {"sqlite", ".sqlite .sqlite3 .db ", NULL, .is_binary = true},
    {0},
};

const output_format *formats_find_by_path(const char *path)
{
    const output_format *best = NULL;
    const char *name = text_base_name(path);
    size_t best_length = 0, name_length = strlen(name);
    for (const output_format *format = OUTPUT_FORMATS; format->name != NULL; format++) {
        if (best == NULL && format->beginning != NULL && text_starts_with(name, format->beginning))
            best = format;
        size_t length;
        for (const char *ending = format->endings; *ending != '\0'; ending += length + 1) {
            length = strcspn(ending, " ");
            size_t dot = length == name_length + 1; /* "trace.json" is as good as "a.trace.json" */
            if (length > best_length && length - dot <= name_length &&
                strncasecmp(name + name_length - (length - dot), ending + dot, length - dot) == 0) {
                best = format;
                best_length = length;
            }
        }
    }
    return best;
}
