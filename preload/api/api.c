/* The table of calls behind heapprof.h. */
#include "preload/api/own_allocator.h"
#include "preload/api/spans.h"
#include "preload/bind/start.h"
#include "preload/core/run.h"
#include "preload/inspect/inspect.h"
#include "preload/record/clear.h"
#include "preload/record/coz.h"
#include "preload/record/notice.h"
#include "preload/record/record.h"

enum { MAX_TAG_BYTES = 512 };

_Static_assert(sizeof(heapprof_cost) == sizeof(uint64_t[WIRE_COST_FIGURES]), "a reply is a cost");

static void span_tag(heapprof_span span, const char *key, const char *value)
{
    if (span == 0 || !start_and_follow(FOLLOW_RUN))
        return;
    char buffer[MAX_TAG_BYTES];
    line tag = LINE_IN(buffer);
    line_print(&tag, "%s=%s", key != NULL ? key : "(null)", value != NULL ? value : "(null)");
    producer_post(
        &(message){MESSAGE_SPAN_TAG, .arguments = {span}, .text = buffer, .length = tag.length});
}

static void span_size(heapprof_span span, uint64_t work_bytes)
{
    if (span != 0 && start_and_follow(FOLLOW_RUN))
        producer_post(&(message){MESSAGE_SPAN_SIZE, .arguments = {span, work_bytes}});
}

/* A failure is explained in `text`, or if that is NULL on stderr, wherever that leads by now. */
static void explain(const char *reason, char *text, size_t text_size)
{
    size_t length = chars_length(reason, sizeof((wire_ring *)NULL)->text);
    if (text == NULL) {
        shim_write_to_stderr(reason, length);
    } else if (text_size > 0) {
        length = length < text_size ? length : text_size - 1;
        bytes_copy(text, reason, length);
        text[length] = '\0';
    }
}

/* Ends a span and has the recorder judge it. `budget` may be NULL. */
static bool judge(heapprof_span span, const char *budget, heapprof_cost *cost, char *text,
                  size_t text_size)
{
    const char *reason = "heapprof: the budget fails unmeasured: nothing is being recorded\n";
    bool success = false;
    ENTERED producer *owner = start_and_follow(FOLLOW_RUN) ? producer_enter() : NULL;
    if (owner != NULL) {
        message request = {REQUEST_MEASURE, .arguments = {span, budget != NULL}, .text = budget,
                           .length = budget != NULL ? chars_length(budget, WIRE_MAX_TEXT) : 0};
        if (!spans_end_on(owner, span)) {
            reason = "heapprof: the budget fails unmeasured: its span is not open\n";
        } else if (lane_request(&owner->lane, &request)) {
            success = owner->lane.ring->success;
            bytes_copy(cost, owner->lane.ring->figures, sizeof *cost);
            reason = owner->lane.ring->text;
        }
    }
    if (!success && budget != NULL)
        explain(reason, text, text_size);
    return success;
}

static bool span_measure(heapprof_span span, heapprof_cost *cost, size_t cost_size)
{
    heapprof_cost known = {0};
    bool measured = judge(span, NULL, &known, NULL, 0);
    /* The caller's struct may be older and shorter than ours, or newer and longer. */
    for (size_t i = 0; cost != NULL && i < cost_size; i++)
        ((char *)cost)[i] = (char)(measured && i < sizeof known ? ((const char *)&known)[i] : 0);
    return measured;
}

/* The calls that may inspect are entered through code that tells where the caller's roots start. */

bool api_span_verify(heapprof_span span, const char *budget, char *text, size_t text_size);
bool api_span_check(heapprof_span span, const char *budget);
void api_span_inspect(heapprof_span span, const char *budget, size_t length);
void api_inspect(const char *name);

/* The span whose leaks the recorder has ready for this thread's next check. */
static __thread heapprof_span inspected_span;

DEFINE_SPILLING(void, api_span_inspect, uintptr_t stack_start, heapprof_span span,
                const char *budget, size_t length)
{
    message limits_leaks = {REQUEST_LIMITS_LEAKS, .text = budget,
                            .length = length < WIRE_MAX_TEXT ? length : WIRE_MAX_TEXT};
    if (start_and_follow(FOLLOW_RUN) && shim.inspects && producer_request(&limits_leaks))
        inspect_now(CAUSE_SPAN, "", span, stack_start);
    inspected_span = span;
}

DEFINE_SPILLING(bool, api_span_verify, uintptr_t stack_start, heapprof_span span,
                const char *budget, char *text, size_t text_size)
{
    heapprof_cost unused;
    if (budget != NULL && shim.inspects && span != inspected_span) {
        if (text != NULL) /* it may be on the stack, and hold old pointers */
            clear_range((uintptr_t)text, (uintptr_t)text + text_size);
        api_span_inspect_spilled(stack_start, span, budget, chars_length(budget, WIRE_MAX_TEXT));
    }
    inspected_span = 0;
    return judge(span, budget != NULL ? budget : "", &unused, text, text_size);
}

DEFINE_SPILLING(bool, api_span_check, uintptr_t stack_start, heapprof_span span, const char *budget)
{
    return api_span_verify_spilled(stack_start, span, budget, NULL, 0);
}

