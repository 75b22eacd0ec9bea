#include "analyzer/push/servers.h"

#include <resolv.h>

#include "analyzer/export/pprof.h"
#include "analyzer/export/pprof_tables.h"
#include "analyzer/render/json_writer.h"

/* Pyroscope takes 30 labels, with `span` and those that it adds itself. */
enum { MAX_LABELS = 20, MAX_KEY_BYTES = 1024, MAX_VALUE_BYTES = 2048 };

/* Pyroscope cuts a deeper stack at its leaf, which is where the site is. */
enum { PYROSCOPE_MAX_FRAMES = 1000 };

/* Parca keeps a series for each span. The smaller spans beyond this many share one. */
enum { PARCA_MAX_SPANS = 200, PARCA_LEAST_ROOM_BYTES = 4096 };
#define OTHER_SPANS_NAME "[other spans]"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static bool check_label(const server *self, size_t index, error *failure)
{
    const char *label = self->labels->items[index];
    size_t key_length = strspn(label, LETTERS DIGITS "_");
    if (key_length == 0 || label[key_length] != '=' || strchr(DIGITS, *label) != NULL ||
        key_length > MAX_KEY_BYTES)
        return error_set(failure,
                         "--label takes KEY=VALUE, with a key of letters, digits and _, "
                         "and not \"%.200s\"",
                         label);
    if (text_starts_with(label, "__") || text_starts_with(label, "span="))
        return error_set(failure, "--label: the key %.*s is reserved", (int)key_length, label);
    for (size_t i = 0; i < index; i++)
        if (strncmp(self->labels->items[i], label, key_length + 1) == 0)
            return error_set(failure, "--label: %.*s is given twice", (int)key_length, label);
    const char *value = label + key_length + 1;
    SCOPED char *safe = text_copy_safe(value);
    if (strcmp(safe, value) != 0 || *value == '\0' || strlen(value) > MAX_VALUE_BYTES)
        return error_set(failure,
                         "--label: the value of %.*s must be printable UTF-8, of 1 to %d "
                         "bytes",
                         (int)key_length, label, MAX_VALUE_BYTES);
    return self->is_parca || strpbrk(value, "{},=") == NULL ||
           error_set(failure,
                     "--label: Pyroscope has no way to write { } , or = in the value of "
                     "%.*s",
                     (int)key_length, label);
}

bool server_open(server *out, const char *url, const name_list *labels, uint64_t timeout_ns,
                 error *failure)
{
    *out = (server){.client = http_open(url, timeout_ns, failure), .labels = labels};
    if (out->client == NULL)
        return false;
    out->is_parca = text_ends_with(http_path(out->client), "/profiles/writeraw");
    if (!out->is_parca && !text_ends_with(http_path(out->client), "/ingest"))
        return error_set(failure, "--push: the URL's path must end in /ingest, for Pyroscope, or "
                                  "in /api/profiles/writeraw, for Parca");
    if (labels->count > MAX_LABELS)
        return error_set(failure, "--label is given %zu times, and the limit is %d", labels->count,
                         MAX_LABELS);
    return SCAN(0, labels->count, at, check_label(out, at, failure)) == labels->count;
}

/* The value of a label, or NULL. `start` is its key and "=". */
static const char *find_label(const server *self, const char *start)
{
    const char **label = ARRAY_FIND(*self->labels, text_starts_with(*item, start));
    return label != NULL ? *label + strlen(start) : NULL;
}

/* The service's label, or else the program's name, in the characters that Pyroscope allows. */
static char *application_name(const server *self, const report *whole)
{
    const char *given = find_label(self, "service_name=") ?: find_label(self, "service=");
    const char *command = export_main_process(whole)->command;
    SCOPED char *program = text_format("%.*s", (int)strcspn(command, " "), command);
    char *name = text_format("%.200s", given ?: text_base_name(program));
    for (char *at = name; *(at += strspn(at, LETTERS DIGITS "_.-")) != '\0';)
        *at = '_';
    return name;
}

typedef struct {
    const server *target;
    const interval *period;
    char *application;
    size_t used_bytes;
} request_writer;

/* A pprof profile of the interval. `content` has the types, the duration, and what to leave out. */
static char *encode(request_writer *self, pprof_content content, size_t *size_bytes)
{
    content.kind = ORIGIN_HEAP;
    content.costs = self->period->costs;
    content.time_unix_ns = self->period->until_unix_ns;
    content.labels_span_alone = true;
    text_builder body;
    self->used_bytes += pprof_write(text_begin(&body), self->period->whole, &content);
    char *bytes = text_finish(&body);
    *size_bytes = body.length;
    return bytes;
}

static http_request for_pyroscope(request_writer *self)
{
    const name_list *labels = self->target->labels;
    const interval *period = self->period;
    text_builder series;
    fprintf(text_begin(&series), "name=%s{", self->application);
    for (size_t i = 0; i < labels->count; i++)
        fprintf(series.out, "%s%s", i > 0 ? "," : "", labels->items[i]);
    fputc('}', series.out);
    char *parameters[] = {text_finish(&series),
                          text_format("from=%" PRIu64, period->from_unix_ns / 1000000000),
                          text_format("until=%" PRIu64, period->until_unix_ns / 1000000000 + 1),
                          memory_copy_text("format=pprof"), NULL};
    http_request request = {.url = http_url_with(self->target->client, parameters),
                            .content_type = "application/octet-stream"};
    for (char **each = parameters; *each != NULL; each++)
        free(*each);
    pprof_content content = {.type_count = PPROF_GO_TYPES,
                             .room_bytes = period->room_bytes,
                             .most_frames = PYROSCOPE_MAX_FRAMES,
                             .duration_ns = period->until_unix_ns - period->from_unix_ns};
    request.body = encode(self, content, &request.body_bytes);
    return request;
}

