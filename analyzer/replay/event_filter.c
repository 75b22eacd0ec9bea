#include "analyzer/replay/event_filter.h"

enum { BATCH_EVENTS = 512 };

/* A span call. Its number can be used again while calls inside it are still open, so the filter
 * gives each call an id of its own. */
typedef struct {
    uint32_t parent;     /* of a spare call: the next spare one */
    uint32_t references; /* its own while it is open, and one for each call inside it */
    uint32_t number;     /* 0 once it has ended */
    bool passed_on, has_tags;
    ARRAY(event) held; /* its begin, tags and sizes, until it is passed on; texts are owned */
} tracked_call;

struct event_filter {
    const run_catalog *catalog;
    event_criteria criteria;
    event_visitor *visit;
    void *context;
    bool picks_blocks, notes_blocks, started, stopped, damaged;

    uint64_t first_block, block_count;
    uint64_t early_block_count;  /* allocated before the period */
    ARRAY(uint64_t) kept_blocks; /* with threads or tags: a bit for each block from the first */

    ARRAY(uint32_t) call_ids; /* by number */
    ARRAY(tracked_call) calls;
    ARRAY(uint32_t) chain;
    uint32_t spare_call, last_ordinal;

    size_t batch_count;
    event batch[BATCH_EVENTS];
};

bool event_criteria_pick_blocks(const event_criteria *criteria)
{
    return criteria->has_from || criteria->kept.threads != NULL || criteria->lacks_tags.count > 0;
}

event_filter *event_filter_create(const run_catalog *catalog, const event_criteria *criteria,
                                  event_visitor *visit, void *context)
{
    event_filter *self = memory_allocate(1, sizeof *self);
    self->catalog = catalog;
    self->criteria = *criteria;
    self->visit = visit;
    self->context = context;
    self->picks_blocks = event_criteria_pick_blocks(criteria);
    self->notes_blocks = criteria->kept.threads != NULL || criteria->lacks_tags.count > 0;
    self->started = !criteria->has_from;
    ARRAY_PUSH(self->calls)->has_tags = criteria->lacks_tags.count == 0;
    return self;
}

static void flush(event_filter *self)
{
    if (self->batch_count > 0 && !self->stopped)
        self->stopped = !self->visit(self->context, self->batch, self->batch_count);
    self->batch_count = 0;
}

static inline void pass_on(event_filter *self, const event *next)
{
    self->batch[self->batch_count++] = *next;
    if (self->batch_count == BATCH_EVENTS)
        flush(self);
}

/* ---- Span calls */

static uint32_t call_id(const event_filter *self, uint64_t number)
{
    return number < self->call_ids.count ? self->call_ids.items[number] : 0;
}

static void drop_held(tracked_call *call)
{
    for (size_t i = 0; i < call->held.count; i++)
        if (call->held.items[i].kind == EVENT_SPAN_TAG)
            free((char *)call->held.items[i].text);
    call->held.count = 0;
}

/* Passes on the begin of a call, after those of the open calls around it. */
static void open_call(event_filter *self, uint32_t id)
{
    tracked_call *calls = self->calls.items;
    self->chain.count = 0;
    for (; id != 0 && !(calls[id].passed_on && calls[id].number != 0); id = calls[id].parent)
        if (calls[id].number != 0)
            *ARRAY_PUSH(self->chain) = id;

    uint32_t parent_number = calls[id].number;
    for (size_t i = self->chain.count; i-- > 0;) {
        tracked_call *call = &calls[self->chain.items[i]];
        call->held.items[0].parent_call = parent_number;
        for (size_t held = 0; held < call->held.count; held++)
            pass_on(self, &call->held.items[held]);
        if (call->held.count > 1)
            flush(self); /* drop_held frees the texts of the tags */
        drop_held(call);
        call->passed_on = true;
        parent_number = call->number;
    }
}

static void close_call(event_filter *self, uint32_t id)
{
    tracked_call *calls = self->calls.items;
    self->call_ids.items[calls[id].number] = 0;
    calls[id].number = 0;
    drop_held(&calls[id]);
    while (id != 0 && --calls[id].references == 0) {
        uint32_t parent = calls[id].parent;
        calls[id].parent = self->spare_call;
        self->spare_call = id;
        id = parent;
    }
}

