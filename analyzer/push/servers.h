/* What Pyroscope and Parca each expect of a request. */
#pragma once

#include "analyzer/push/http.h"
#include "analyzer/query/report.h"

typedef struct {
    http_client *client;
    bool is_parca;
    const name_list *labels; /* each "key=value" */
} server;

/* Tells the kind of server from the URL's path, and checks the labels, which must outlive `*out`.
 * Close its client even after a failure. */
bool server_open(server *out, const char *url, const name_list *labels, uint64_t timeout_ns,
                 error *failure);

/* What a period allocated, and what was live at its end. */
typedef struct {
    const report *whole;
    const cost *costs; /* by origin */
    uint64_t from_unix_ns, until_unix_ns;
    size_t room_bytes; /* for its profiles, before they are compressed */
} interval;

/* One request holds all of an interval, so that none is half taken. `*used_bytes` is how much of
 * the interval's room it fills. */
http_request server_request(const server *self, const interval *period, size_t *used_bytes);