/* The label's name is `key`, up to any "=". */
static void write_parca_label(json_writer *json, const char *key, const char *value)
{
    SCOPED char *name = text_format("%.*s", (int)strcspn(key, "="), key);
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "value", value);
    json_end_object(json);
}

static void write_parca_labels(const request_writer *self, json_writer *json, const char *span)
{
    json_begin_object(json, "labels");
    json_begin_array(json, "labels");
    write_parca_label(json, "__name__", "memory");
    FOR_EACH (const char *, label, *self->target->labels)
        write_parca_label(json, *label, strchr(*label, '=') + 1);
    if (find_label(self->target, "service_name=") == NULL)
        write_parca_label(json, "service_name", self->application);
    if (span != NULL)
        write_parca_label(json, "span", span);
    json_end_array(json);
    json_end_object(json);
}

static void write_parca_sample(request_writer *self, json_writer *json, pprof_content content)
{
    size_t size_bytes;
    SCOPED char *bytes = encode(self, content, &size_bytes);
    size_t text_bytes = size_bytes / 3 * 4 + 5;
    SCOPED char *base64 = memory_allocate(text_bytes, 1);
    b64_ntop((unsigned char *)bytes, size_bytes, base64, text_bytes);
    json_begin_object(json, NULL);
    json_string(json, "raw_profile", base64);
    json_end_object(json);
}

/* Writes the series of `count` origins from `first` on. They get their share of the room. */
static void write_parca_series(request_writer *self, json_writer *json, const char *span,
                               const ranking *origins, size_t first, size_t count)
{
    static const ranked NONE;
    const interval *period = self->period;
    size_t share_bytes = count > 0 ? period->room_bytes * count / origins->count : 0;
    pprof_content content = {.only_origins = count > 0 ? origins->items + first : &NONE,
                             .only_count = count,
                             .room_bytes = number_max(share_bytes, PARCA_LEAST_ROOM_BYTES),
                             .type_count = PPROF_GO_TYPES / 2,
                             .duration_ns = period->until_unix_ns - period->from_unix_ns};
    json_begin_object(json, NULL);
    write_parca_labels(self, json, span);
    json_begin_array(json, "samples");
    write_parca_sample(self, json, content);
    /* Parca takes a profile with a duration for a difference. So the live figures go in a second
     * profile, without a duration. */
    content.first_type = content.type_count;
    content.duration_ns = 0;
    write_parca_sample(self, json, content);
    json_end_array(json);
    json_end_object(json);
}

/* The interval's origins, grouped by series. The score is 0 outside any span, the span's id for
 * each of the largest spans, and UINT64_MAX for all other spans. */
static ranking group_by_series(const interval *period)
{
    const profile *run = period->whole->profile;
    const origin *origins = run->catalog.origins.items;
    ranking grouped = {0}, largest = {.limit = PARCA_MAX_SPANS};
    SCOPED ARRAY(uint64_t) span_bytes = {0};
    for (size_t id = 1; id < run->figures.origins.count; id++) {
        if (origins[id].kind != ORIGIN_HEAP || !cost_any(&period->costs[id]))
            continue;
        ranking_offer(&grouped, id, 0);
        ARRAY_EXTEND(span_bytes, (size_t)origins[id].span + 1);
        span_bytes.items[origins[id].span] +=
            period->costs[id].bytes + period->costs[id].live_bytes;
    }
    for (size_t span = 1; span < span_bytes.count; span++)
        ranking_offer(&largest, span, span_bytes.items[span]);
    SCOPED bool *has_series = memory_allocate(span_bytes.count + 1, sizeof *has_series);
    has_series[0] = true;
    ranking_mark(&largest, has_series);
    for (size_t i = 0; i < grouped.count; i++) {
        uint32_t span = origins[grouped.items[i].index].span;
        grouped.items[i].score = has_series[span] ? span : UINT64_MAX;
    }
    ranking_finish(&grouped);
    return grouped;
}

/* Parca stores the labels of a series and drops those of a sample, so each span is a series. */
static http_request for_parca(request_writer *self)
{
    text_builder body;
    json_writer json = {.out = text_begin(&body)};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "series");
    SCOPED ranking origins = group_by_series(self->period);
    size_t first = 0;
    for (size_t end; first < origins.count && origins.items[first].score != 0; first = end) {
        uint64_t span = origins.items[first].score;
        end = SCAN(first, origins.count, at, origins.items[at].score == span);
        SCOPED char *path =
            span == UINT64_MAX
                ? memory_copy_text(OTHER_SPANS_NAME)
                : catalog_span_path(&self->period->whole->profile->catalog, (uint32_t)span);
        SCOPED char *label = pprof_tables_fit_text(path);
        write_parca_series(self, &json, label, &origins, first, end - first);
    }
    write_parca_series(self, &json, NULL, &origins, first, origins.count - first);
    json_end_array(&json);
    json_end_object(&json);
    http_request request = {.url = http_url_with(self->target->client, (char *[]){NULL}),
                            .body = text_finish(&body),
                            .content_type = "application/json"};
    request.body_bytes = body.length;
    return request;
}

http_request server_request(const server *self, const interval *period, size_t *used_bytes)
{
    SCOPED char *application = application_name(self, period->whole);
    request_writer writer = {self, period, application, 0};
    http_request request = (self->is_parca ? for_parca : for_pyroscope)(&writer);
    *used_bytes = writer.used_bytes;
    return request;
}
