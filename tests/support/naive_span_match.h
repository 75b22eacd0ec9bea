/* Matches one span by the rules of common/model/span_match.h, with no index. */
#pragma once

#include "common/model/span_match.h"

static bool is_escape(const char *text)
{
    return text[0] == '\\' && (text[1] == '/' || text[1] == '\\');
}

static size_t count_names(const char *pattern)
{
    size_t count = 1;
    for (; *pattern != '\0'; pattern += is_escape(pattern) ? 2 : 1)
        count += *pattern == '/';
    return count;
}

/* Compares `name` with the pattern's name at `index`, counting from 0. */
static bool name_equals(const char *pattern, size_t index, const char *name)
{
    for (; index > 0; pattern += is_escape(pattern) ? 2 : 1)
        index -= *pattern == '/';
    for (; *pattern != '\0' && *pattern != '/'; pattern++, name++) {
        pattern += is_escape(pattern);
        if (*pattern != *name)
            return false;
    }
    return *name == '\0';
}

static bool span_matches(const run_catalog *catalog, uint32_t span, const char *pattern)
{
    const span_path *spans = catalog->spans.items;
    if (span == 0)
        return false;
    if (strcmp(spans[span].name, pattern) == 0)
        return true;

    bool anchored = pattern[0] == '/';
    pattern += anchored;
    for (size_t index = count_names(pattern); index-- > 0; span = spans[span].parent)
        if (span == 0 || !name_equals(pattern, index, spans[span].name))
            return false;
    return !anchored || span == 0;
}
