#include "common/model/call_table.h"

#include "common/model/counting.h"

enum {
    /* More than the shim allows. It bounds the work that a damaged file causes for each event. */
    MAX_DEPTH = 512,
    MAX_TAG_BYTES = 4 * EVENT_MAX_TEXT,
};

/* Open calls form a forest. A call that ends hands its children to its own parent, so every link
 * is to an open call, however the numbers are used again, and a new call is always a leaf. */
typedef struct open_call {
    struct open_call *parent, *first_child, *next_sibling;
    struct open_call **link; /* what points at it in its parent's list of children */
    uint32_t span;
    uint32_t depth; /* more than its parent's; 0 once it has ended */
    call_record record;
} open_call;

static open_call *find(const call_table *self, uint64_t number)
{
    open_call *call = number < self->calls.count ? self->calls.items[number] : NULL;
    return call != NULL && call->depth != 0 ? call : NULL;
}

static void attach(open_call *call, open_call *parent)
{
    call->parent = parent;
    call->depth = parent == NULL ? 1 : parent->depth + 1;
    if (parent == NULL)
        return;
    call->next_sibling = parent->first_child;
    if (call->next_sibling != NULL)
        call->next_sibling->link = &call->next_sibling;
    call->link = &parent->first_child;
    parent->first_child = call;
}

static void detach(open_call *call)
{
    if (call->parent != NULL) {
        *call->link = call->next_sibling;
        if (call->next_sibling != NULL)
            call->next_sibling->link = call->link;
    }
    while (call->first_child != NULL) {
        open_call *child = call->first_child;
        call->first_child = child->next_sibling;
        attach(child, call->parent);
    }
    call->depth = 0;
}

static __attribute__((noinline)) void add_path(call_table *self, uint32_t span)
{
    ARRAY_EXTEND(self->paths, (size_t)span + 1);
    self->paths.items[span] = span_statistics_copy(NULL);
}

static void finish(call_table *self, open_call *call, uint64_t time_ns, unsigned flags)
{
    span_call *ended = &call->record.call;
    ended->cost.duration_ns = number_less(time_ns, ended->start_ns);
    if (call->span >= self->paths.count || self->paths.items[call->span] == NULL)
        add_path(self, call->span);
    span_statistics_add(self->paths.items[call->span], &call->record, flags);
    if (ended->tags != NULL) {
        free(ended->tags);
        ended->tags = NULL;
    }
    detach(call);
}

static __attribute__((noinline)) void add_call(call_table *self, uint32_t number)
{
    ARRAY_EXTEND(self->calls, (size_t)number + 1);
    self->calls.items[number] = memory_allocate(1, sizeof(open_call));
}

void call_table_begin(call_table *self, const event *begin)
{
    if (begin->call == 0 || begin->call >= EVENT_MAX_CALLS)
        return;
    if (begin->call >= self->calls.count || self->calls.items[begin->call] == NULL)
        add_call(self, begin->call);
    open_call *call = self->calls.items[begin->call];
    if (call->depth != 0)
        finish(self, call, begin->time_ns, EVENT_UNFINISHED);

    open_call *parent = find(self, begin->parent_call);
    attach(call, parent != NULL && parent->depth < MAX_DEPTH ? parent : NULL);
    call->span = begin->span;

    /* Field by field, since clearing the whole record compiles to a slow `rep stos`. */
    call_record *record = &call->record;
    record->call.cost = (call_cost){0};
    record->call.start_ns = begin->time_ns;
    record->call.work_bytes = 0;
    record->call.thread = begin->thread;
    record->serial = ++self->last_serial;
    record->self_allocations = record->self_allocated_bytes = 0;
    record->self_copies = record->self_copied_bytes = 0;
}

void call_table_end(call_table *self, const event *end)
{
    open_call *call = find(self, end->call);
    if (call != NULL)
        finish(self, call, end->time_ns, end->flags);
}

void call_table_tag(call_table *self, const event *tag)
{
    open_call *call = find(self, tag->call);
    if (call == NULL)
        return;
    char **tags = &call->record.call.tags;
    size_t used = *tags == NULL ? 0 : strlen(*tags), length = strlen(tag->text);
    if (used + length > MAX_TAG_BYTES)
        return;
    *tags = memory_resize(*tags, used + length + sizeof ", ", 1);
    memcpy(used == 0 ? *tags : stpcpy(*tags + used, ", "), tag->text, length + 1);
}

void call_table_size(call_table *self, const event *size)
{
    open_call *call = find(self, size->call);
    if (call != NULL)
        call->record.call.work_bytes += size->size;
}