/* Whether the time, the thread and the tags of an event are all wanted. */
static bool is_wanted(const event_filter *self, const event *next)
{
    const bool *threads = self->criteria.kept.threads;
    return self->started && (threads == NULL || threads[next->thread]) &&
           (!self->notes_blocks || self->calls.items[call_id(self, next->call)].has_tags);
}

static void begin_call(event_filter *self, const event *next)
{
    if (next->call == 0)
        return;
    if (call_id(self, next->call) != 0)
        close_call(self, call_id(self, next->call));
    uint32_t id = self->spare_call ?: (uint32_t)self->calls.count;
    ARRAY_EXTEND(self->calls, id + 1);
    tracked_call *call = &self->calls.items[id];
    self->spare_call = call->parent; /* which is 0 in a new one */
    call->parent = call_id(self, next->parent_call);
    call->references = 1;
    call->number = next->call;
    call->passed_on = false;
    *ARRAY_PUSH(call->held) = *next;
    call->held.items[0].size = ++self->last_ordinal;
    call->has_tags = self->last_ordinal >= self->criteria.lacks_tags.count ||
                     !self->criteria.lacks_tags.items[self->last_ordinal];
    self->calls.items[call->parent].references++;
    ARRAY_EXTEND(self->call_ids, (size_t)next->call + 1);
    self->call_ids.items[next->call] = id;

    const selection *kept = &self->criteria.kept;
    if (kept->spans[next->span] && is_wanted(self, next) &&
        kept->processes[self->catalog->threads.items[next->thread].process])
        open_call(self, id);
}

static void continue_call(event_filter *self, const event *next)
{
    enum { MOST_HELD = 64 }; /* more tags than a call's figures have room for */
    uint32_t id = call_id(self, next->call);
    if (id == 0)
        return;
    tracked_call *call = &self->calls.items[id];
    if (call->passed_on)
        pass_on(self, next);
    if (next->kind == EVENT_SPAN_END) {
        close_call(self, id);
    } else if (!call->passed_on) {
        event *last = &call->held.items[call->held.count - 1];
        if (next->kind == EVENT_SPAN_SIZE && last->kind == EVENT_SPAN_SIZE) {
            last->size += next->size;
        } else if (next->kind == EVENT_SPAN_SIZE || call->held.count < MOST_HELD) {
            event *held = ARRAY_PUSH(call->held);
            *held = *next;
            if (next->kind == EVENT_SPAN_TAG)
                held->text = memory_copy_text(next->text);
        }
    }
}

static inline void pass_on_owned(event_filter *self, const event *next)
{
    uint32_t id = call_id(self, next->call);
    if (id != 0 && !self->calls.items[id].passed_on)
        open_call(self, id);
    pass_on(self, next);
}

/* ---- Blocks */

static void note_block(event_filter *self, uint64_t block, bool kept)
{
    if (self->block_count == 0)
        self->first_block = block;
    uint64_t place = self->block_count++;
    self->damaged |= block != self->first_block + place;
    self->early_block_count += !self->started;
    if (!self->notes_blocks)
        return;
    if (place % 64 == 0)
        ARRAY_EXTEND(self->kept_blocks, place / 64 + 1);
    self->kept_blocks.items[place / 64] |= (uint64_t)kept << place % 64;
}

static bool block_was_kept(const event_filter *self, const event *freed)
{
    uint64_t place = freed->block - self->first_block;
    if (self->picks_blocks && (place < self->early_block_count || place >= self->block_count))
        return false;
    return !self->notes_blocks ? self->criteria.kept.origins[freed->origin]
                               : self->kept_blocks.items[place / 64] >> place % 64 & 1;
}

