#include "analyzer/push/push.h"

#include "analyzer/export/pprof.h"
#include "analyzer/push/receipt.h"
#include "analyzer/push/servers.h"
#include "common/base/clock.h"
#include "common/base/signal_set.h"

#define SECOND_NS 1000000000ULL
#define MAX_TIMEOUT_NS (30 * SECOND_NS)
#define MAX_BACKOFF_NS (60 * SECOND_NS)
/* Pyroscope refuses a profile whose time is more than an hour old. */
#define MAX_AGE_NS (1800 * SECOND_NS)

/* A request is tried only this often once nothing more will be sent after it. */
enum { LAST_REQUEST_TRIES = 5 };

/* A profile that exists may be unreadable for a moment, while one run replaces another. */
enum { READ_TRIES = 5 };

/* A server that refuses a request for its rate this often in a row may never take one of that size.
 * A request is made smaller only while it is above the least size. */
enum { OVER_RATE_TRIES = 3, LEAST_BYTES_TO_SHRINK = 32 << 10 };

typedef struct {
    const report_options *asked;
    server target;
    receipt accepted;
    char *receipt_path; /* NULL when it sends once, or cannot keep a receipt */
    size_t room_bytes;  /* falls when the server finds a request too large */
    sigset_t stop_signals;
    bool stopping;
} pusher;

static void tell(const char *what, const char *consequence)
{
    text_write_line(stderr, "heapprof-analyze: %s; %s", what, consequence);
}

static void pause_for(pusher *self, uint64_t duration_ns)
{
    struct timespec duration = clock_timespec(duration_ns);
    self->stopping |= sigtimedwait(&self->stop_signals, NULL, &duration) > 0;
}

static uint64_t first_backoff_ns(const pusher *self)
{
    return self->asked->every_ns > 0 ? number_min(self->asked->every_ns, SECOND_NS) : SECOND_NS;
}

/* What each origin has allocated since the receipt, and what it holds. The caller frees it. */
static cost *costs_since(const receipt *accepted, const profile *run)
{
    cost *costs = memory_allocate(run->figures.origins.count, sizeof *costs);
    uint64_t since_ns = number_less(accepted->head.until_unix_ns, run->run.started_unix_ns);
    FOR_EACH_ID (const cost, spent, id, run->figures.origins) {
        receipt_item sent =
            id < accepted->origins.count ? accepted->origins.items[id] : (receipt_item){0};
        costs[id].calls = number_less(spent->calls, sent.calls);
        costs[id].bytes = number_less(spent->bytes, sent.bytes);
        /* What an ended process never freed is live nowhere. Only a run's last interval shows it,
         * for the processes that ended in it. */
        const process *owner =
            &run->catalog.processes.items[run->catalog.origins.items[id].process];
        if (owner->end == END_NONE ||
            (run->run.state != STATE_RUNNING && owner->end_ns >= since_ns)) {
            costs[id].live_blocks = spent->live_blocks;
            costs[id].live_bytes = spent->live_bytes;
        }
    }
    return costs;
}

/* Makes the request for all that is new in a report, and the receipt that will then hold. */
static http_request prepare(const pusher *self, const report *whole, receipt *next,
                            size_t *used_bytes)
{
    const run_facts *run = &whole->profile->run;
    uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    SCOPED cost *costs = costs_since(&self->accepted, whole->profile);
    interval period = {.whole = whole,
                       .costs = costs,
                       .room_bytes = self->room_bytes,
                       .from_unix_ns = number_max(self->accepted.head.until_unix_ns,
                                                  run->started_unix_ns + whole->from_ns),
                       .until_unix_ns = run->started_unix_ns + whole->to_ns};
    /* Servers keep one profile for each millisecond of a series, so time must move on. */
    period.until_unix_ns = number_max(period.until_unix_ns, period.from_unix_ns + 1000000);
    if (period.until_unix_ns + MAX_AGE_NS < now_ns) {
        tell("these figures are over half an hour old, which a server may refuse",
             "they are sent with the present time");
        period.from_unix_ns += now_ns - period.until_unix_ns;
        period.until_unix_ns = now_ns;
    }
    http_request request = server_request(&self->target, &period, used_bytes);
    *next = receipt_for(whole->profile, period.until_unix_ns);
    return request;
}

