#include "analyzer/replay/selection.h"

#include <math.h>

#include "common/base/suggest.h"
#include "common/model/span_match.h"

bool filter_options_any(const filter_options *options)
{
    return options->spans.count || options->excluded_spans.count || options->functions.count ||
           options->excluded_functions.count || options->tags.count || options->processes.count ||
           options->excluded_processes.count || options->threads.count || options->from != NULL ||
           options->to != NULL;
}

/* ---- Spans */

/* Marks the spans that a pattern matches, and those inside them. */
static bool mark_spans(const run_catalog *catalog, const name_list *patterns, bool *marked,
                       error *failure)
{
    SCOPED_BY(span_index_free) span_index spans = span_index_make(catalog);
    for (size_t i = 0; i < patterns->count; i++) {
        if (span_index_find(&spans, patterns->items[i])->count == 0)
            return span_pattern_refuse(catalog, patterns->items[i], failure);
        FOR_EACH (const uint32_t, span, spans.matches)
            marked[*span] = true;
    }
    for (uint32_t span = 1; span < catalog->spans.count; span++)
        marked[span] |= marked[catalog->spans.items[span].parent];
    return true;
}

static bool select_spans(const run_catalog *catalog, const filter_options *options, bool *kept,
                         error *failure)
{
    SCOPED bool *excluded = memory_allocate(catalog->spans.count, sizeof *excluded);
    bool found = mark_spans(catalog, &options->spans, kept, failure) &&
                 mark_spans(catalog, &options->excluded_spans, excluded, failure);
    for (size_t span = 0; span < catalog->spans.count; span++)
        kept[span] = (kept[span] || options->spans.count == 0) && !excluded[span];
    return found;
}

/* ---- Functions */

/* Only "*" is special, since brackets and question marks are common in names. */
static bool wildcard_matches(const char *pattern, const char *name)
{
    return text_matches(name, pattern, strlen(pattern), true, true);
}

/* Leading scopes may be left out: "parse" matches "json::Parser::parse". */
static bool scoped_matches(const char *pattern, const char *name)
{
    while (name != NULL && !wildcard_matches(pattern, name)) {
        name = strstr(name, "::");
        name = name != NULL ? name + 2 : NULL;
    }
    return name != NULL;
}

/* Functions that the linker folded are found by any of their names. */
static bool function_matches(const char *pattern, const char *name)
{
    bool matches = scoped_matches(pattern, name);
    for (const char *end; !matches && name != NULL && (end = strstr(name, FOLDED_SEPARATOR));) {
        SCOPED char *first = text_format("%.*s", (int)(end - name), name);
        name = end + strlen(FOLDED_SEPARATOR);
        matches = scoped_matches(pattern, first) || scoped_matches(pattern, name);
    }
    return matches;
}

static bool location_matches(const run_catalog *catalog, site_index *index, uint32_t id,
                             const char *pattern)
{
    const location *place = &catalog->locations.items[id];
    for (uint32_t depth = 0; depth < place->frame_count; depth++) {
        const char *full = catalog->frames.items[place->first_frame + depth].function;
        if ((full != NULL && strcmp(full, pattern) == 0) ||
            function_matches(pattern, site_index_frame(index, id, depth).name))
            return true;
    }
    return false;
}

bool function_pattern_check(const run_catalog *catalog, site_index *index, const char *pattern,
                            error *failure)
{
    for (uint32_t id = 1; id < catalog->locations.count; id++)
        if (location_matches(catalog, index, id, pattern))
            return true;
    suggestion near = suggest_start(pattern);
    for (uint32_t id = 1; id < catalog->locations.count; id++) {
        for (uint32_t depth = 0; depth < catalog->locations.items[id].frame_count; depth++) {
            const char *name = site_index_frame(index, id, depth).name;
            const char *colon = strrchr(name, ':');
            suggest_offer(&near, colon != NULL && !strchr(pattern, ':') ? colon + 1 : name);
        }
    }
    return error_set(failure, "no function named \"%s\" is on any stack%s", pattern,
                     suggest_hint(&near).text);
}

/* Marks the stacks that hold a matching function. */
static bool mark_stacks(const run_catalog *catalog, site_index *index, const name_list *patterns,
                        bool *marked, error *failure)
{
    if (patterns->count == 0)
        return true;
    SCOPED bool *locations = memory_allocate(catalog->locations.count, sizeof *locations);
    FOR_EACH (const char *, pattern, *patterns) {
        if (!function_pattern_check(catalog, index, *pattern, failure))
            return false;
        for (uint32_t id = 1; id < catalog->locations.count; id++)
            locations[id] = locations[id] || location_matches(catalog, index, id, *pattern);
    }
    for (size_t stack = 1; stack < catalog->stacks.count; stack++)
        marked[stack] = marked[catalog->stacks.items[stack].parent] ||
                        locations[catalog->stacks.items[stack].location];
    return true;
}