void call_table_allocate(call_table *self, const run_catalog *catalog, const event *alloc,
                         uint64_t blocks, uint64_t bytes)
{
    open_call *call = find(self, alloc->call);
    if (call == NULL)
        return;
    uint32_t started_in =
        alloc->thread < catalog->threads.count ? catalog->threads.items[alloc->thread].span : 0;
    call->record.self_allocations += blocks;
    call->record.self_allocated_bytes += bytes;
    for (; call != NULL; call = call->parent) {
        call_cost *spent = &call->record.call.cost;
        spent->allocations += blocks;
        spent->allocated_bytes += bytes;
        spent->retained_bytes += bytes;
        spent->peak_bytes = number_max(spent->peak_bytes, spent->retained_bytes);
        while (started_in > call->span) /* it may have been started in a span inside this one */
            started_in = catalog->spans.items[started_in].parent;
        if (started_in == call->span && alloc->thread != call->record.call.thread) {
            spent->started_allocations += blocks;
            spent->started_bytes += bytes;
        }
    }
}

void call_table_release(call_table *self, uint32_t number, uint64_t bytes)
{
    for (open_call *call = find(self, number); call != NULL; call = call->parent) {
        call_cost *spent = &call->record.call.cost;
        spent->retained_bytes = number_less(spent->retained_bytes, bytes);
    }
}

void call_table_copy(call_table *self, uint32_t number, uint64_t copies, uint64_t bytes)
{
    open_call *call = find(self, number);
    if (call == NULL)
        return;
    call->record.self_copies += copies;
    call->record.self_copied_bytes += bytes;
    for (; call != NULL; call = call->parent) {
        call->record.call.cost.copies += copies;
        call->record.call.cost.copied_bytes += bytes;
    }
}

void call_table_add(call_table *self, const run_catalog *catalog, const event *next,
                    uint64_t sample_bytes)
{
    origin_kind kind =
        next->kind <= EVENT_AMOUNT ? catalog->origins.items[next->origin].kind : ORIGIN_KINDS;
    sample_weight weight = counting_weigh(next, kind, sample_bytes);
    if (next->kind == EVENT_ALLOC && kind == ORIGIN_HEAP)
        call_table_allocate(self, catalog, next, weight.count, weight.bytes);
    else if (next->kind == EVENT_FREE && kind == ORIGIN_HEAP)
        call_table_release(self, next->call, weight.bytes);
    else if (next->kind == EVENT_AMOUNT && kind == ORIGIN_COPY)
        call_table_copy(self, next->call, weight.count, weight.bytes);
    else if (next->kind == EVENT_SPAN_BEGIN)
        call_table_begin(self, next);
    else if (next->kind == EVENT_SPAN_END)
        call_table_end(self, next);
    else if (next->kind == EVENT_SPAN_TAG)
        call_table_tag(self, next);
}

call_cost call_table_cost(const call_table *self, uint32_t number, uint64_t now_ns)
{
    const open_call *call = find(self, number);
    if (call == NULL)
        return (call_cost){0};
    call_cost spent = call->record.call.cost;
    spent.duration_ns = number_less(now_ns, call->record.call.start_ns);
    return spent;
}

void call_table_read(call_table *self, size_t span_count, uint64_t now_ns, figures *out)
{
    for (size_t span = 0; span < out->spans.count; span++)
        for (size_t rank = 0; rank < WORST_CALLS; rank++)
            free(out->spans.items[span].worst_calls[rank].tags);
    out->spans.count = 0;
    ARRAY_EXTEND(out->spans, span_count);
    ARRAY_EXTEND(self->paths, span_count);

    /* Open calls go into copies, because they will be counted for good when they end. */
    SCOPED span_statistics **copies = memory_allocate(span_count, sizeof(span_statistics *));
    for (uint32_t number = 1; number < self->calls.count; number++) {
        const open_call *call = find(self, number);
        if (call == NULL || call->span >= span_count)
            continue;
        if (copies[call->span] == NULL)
            copies[call->span] = span_statistics_copy(self->paths.items[call->span]);
        call_record so_far = call->record;
        so_far.call.cost = call_table_cost(self, number, now_ns);
        span_statistics_add(copies[call->span], &so_far, EVENT_UNFINISHED);
    }
    for (size_t span = 0; span < span_count; span++) {
        span_statistics *path = copies[span] ?: self->paths.items[span];
        if (path != NULL)
            span_statistics_read(path, &out->spans.items[span]);
        span_statistics_destroy(copies[span]);
    }
}

void call_table_free(call_table *self)
{
    for (size_t number = 0; number < self->calls.count; number++) {
        if (self->calls.items[number] != NULL)
            free(self->calls.items[number]->record.call.tags);
        free(self->calls.items[number]);
    }
    ARRAY_FREE(self->calls);
    ARRAY_FREE_WITH(self->paths, span_statistics_destroy(*item));
}