/* Repeats the very same request, so that a server which took it but did not answer can tell. Gives
 * HTTP_TRY_AGAIN once the request is too old to be taken; the next one then covers its bytes.
 * With `can_shrink`, gives HTTP_TOO_LARGE if the server has stored none and wants a smaller one. */
static http_outcome deliver(pusher *self, const http_request *request, bool is_last,
                            bool can_shrink, error *reason)
{
    uint64_t backoff_ns = first_backoff_ns(self), began_ns = clock_read_ns(CLOCK_REALTIME);
    int over_rate_answers = 0, last_tries = 0;
    bool may_be_stored = false;
    for (;; backoff_ns = number_min(2 * backoff_ns, MAX_BACKOFF_NS)) {
        http_outcome outcome = http_post(self->target.client, request, reason);
        if (outcome == HTTP_ACCEPTED || outcome == HTTP_REFUSED)
            return outcome;
        if (outcome == HTTP_TOO_LARGE)
            return can_shrink ? HTTP_TOO_LARGE : HTTP_REFUSED;
        may_be_stored |= outcome != HTTP_OVER_RATE;
        if (can_shrink && !may_be_stored && ++over_rate_answers == OVER_RATE_TRIES)
            return HTTP_TOO_LARGE;
        if (clock_read_ns(CLOCK_REALTIME) > began_ns + MAX_AGE_NS)
            return HTTP_TRY_AGAIN;
        if ((is_last || self->stopping) && ++last_tries == LAST_REQUEST_TRIES)
            return HTTP_REFUSED;
        backoff_ns = self->stopping ? first_backoff_ns(self) : backoff_ns;
        tell(reason->text, "trying again");
        pause_for(self, backoff_ns);
    }
}

/* Sends what is new in a report, in a request as small as the server wants.
 * `*next` is the receipt that holds if the request is accepted. */
static http_outcome send_what_is_new(pusher *self, const report *whole, receipt *next,
                                     error *reason)
{
    for (;;) {
        size_t used_bytes;
        SCOPED_BY(http_request_free) http_request request = prepare(self, whole, next, &used_bytes);
        size_t filled_bytes = number_min(used_bytes, self->room_bytes);
        bool can_shrink = filled_bytes > LEAST_BYTES_TO_SHRINK && !self->asked->has_top;
        http_outcome outcome = deliver(self, &request, next->head.is_final, can_shrink, reason);
        if (outcome != HTTP_TOO_LARGE)
            return outcome;
        tell(reason->text, "summing more stacks by site, to send half as much");
        self->room_bytes = filled_bytes / 2;
        receipt_free(next);
    }
}

/* Sends what is new in a report, and destroys it. Returns false if the server will not take it. */
static bool send_report(pusher *self, report *whole, error *failure)
{
    if (self->accepted.head.run_started_unix_ns != whole->profile->run.started_unix_ns)
        receipt_free(&self->accepted);
    if (self->accepted.head.is_final) {
        report_destroy(whole);
        return true;
    }
    /* A reader that waits for a server would hold up the recorder's commits. */
    for (size_t i = 0; i < whole->sources.count; i++)
        source_close_file(&whole->sources.items[i]);
    receipt next;
    http_outcome outcome = send_what_is_new(self, whole, &next, failure);
    report_destroy(whole);
    if (outcome != HTTP_ACCEPTED) {
        receipt_free(&next);
        return outcome == HTTP_TRY_AGAIN;
    }
    receipt_free(&self->accepted);
    self->accepted = next;
    if (self->receipt_path != NULL && !receipt_save(&next, self->receipt_path, failure)) {
        tell(failure->text, "if this command is started again, it will send some bytes twice");
        free(self->receipt_path);
        self->receipt_path = NULL;
    }
    return true;
}

