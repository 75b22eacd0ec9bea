#include "common/model/span_match.h"

#include "common/base/suggest.h"

typedef ARRAY(const char *) name_path; /* outermost first */

static int compare_spans(const void *left, const void *right, void *catalog)
{
    const span_path *spans = ((const run_catalog *)catalog)->spans.items;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    for (; a != b && a != 0 && b != 0; a = spans[a].parent, b = spans[b].parent)
        if (strcmp(spans[a].name, spans[b].name) != 0)
            return strcmp(spans[a].name, spans[b].name);
    return (a != 0) - (b != 0);
}

span_index span_index_make(const run_catalog *catalog)
{
    size_t count = catalog->spans.count - 1;
    span_index self = {catalog, .order = memory_allocate(count + 1, sizeof *self.order)};
    for (uint32_t i = 0; i < count; i++)
        self.order[i] = i + 1;
    qsort_r(self.order, count, sizeof *self.order, compare_spans, (void *)catalog);
    return self;
}

void span_index_free(span_index *self)
{
    free(self->order);
    ARRAY_FREE(self->matches);
}

/* Compares the end of a span's path with `names`. With `anchored`, it compares the whole path. */
static int compare_ending(const span_path *spans, uint32_t span, const name_path *names,
                          bool anchored)
{
    for (size_t i = names->count; i-- > 0; span = spans[span].parent) {
        int order = span == 0 ? -1 : strcmp(spans[span].name, names->items[i]);
        if (order != 0)
            return order;
    }
    return anchored && span != 0;
}

static void add_matches(span_index *self, const name_path *names, bool anchored)
{
    const span_path *spans = self->catalog->spans.items;
    size_t count = self->catalog->spans.count - 1;
    size_t low = SEARCH(0, count, at, compare_ending(spans, self->order[at], names, anchored) < 0);
    for (; low < count && compare_ending(spans, self->order[low], names, anchored) == 0; low++)
        *ARRAY_PUSH(self->matches) = self->order[low];
}

/* Cuts `path` into its names, and takes their escapes out. */
static void split(char *path, name_path *out)
{
    *ARRAY_PUSH(*out) = path;
    char *end = path;
    for (const char *next = path; *next != '\0'; next++) {
        bool is_escape = next[0] == '\\' && (next[1] == '/' || next[1] == '\\');
        if (*next == '/') {
            *end++ = '\0';
            *ARRAY_PUSH(*out) = end;
        } else {
            next += is_escape;
            *end++ = *next;
        }
    }
    *end = '\0';
}

DEFINE_ORDER(compare_ids, uint32_t, *item)

const span_id_list *span_index_find(span_index *self, const char *pattern)
{
    bool anchored = pattern[0] == '/';
    SCOPED char *path = memory_copy_text(pattern + anchored);
    SCOPED name_path names = {0};
    split(path, &names);
    self->matches.count = 0;
    add_matches(self, &names, anchored);
    /* A pattern also matches as one name, with its slashes and backslashes as they stand. */
    if (strcmp(names.items[names.count - 1], pattern) != 0)
        add_matches(self, &(name_path){&pattern, 1, 1}, false);
    self->misses += self->matches.count == 0;
    ARRAY_SORT(self->matches, compare_ids);
    return &self->matches;
}

bool span_pattern_refuse(const run_catalog *catalog, const char *pattern, error *failure)
{
    if (catalog->spans.count <= 1)
        return error_set(failure, "no span named \"%s\": the profile has no spans", pattern);

    suggestion near = suggest_start(pattern + (pattern[0] == '/'));
    bool is_path = strchr(pattern, '/') != NULL;
    for (uint32_t span = 1; span < catalog->spans.count; span++) {
        SCOPED char *path = is_path ? catalog_span_path(catalog, span) : NULL;
        suggest_offer(&near, path);
        suggest_offer(&near, catalog->spans.items[span].name);
    }
    return error_set(failure, "no span named \"%s\"%s", pattern, suggest_hint(&near).text);
}
