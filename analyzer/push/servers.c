#include "analyzer/push/servers.h"

#include <inttypes.h>
#include <resolv.h>
#include <string.h>

#include "analyzer/export/pprof.h"
#include "analyzer/render/json_writer.h"
#include "common/base/text.h"

/* Pyroscope takes 30 labels, with `span` and those that it adds itself. */
enum { MAX_LABELS = 20, MAX_KEY_BYTES = 1024, MAX_VALUE_BYTES = 2048 };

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
    char *safe = text_copy_safe(value);
    bool is_text = strcmp(safe, value) == 0;
    free(safe);
    if (!is_text || *value == '\0' || strlen(value) > MAX_VALUE_BYTES)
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
    for (size_t i = 0; i < labels->count; i++)
        if (!check_label(out, i, failure))
            return false;
    return true;
}

void server_close(server *self)
{
    http_close(self->client);
}

/* The value of a label, or NULL. `start` is its key and "=". */
static const char *find_label(const server *self, const char *start)
{
    for (size_t i = 0; i < self->labels->count; i++)
        if (text_starts_with(self->labels->items[i], start))
            return self->labels->items[i] + strlen(start);
    return NULL;
}

/* The service's label, or else the program's name, in the characters that Pyroscope allows. */
static char *application_name(const server *self, const report *whole)
{
    const char *given = find_label(self, "service_name=");
    given = given != NULL ? given : find_label(self, "service=");
    const char *command = export_main_process(whole)->command;
    char *program = text_format("%.*s", (int)strcspn(command, " "), command);
    char *name = text_format("%.200s", given != NULL ? given : text_base_name(program));
    free(program);
    for (char *at = name; *(at += strspn(at, LETTERS DIGITS "_.-")) != '\0';)
        *at = '_';
    return name;
}

/* A pprof profile of `type_count` of Go's types, from `first_type` on. */
static char *encode(const interval *period, size_t first_type, size_t type_count,
                    uint64_t duration_ns, size_t *size_bytes)
{
    text_builder body;
    pprof_write(text_begin(&body), period->whole,
                &(pprof_content){.kind = ORIGIN_HEAP,
                                 .costs = period->costs,
                                 .first_type = first_type,
                                 .type_count = type_count,
                                 .time_unix_ns = period->until_unix_ns,
                                 .duration_ns = duration_ns,
                                 .labels_span_alone = true});
    char *bytes = text_finish(&body);
    *size_bytes = body.length;
    return bytes;
}

static http_request for_pyroscope(const server *self, const interval *period, const char *name)
{
    text_builder series;
    fprintf(text_begin(&series), "name=%s{", name);
    for (size_t i = 0; i < self->labels->count; i++)
        fprintf(series.out, "%s%s", i > 0 ? "," : "", self->labels->items[i]);
    fputc('}', series.out);
    char *parameters[] = {text_finish(&series),
                          text_format("from=%" PRIu64, period->from_unix_ns / 1000000000),
                          text_format("until=%" PRIu64, period->until_unix_ns / 1000000000 + 1),
                          memory_copy_text("format=pprof"), NULL};
    http_request request = {.url = http_url_with(self->client, parameters),
                            .content_type = "application/octet-stream"};
    for (char **each = parameters; *each != NULL; each++)
        free(*each);
    request.body = encode(period, 0, PPROF_GO_TYPES, period->until_unix_ns - period->from_unix_ns,
                          &request.body_bytes);
    return request;
}

static void write_parca_label(json_writer *json, const char *label)
{
    size_t key_length = strcspn(label, "=");
    char *key = text_format("%.*s", (int)key_length, label);
    json_begin_object(json, NULL);
    json_string(json, "name", key);
    json_string(json, "value", label + key_length + 1);
    json_end_object(json);
    free(key);
}

static void write_parca_sample(json_writer *json, const interval *period, size_t first_type,
                               uint64_t duration_ns)
{
    size_t size_bytes;
    char *bytes = encode(period, first_type, PPROF_GO_TYPES / 2, duration_ns, &size_bytes);
    size_t text_bytes = size_bytes / 3 * 4 + 5;
    char *base64 = memory_allocate(text_bytes, 1);
    b64_ntop((unsigned char *)bytes, size_bytes, base64, text_bytes);
    json_begin_object(json, NULL);
    json_string(json, "raw_profile", base64);
    json_end_object(json);
    free(base64);
    free(bytes);
}

static http_request for_parca(const server *self, const interval *period, const char *name)
{
    text_builder body;
    json_writer json = {.out = text_begin(&body)};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "series");
    json_begin_object(&json, NULL);
    json_begin_object(&json, "labels");
    json_begin_array(&json, "labels");
    write_parca_label(&json, "__name__=memory");
    for (size_t i = 0; i < self->labels->count; i++)
        write_parca_label(&json, self->labels->items[i]);
    char *service = text_format("service_name=%s", name);
    if (find_label(self, "service_name=") == NULL)
        write_parca_label(&json, service);
    free(service);
    json_end_array(&json);
    json_end_object(&json);
    json_begin_array(&json, "samples");
    /* A duration makes a whole profile a difference, so what is live goes apart, with none. */
    write_parca_sample(&json, period, 0, period->until_unix_ns - period->from_unix_ns);
    write_parca_sample(&json, period, PPROF_GO_TYPES / 2, 0);
    json_end_array(&json);
    json_end_object(&json);
    json_end_array(&json);
    json_end_object(&json);
    http_request request = {.url = http_url_with(self->client, (char *[]){NULL}),
                            .body = text_finish(&body),
                            .content_type = "application/json"};
    request.body_bytes = body.length;
    return request;
}

http_request server_request(const server *self, const interval *period)
{
    char *name = application_name(self, period->whole);
    http_request request = (self->is_parca ? for_parca : for_pyroscope)(self, period, name);
    free(name);
    return request;
}