/* ---- Processes and threads */

static bool read_number(const char *text, uint64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = strtoull(text, NULL, 10);
    return digits > 0 && text[digits] == '\0';
}

/* The ways to match, in order. The first that matches anything decides. */
enum { BY_ID, BY_SYSTEM_ID, BY_NAME, BY_PART, MATCH_WAYS };

typedef struct {
    int32_t system_id;
    char name[SUGGEST_MAX_LENGTH + 1];
    const char *text, *program, *title, *rank;
} identity;

static identity identify(const run_catalog *catalog, bool is_thread, size_t id)
{
    identity who;
    if (is_thread) {
        const thread *one = &catalog->threads.items[id];
        who = (identity){one->tid, .text = one->name ?: ""};
        snprintf(who.name, sizeof who.name, "%s", who.text);
        return who;
    }
    const process *one = &catalog->processes.items[id];
    who = (identity){one->pid, .text = one->command ?: "", one->program, one->title, one->rank};
    SCOPED char *word = text_format("%.*s", (int)strcspn(who.text, " "), who.text);
    snprintf(who.name, sizeof who.name, "%s", text_base_name(word));
    return who;
}

static bool identity_matches(const identity *who, size_t id, const char *pattern, int way)
{
    uint64_t number;
    bool prefixed = text_starts_with(pattern, "pid:") || text_starts_with(pattern, "tid:");
    bool numeric = read_number(pattern + (prefixed ? 4 : 0), &number);
    switch (way) {
    case BY_ID:
        return numeric && !prefixed && number == id;
    case BY_SYSTEM_ID:
        return numeric && number == (uint64_t)who->system_id;
    case BY_NAME:
        return wildcard_matches(pattern, who->name) ||
               (who->program != NULL && wildcard_matches(pattern, who->program)) ||
               (who->rank != NULL && text_starts_with(pattern, "rank:") &&
                strcmp(pattern + strlen("rank:"), who->rank) == 0);
    default:
        return !numeric && pattern[0] != '\0' &&
               (strstr(who->text, pattern) != NULL ||
                (who->title != NULL && strstr(who->title, pattern) != NULL));
    }
}

static bool mark_identities(const run_catalog *catalog, bool is_thread, const name_list *patterns,
                            bool *marked, bool is_kept, bool may_miss, error *failure)
{
    size_t count = is_thread ? catalog->threads.count : catalog->processes.count;
    FOR_EACH_POINTER (pattern, *patterns) {
        suggestion near = suggest_start(pattern);
        bool found = false;
        for (int way = 0; way < MATCH_WAYS && !found; way++) {
            for (size_t id = 1; id < count; id++) {
                identity who = identify(catalog, is_thread, id);
                bool matches = identity_matches(&who, id, pattern, way);
                found |= matches;
                if (matches)
                    marked[id] = is_kept;
                else if (way == BY_PART)
                    suggest_offer(&near, who.name);
            }
        }
        if (!found && !may_miss)
            return error_set(failure, "no %s matches \"%s\"%s", is_thread ? "thread" : "process",
                             pattern,
                             near.count > 0 ? suggest_hint(&near).text
                             : is_thread    ? " (--show threads lists them)"
                                            : " (--show processes lists them)");
    }
    return true;
}

