/* Posts to one server through libcurl, which is loaded only now: nothing else needs it. */
#pragma once

#include "common/base/base.h"

typedef struct http_client http_client;

/* `url` and `body` belong to the request. */
typedef struct {
    char *url, *body;
    size_t body_bytes;
    const char *content_type;
} http_request;

typedef enum {
    HTTP_ACCEPTED,
    HTTP_TRY_AGAIN, /* the server may have stored it all the same */
    HTTP_OVER_RATE, /* not stored; a later or a smaller request may be */
    HTTP_TOO_LARGE, /* not stored; only a smaller request can be */
    HTTP_REFUSED,
} http_outcome;

/* Returns NULL when libcurl is missing, or `url` is not one to send to. */
http_client *http_open(const char *url, uint64_t timeout_ns, error *failure);
void http_close(http_client *self);

/* The path of the URL that was opened, with no "/" at its end. */
const char *http_path(const http_client *self);

/* Whose profiles these are to the server: its URL, and the tenant and the user if there are any.
 * The caller frees it. */
char *http_account(const http_client *self, const char *url);

/* That URL, with a NULL-ended list of "key=value" added to its query. The caller frees it. */
char *http_url_with(const http_client *self, char *const *parameters);

/* Reads the credentials anew each time, since a mounted secret can change. Unless the request was
 * accepted, `*reason` says what the answer means. */
http_outcome http_post(http_client *self, const http_request *request, error *reason);

void http_request_free(http_request *self);