/* When a service restarts, its new run moves the one before to FILE.old. That is the run that was
 * being followed or, if the service restarted twice meanwhile, one of which nothing was sent. */
static bool send_earlier_run(pusher *self, uint64_t latest_unix_ns, error *failure)
{
    SCOPED char *path = text_format("%s.old", self->asked->paths.items[0]);
    report_options asked = *self->asked;
    asked.paths = (name_list){(const char *[]){path}, 1, 1};
    report *whole = report_create(&asked, failure);
    uint64_t started_ns = whole != NULL ? whole->profile->run.started_unix_ns : 0;
    uint64_t followed_ns = self->accepted.head.run_started_unix_ns;
    if (started_ns != followed_ns && !self->accepted.head.is_final)
        tell("another run has replaced the one that was being sent", "its last interval is lost");
    bool done = true;
    if (started_ns == followed_ns || (started_ns > followed_ns && started_ns < latest_unix_ns))
        done = send_report(self, whole, failure);
    else
        report_destroy(whole);
    receipt_free(&self->accepted);
    return done;
}

/* A sidecar may start before its service does, or read while one run replaces another. */
static report *wait_for_report(pusher *self, error *failure)
{
    const char *path = self->asked->paths.items[0];
    for (int tries_left = READ_TRIES, waits = 0;; waits++) {
        report *whole = report_create(self->asked, failure);
        if (whole != NULL || self->stopping || (access(path, F_OK) == 0 && --tries_left == 0))
            return whole;
        if (waits == 0)
            tell(failure->text, "waiting for a run to write it");
        pause_for(self, first_backoff_ns(self));
    }
}

static bool follow(pusher *self, error *failure)
{
    SCOPED char *account = http_account(self->target.client, self->asked->push_url);
    self->receipt_path = receipt_path(self->asked->paths.items[0], account);
    if (!receipt_load(&self->accepted, self->receipt_path, failure))
        return false;
    self->stop_signals = SIGNAL_SET(SIGINT, SIGTERM);
    sigprocmask(SIG_BLOCK, &self->stop_signals, NULL);
    for (;;) {
        bool is_last = self->stopping;
        uint64_t due_ns = clock_read_ns(CLOCK_REALTIME) + self->asked->every_ns;
        report *whole = wait_for_report(self, failure);
        if (whole == NULL)
            return false;
        uint64_t followed_ns = self->accepted.head.run_started_unix_ns;
        uint64_t latest_ns = whole->profile->run.started_unix_ns;
        if (followed_ns != 0 && followed_ns != latest_ns) {
            report_destroy(whole);
            if (!send_earlier_run(self, latest_ns, failure))
                return false;
            continue;
        }
        if (!send_report(self, whole, failure))
            return false;
        if (is_last || self->accepted.head.is_final)
            return true;
        if (!self->stopping)
            pause_for(self, number_min(number_less(due_ns, clock_read_ns(CLOCK_REALTIME)),
                                       self->asked->every_ns));
    }
}

bool push_run(const report_options *asked, error *failure)
{
    pusher self = {
        .asked = asked, .room_bytes = PPROF_ROOM_BYTES, .stopping = asked->every_ns == 0};
    sigemptyset(&self.stop_signals);
    uint64_t timeout_ns = self.stopping
                              ? MAX_TIMEOUT_NS
                              : number_min(asked->every_ns + 2 * SECOND_NS, MAX_TIMEOUT_NS);
    bool done = server_open(&self.target, asked->push_url, &asked->labels, timeout_ns, failure);
    if (done && asked->every_ns > 0) {
        done = follow(&self, failure);
    } else if (done) {
        report *whole = report_create(asked, failure);
        done = whole != NULL && send_report(&self, whole, failure);
    }
    http_close(self.target.client);
    receipt_free(&self.accepted);
    free(self.receipt_path);
    return done;
}