DEFINE_SPILLING(void, api_inspect, uintptr_t stack_start, const char *name)
{
    if (start_and_follow(FOLLOW_RUN))
        inspect_now(CAUSE_CALL, name != NULL ? name : "(null)", 0, stack_start);
}

static bool is_counting(void)
{
    return start_and_follow(FOLLOW_RUN) && producer_counts(FOLLOW_ALLOCATIONS);
}

static void set_recording(bool on)
{
    ENTERED producer *owner = start_and_follow(FOLLOW_RUN) ? producer_enter() : NULL;
    if (owner != NULL)
        switch_set(&owner->lane, on);
}

static void start(void)
{
    set_recording(true);
}

static void stop(void)
{
    set_recording(false);
}

static void flush(void)
{
    ENTERED producer *owner = start_and_follow(FOLLOW_RUN) ? producer_enter() : NULL;
    if (owner != NULL) {
        coz_report(&owner->lane);
        lane_request(&owner->lane, &(message){.kind = REQUEST_FLUSH});
    }
}

static void mark(const char *name)
{
    name = name != NULL ? name : "(null)";
    if (start_and_follow(FOLLOW_RUN))
        producer_post(&(message){MESSAGE_MARK, .arguments = {control_ticks(shim.control)},
                                 .text = name, .length = chars_length(name, WIRE_MAX_NAME)});
}

static void progress(const char *name)
{
    uint32_t id;
    ENTERED producer *owner = is_counting() ? producer_enter() : NULL;
    if (owner != NULL && names_find(&owner->lane, &owner->names, name, &id)) {
        owner->lane.cursor[0] = wire_header(RECORD_PROGRESS, 0, id);
        lane_publish(&owner->lane, 1);
    }
}

/* Sends a message whose first argument is a name. `caller` may be NULL for one with no stack. */
static void send_named(message *content, const char *name, const frame_registers *caller)
{
    uint32_t id;
    ENTERED producer *owner =
        caller != NULL ? record_enter(*caller, &content->stack) : producer_enter();
    if (owner != NULL && names_find(&owner->lane, &owner->names, name, &id)) {
        content->arguments[0] = id;
        lane_send(&owner->lane, content);
    }
}

static void count(const char *name, uint64_t weight)
{
    frame_registers caller = ARCH_CALLER();
    if (is_counting())
        send_named(&(message){MESSAGE_COUNT, .arguments = {0, weight}}, name, &caller);
}

static void pool_alloc(const char *pool, const void *block, size_t size)
{
    frame_registers caller = ARCH_CALLER();
    if (block != NULL && is_counting())
        send_named(&(message){MESSAGE_POOL_ALLOC, .arguments = {0, (uintptr_t)block, size}}, pool,
                   &caller);
}

static void pool_free(const char *pool, const void *block)
{
    if (block != NULL && start_and_follow(FOLLOW_RUN))
        send_named(&(message){MESSAGE_POOL_FREE, .arguments = {0, (uintptr_t)block}}, pool, NULL);
}

static bool active(void)
{
    return is_counting() && run_is_alive();
}

/* Has a language's allocator make and free a block, and reports if no hook sees that. The thread's
 * lane is kept busy meanwhile, which sends each hook to the slow path, where its event is dropped.
 */
static void probe(void (*allocate_and_free)(void))
{
    bool is_exact = start_and_follow(FOLLOW_ALLOCATIONS) && shim.sample_bytes == 0;
    ENTERED producer *owner = is_exact ? producer_enter() : NULL;
    if (owner == NULL)
        return;
    uint64_t signals = system_block_signals();
    void *newest = this_thread.newest_block;
    this_thread.probing = true;
    /* An arena may use the first call to get its memory from malloc. */
    allocate_and_free();
    this_thread.newest_block = NULL;
    allocate_and_free();
    bool seen = this_thread.newest_block != NULL;
    this_thread.probing = false;
    this_thread.newest_block = newest;
    system_restore_signals(signals);
    if (!seen)
        notice_send(&owner->lane, NOTICE_PROBE_UNSEEN, "");
}

/* Weak, because heapprof.h has declared it so, and Clang lets no symbol change its binding. */
EXPORT __attribute__((weak)) const struct heapprof_calls heapprof_api = {
    .size = sizeof heapprof_api,
    .span_begin = spans_begin,
    .span_end = spans_end,
    .span_tag = span_tag,
    .span_size = span_size,
    .span_measure = span_measure,
    .span_check = api_span_check,
    .context_get = spans_context_get,
    .context_set = spans_context_set,
    .start = start,
    .stop = stop,
    .flush = flush,
    .mark = mark,
    .progress = progress,
    .count = count,
    .pool_alloc = pool_alloc,
    .pool_free = pool_free,
    .active = active,
    .probe = probe,
    .span_verify = api_span_verify,
    .here = spans_here,
    .guard_ends = spans_guard_ends,
    .inspect = api_inspect,
    .heap_begin = own_allocator_begin,
    .heap_begin_free = own_allocator_begin_free,
    .heap_end = own_allocator_end,
    .span_inspect = api_span_inspect,
};