bool selection_make(const run_catalog *catalog, site_index *index, const filter_options *options,
                    selection *out, error *failure)
{
    *out = (selection){.origins = memory_allocate(catalog->origins.count, sizeof(bool)),
                       .spans = memory_allocate(catalog->spans.count, sizeof(bool)),
                       .processes = memory_allocate(catalog->processes.count, sizeof(bool))};
    if (options->threads.count > 0)
        out->threads = memory_allocate(catalog->threads.count, sizeof(bool));
    if (options->processes.count == 0)
        memset(out->processes, true, catalog->processes.count);

    bool picks_stacks = options->functions.count > 0 || options->excluded_functions.count > 0;
    SCOPED bool *included =
        memory_allocate(picks_stacks ? catalog->stacks.count : 0, sizeof *included);
    SCOPED bool *excluded =
        memory_allocate(picks_stacks ? catalog->stacks.count : 0, sizeof *excluded);
    bool found =
        select_spans(catalog, options, out->spans, failure) &&
        mark_stacks(catalog, index, &options->functions, included, failure) &&
        mark_stacks(catalog, index, &options->excluded_functions, excluded, failure) &&
        mark_identities(catalog, false, &options->processes, out->processes, true, false,
                        failure) &&
        mark_identities(catalog, false, &options->excluded_processes, out->processes, false,
                        options->excluded_may_be_absent, failure) &&
        mark_identities(catalog, true, &options->threads, out->threads, true, false, failure);
    FOR_EACH_ID (const origin, source, id, catalog->origins) {
        /* Progress has no stack, and is kept so that a function's cost per unit can be had. */
        bool by_stack = !picks_stacks || source->kind == ORIGIN_PROGRESS ||
                        ((included[source->stack] || options->functions.count == 0) &&
                         !excluded[source->stack]);
        out->origins[id] = by_stack && out->spans[source->span] && out->processes[source->process];
    }
    return found;
}

void selection_free(selection *self)
{
    free(self->origins);
    free(self->spans);
    free(self->processes);
    free(self->threads);
    *self = (selection){0};
}

/* ---- Instants */

/* Returns the `ordinal`th mark above `after` that the first `length` bytes of `name` name, or 0. */
static uint32_t find_mark(const run_catalog *catalog, const char *name, size_t length,
                          uint32_t after, uint64_t ordinal)
{
    for (uint32_t id = after + 1; id < catalog->marks.count; id++) {
        const char *candidate = catalog->marks.items[id].name;
        if (strncmp(candidate, name, length) == 0 && candidate[length] == '\0' && --ordinal == 0)
            return id;
    }
    return 0;
}

/* Reads "14:03", "14:03:22.5", or either after "2027-01-02 ", and with "Z" or "+01:00" if it is not
 * local time. With no date it is on the run's first day, or on the next if the run goes on then. */
static bool read_clock(const run_facts *run, const char *text, instant *out)
{
    time_t start = (time_t)(run->started_unix_ns / 1000000000);
    struct tm parts, dated;
    dated = *localtime_r(&start, &parts);
    const char *rest = strptime(text, "%Y-%m-%d", &dated);
    bool has_date = rest != NULL;
    parts = has_date ? dated : parts;
    char *end = strptime(has_date ? rest + (*rest == 'T') : text, " %H:%M", &parts);
    double seconds = end != NULL && *end == ':' ? strtod(end + 1, &end) : 0;
    const char *after_zone = end != NULL ? strptime(end, "%z", &parts) : NULL;
    if (end == NULL || *(after_zone ?: end) != '\0' || !(seconds >= 0 && seconds < 61))
        return false;
    long zone_seconds = parts.tm_gmtoff;
    parts.tm_sec = 0;
    parts.tm_isdst = -1;
    time_t minute = after_zone != NULL ? timegm(&parts) - zone_seconds : mktime(&parts);
    double ns =
        ((double)(minute - start) + seconds) * 1e9 - (double)(run->started_unix_ns % 1000000000);
    if (!has_date && ns < 0 && ns + 86400e9 <= (double)run->duration_ns)
        ns += 86400e9;
    *out = (instant){ns > 0 ? (uint64_t)fmin(ns, 1e19) : 0, .is_early = ns < 0};
    return true;
}

bool instant_parse(const profile *whole, const char *text, uint32_t after_mark, instant *out,
                   error *failure)
{
    const run_catalog *catalog = &whole->catalog;
    const char *hash = strrchr(text, '#');
    uint64_t ordinal;
    uint32_t id = find_mark(catalog, text, strlen(text), after_mark, 1);
    if (id == 0)
        id = find_mark(catalog, text, strlen(text), 0, 1);
    if (id == 0 && hash != NULL && read_number(hash + 1, &ordinal))
        id = find_mark(catalog, text, (size_t)(hash - text), 0, ordinal);

    *out =
        (instant){id != 0 ? catalog->marks.items[id].time_ns : whole->run.duration_ns, .mark = id};
    if (id != 0 || strcmp(text, "end") == 0 || parse_duration(text, &out->time_ns) ||
        read_clock(&whole->run, text, out))
        return true;

    suggestion near = suggest_start(text);
    for (id = 1; id < catalog->marks.count; id++)
        suggest_offer(&near, catalog->marks.items[id].name);
    return error_set(failure,
                     "\"%s\" is neither a time, such as 1.5s, 200ms or 14:03:22, nor a mark%s",
                     text, suggest_hint(&near).text);
}
