#include "analyzer/push/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "analyzer/push/secrets.h"

/* curl.h makes these two macros, which would rewrite the calls below. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

/* clang-format off */
#define CURL_FUNCTIONS(X)                                                                          \
    X(easy_init) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_strerror)     \
    X(easy_cleanup) X(slist_append) X(slist_free_all) X(url) X(url_dup) X(url_set) X(url_get)      \
    X(url_cleanup) X(free)
/* clang-format on */
#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define LOAD(name) found &= (*(void **)&curl.name = dlsym(library, "curl_" #name)) != NULL;

static struct {
    CURL_FUNCTIONS(DECLARE)
} curl;

struct http_client {
    CURL *session;
    CURLU *url;
    char *path;
    secrets known;
    long timeout_ms;
    bool has_accepted; /* a request; the URL is then right, and a 404 is an outage */
    char answer[4096]; /* the start of the last one */
};

static bool load_curl(error *failure)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (library == NULL)
        return error_set(failure, "--push needs libcurl (Debian's libcurl4): %s", dlerror());
    bool found = true;
    CURL_FUNCTIONS(LOAD)
    return found || error_set(failure, "--push needs libcurl 7.62 or later");
}

/* A part of a URL, or "" if it has none. The caller frees it. */
static char *part_of(CURLU *url, CURLUPart which)
{
    char *theirs = NULL;
    curl.url_get(url, which, &theirs, 0);
    char *ours = memory_copy_text(theirs != NULL ? theirs : "");
    curl.free(theirs);
    return ours;
}

/* The errors leave the URL out, since it may hold a password. */
static bool read_url(http_client *self, const char *url, error *failure)
{
    bool is_web = text_starts_with(url, "http://") || text_starts_with(url, "https://");
    if (!is_web || curl.url_set(self->url, CURLUPART_URL, url, 0) != CURLUE_OK)
        return error_set(failure, "--push takes a URL that starts with http:// or https://");
    self->path = part_of(self->url, CURLUPART_PATH);
    if (text_ends_with(self->path, "/"))
        self->path[strlen(self->path) - 1] = '\0';
    SCOPED char *user = part_of(self->url, CURLUPART_USER);
    SCOPED char *password = part_of(self->url, CURLUPART_PASSWORD);
    bool has_credentials = *user != '\0' || *password != '\0';
    return !has_credentials ||
           error_set(failure,
                     "--push: ps shows the credentials in this URL to every user: put them "
                     "in HEAPPROF_PUSH_USER and HEAPPROF_PUSH_PASSWORD");
}

http_client *http_open(const char *url, uint64_t timeout_ns, error *failure)
{
    if (!load_curl(failure))
        return NULL;
    http_client *self = memory_allocate(1, sizeof *self);
    self->timeout_ms = (long)(timeout_ns / 1000000);
    if ((self->session = curl.easy_init()) == NULL || (self->url = curl.url()) == NULL)
        memory_exhausted();
    if (read_url(self, url, failure) && secrets_read(&self->known, failure))
        return self;
    http_close(self);
    return NULL;
}

void http_close(http_client *self)
{
    if (self == NULL)
        return;
    curl.easy_cleanup(self->session);
    curl.url_cleanup(self->url);
    secrets_free(&self->known);
    free(self->path);
    free(self);
}

const char *http_path(const http_client *self)
{
    return self->path;
}

char *http_account(const http_client *self, const char *url)
{
    const secrets *known = &self->known;
    if (known->tenant == NULL && known->user == NULL)
        return memory_copy_text(url);
    return text_format("%s\n%s\n%s", url, known->tenant ?: "",
                       known->user != NULL ? known->user : "");
}

char *http_url_with(const http_client *self, char *const *parameters)
{
    CURLU *url = curl.url_dup(self->url);
    if (url == NULL)
        memory_exhausted();
    for (; *parameters != NULL; parameters++)
        curl.url_set(url, CURLUPART_QUERY, *parameters, CURLU_APPENDQUERY | CURLU_URLENCODE);
    char *text = part_of(url, CURLUPART_URL);
    curl.url_cleanup(url);
    return text;
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *client)
{
    http_client *self = client;
    size_t used = strlen(self->answer);
    snprintf(self->answer + used, sizeof self->answer - used, "%.*s",
             (int)number_min(size * count, sizeof self->answer), bytes);
    return size * count;
}

static void add_header(struct curl_slist **headers, const char *start, const char *value)
{
    if (value == NULL)
        return;
    SCOPED char *line = text_format("%s%s", start, value);
    if ((*headers = curl.slist_append(*headers, line)) == NULL)
        memory_exhausted();
}