static inline void filter_event(event_filter *self, const event *next)
{
    const selection *kept = &self->criteria.kept;
    switch (next->kind) {
    case EVENT_ALLOC:
    case EVENT_AMOUNT: {
        bool keep = kept->origins[next->origin] && is_wanted(self, next);
        if (self->picks_blocks && next->kind == EVENT_ALLOC)
            note_block(self, next->block, keep);
        if (keep)
            pass_on_owned(self, next);
        break;
    }
    case EVENT_FREE:
        if (block_was_kept(self, next))
            pass_on(self, next);
        break;
    case EVENT_SPAN_BEGIN:
        begin_call(self, next);
        break;
    case EVENT_SPAN_END:
    case EVENT_SPAN_TAG:
    case EVENT_SPAN_SIZE:
        continue_call(self, next);
        break;
    case EVENT_RSS:
        if (self->started && kept->processes[next->process])
            pass_on(self, next);
        break;
    default:
        pass_on(self, next);
    }
}

/* Finds how far filter_event would keep every event and do no more than count the blocks, and
 * counts them. Kinds come in no order that a processor could predict, so nothing branches on them.
 * The period must have started, with no choice of threads or tags. */
static const event *find_plain_run(event_filter *self, const event *next, const event *end,
                                   uint64_t last_ns)
{
    const bool *origins = self->criteria.kept.origins;
    uint64_t first_kept = self->first_block + self->early_block_count;
    uint64_t next_block = self->first_block + self->block_count;
    for (bool any_block = !self->picks_blocks; next < end; next++) {
        if (next->kind > EVENT_AMOUNT || next->call != 0 || next->time_ns > last_ns ||
            !origins[next->origin])
            break;
        bool is_alloc = next->kind == EVENT_ALLOC;
        uint64_t lowest = first_kept + ((next_block - first_kept) & -(uint64_t)is_alloc);
        bool block_fits = next->block - lowest < next_block + is_alloc - lowest;
        if (!(any_block | (next->kind == EVENT_AMOUNT) | block_fits))
            break;
        next_block += is_alloc;
    }
    self->block_count = next_block - self->first_block;
    return next;
}

/* Passes on the events that find_plain_run accepts, and returns the event after them. A long run
 * goes to the visitor without being copied. */
static const event *pass_on_plain_run(event_filter *self, const event *next, const event *end,
                                      uint64_t last_ns)
{
    enum { LONG_RUN = 32 };
    end = find_plain_run(self, next, end, last_ns);
    if (end - next < LONG_RUN) {
        for (; next < end; next++)
            pass_on(self, next);
        return end;
    }
    flush(self);
    self->stopped = self->stopped || !self->visit(self->context, next, (size_t)(end - next));
    return end;
}

/* The exact times of spans can be ahead of the coarse ones around them, so they decide nothing
 * about other events. */
static bool has_exact_time(const event *next)
{
    return next->kind == EVENT_SPAN_BEGIN || next->kind == EVENT_SPAN_END;
}

static bool is_mark(const event *next, uint32_t id)
{
    return next->kind == EVENT_MARK && next->mark == id;
}

bool event_filter_visit(void *filter, const event *events, size_t count)
{
    event_filter *self = filter;
    const instant from = self->criteria.from, to = self->criteria.to;
    uint64_t last_ns = self->criteria.has_to && to.mark == 0 ? to.time_ns : UINT64_MAX;
    bool ended = false;
    for (const event *next = events, *end = events + count; next < end && !ended; next++) {
        if (next->call == 0 && self->started && !self->notes_blocks &&
            (self->block_count > 0 || !self->picks_blocks) &&
            (next = pass_on_plain_run(self, next, end, last_ns)) == end)
            break;
        bool was_started = self->started;
        if (!was_started)
            self->started =
                from.mark != 0 ? is_mark(next, from.mark) : next->time_ns >= from.time_ns;
        if (next->time_ns > last_ns) {
            ended = !has_exact_time(next);
        } else {
            filter_event(self, next);
            ended = is_mark(next, to.mark);
        }
        if (!was_started && has_exact_time(next))
            self->started = false;
    }
    flush(self);
    return !ended && !self->stopped && !self->damaged;
}

bool event_filter_destroy(event_filter *self)
{
    bool sound = !self->damaged;
    FOR_EACH (tracked_call, call, self->calls) {
        drop_held(call);
        ARRAY_FREE(call->held);
    }
    ARRAY_FREE(self->calls);
    ARRAY_FREE(self->call_ids);
    ARRAY_FREE(self->chain);
    ARRAY_FREE(self->kept_blocks);
    free(self);
    return sound;
}