/* libcurl's defaults stay: it verifies the certificate and the host, and follows no redirect. */
static CURLcode perform(http_client *self, const http_request *request, const secrets *known)
{
    struct curl_slist *headers = NULL;
    add_header(&headers, "Content-Type: ", request->content_type);
    add_header(&headers, "Expect:", ""); /* spares a round trip */
    add_header(&headers, "Authorization: Bearer ", known->token);
    add_header(&headers, "X-Scope-OrgID: ", known->tenant);
    CURL *session = self->session;
    curl.easy_setopt(session, CURLOPT_URL, request->url);
    curl.easy_setopt(session, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(session, CURLOPT_USERAGENT, "heapprof/" HEAPPROF_VERSION);
    curl.easy_setopt(session, CURLOPT_USERNAME, known->user);
    curl.easy_setopt(session, CURLOPT_PASSWORD, known->password);
    curl.easy_setopt(session, CURLOPT_POSTFIELDSIZE, (long)request->body_bytes);
    curl.easy_setopt(session, CURLOPT_POSTFIELDS, request->body);
    curl.easy_setopt(session, CURLOPT_TIMEOUT_MS, self->timeout_ms);
    curl.easy_setopt(session, CURLOPT_WRITEFUNCTION, keep_answer);
    curl.easy_setopt(session, CURLOPT_WRITEDATA, self);
    const char *authority = getenv("HEAPPROF_PUSH_CA_FILE");
    if (authority != NULL && *authority != '\0')
        curl.easy_setopt(session, CURLOPT_CAINFO, authority);
    self->answer[0] = '\0';
    CURLcode result = curl.easy_perform(session);
    curl.slist_free_all(headers);
    return result;
}

static const char *meaning_of(long status)
{
    switch (status) {
    case 401:
        return "it does not accept the credentials or the tenant: set HEAPPROF_PUSH_TOKEN, or "
               "HEAPPROF_PUSH_USER and HEAPPROF_PUSH_PASSWORD, and perhaps HEAPPROF_PUSH_TENANT";
    case 403:
        return "these credentials may not write profiles";
    case 404:
    case 405:
        return "it takes no profiles at this path: check the URL, and any prefix that it needs";
    case 408:
        return "it gave up waiting for the profile";
    case 413:
        return "the profile is too large for it: send fewer stacks with --top";
    case 429:
        return "the tenant is over its limit on the rate of profiles or on series";
    default:
        return status >= 500 ? "it is in trouble of its own"
               : status >= 400
                   ? "it finds fault with the profile or its labels"
                   : "it redirects, and credentials follow no redirect: give the new URL";
    }
}

/* Pyroscope answers 422 to every push that fails, and only its message has the cause. Returns the
 * status that the cause stands for. */
static long status_behind(const char *answer)
{
    if (strstr(answer, "invalid_argument") != NULL)
        return strstr(answer, "max_profile_size_byte") != NULL ? 413 : 400;
    return strstr(answer, "resource_exhausted") != NULL ? 429 : 503;
}

/* Parca, and many a proxy, answers a path that it does not know with 200 and a web page. */
static http_outcome judge_answer(http_client *self, long status, bool is_web_page, error *reason)
{
    if (status / 100 == 2 && !is_web_page) {
        self->has_accepted = true;
        return HTTP_ACCEPTED;
    }
    long meant = status / 100 == 2 ? 404 : status == 422 ? status_behind(self->answer) : status;
    if (is_web_page)
        error_set(reason, "the server answered %ld with a web page, so %s", status,
                  meaning_of(meant));
    else
        error_set(reason, "the server answered %ld \"%.*s\", so %s", status,
                  (int)number_min(strcspn(self->answer, "\r\n"), 300), self->answer,
                  meaning_of(meant));
    if (meant == 413 || meant == 429)
        return meant == 413 ? HTTP_TOO_LARGE : HTTP_OVER_RATE;
    return meant == 408 || meant >= 500 || (meant == 404 && self->has_accepted) ? HTTP_TRY_AGAIN
                                                                                : HTTP_REFUSED;
}

http_outcome http_post(http_client *self, const http_request *request, error *reason)
{
    if (!secrets_read(&self->known, reason))
        return HTTP_TRY_AGAIN;
    CURLcode result = perform(self, request, &self->known);
    long status = 0;
    curl.easy_getinfo(self->session, CURLINFO_RESPONSE_CODE, &status);
    const char *type = NULL;
    curl.easy_getinfo(self->session, CURLINFO_CONTENT_TYPE, &type);
    bool is_web_page = type != NULL && strcasestr(type, "html") != NULL && self->answer[0] != '\0';
    curl.easy_reset(self->session);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
        error_set(reason,
                  "the server's certificate is not trusted (%s): HEAPPROF_PUSH_CA_FILE "
                  "names an authority of your own",
                  curl.easy_strerror(result));
        return HTTP_REFUSED;
    }
    if (result != CURLE_OK) {
        error_set(reason, "the server did not answer (%s)", curl.easy_strerror(result));
        return HTTP_TRY_AGAIN;
    }
    return judge_answer(self, status, is_web_page, reason);
}

void http_request_free(http_request *self)
{
    free(self->url);
    free(self->body);
    *self = (http_request){0};
}
