/* The figures of a list of events, straight from their definitions and with no regard for speed. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "common/base/number.h"
#include "common/model/figures.h"
#include "common/model/sampling.h"

typedef struct {
    uint32_t number, span;
    size_t parent; /* an index of `calls`, or 0 */
    bool open;
    unsigned flags;
    span_call call; /* without its tags */
    uint64_t self_allocations, self_allocated_bytes, self_copies, self_copied_bytes;
    char tags[2048];
} naive_call;

typedef struct {
    const run_catalog *catalog;
    uint64_t sample_bytes;
    cost *origins;
    process_figures *processes;
    bool *ended;
    uint64_t *rss_bytes;
    size_t *owners; /* by block: the call that allocated it */
    ARRAY(naive_call) calls;
    uint64_t peak_bytes[ORIGIN_KINDS], peak_time_ns, peak_rss_bytes;
    uint32_t peak_origin;
} naive_tally;

static inline naive_tally naive_start(const run_catalog *catalog, uint64_t sample_bytes,
                                      size_t blocks)
{
    size_t processes = catalog->processes.count;
    naive_tally self = {.catalog = catalog,
                        .sample_bytes = sample_bytes,
                        .origins = memory_allocate(catalog->origins.count, sizeof(cost)),
                        .processes = memory_allocate(processes, sizeof(process_figures)),
                        .ended = memory_allocate(processes, sizeof(bool)),
                        .rss_bytes = memory_allocate(processes, sizeof(uint64_t)),
                        .owners = memory_allocate(blocks + 1, sizeof(size_t))};
    ARRAY_EXTEND(self.calls, 1);
    return self;
}

static inline void naive_free(naive_tally *self)
{
    free(self->origins);
    free(self->processes);
    free(self->ended);
    free(self->rss_bytes);
    free(self->owners);
    free(self->calls.items);
}

static inline bool naive_counts(const naive_tally *self, size_t id, origin_kind kind)
{
    const origin *source = &self->catalog->origins.items[id];
    return source->kind == kind && !self->ended[source->process];
}

/* Of one running process, or of them all for process 0. */
static inline uint64_t naive_live_bytes(const naive_tally *self, origin_kind kind,
                                        uint32_t process_id)
{
    uint64_t sum = 0;
    for (size_t id = 1; id < self->catalog->origins.count; id++)
        if (naive_counts(self, id, kind) &&
            (process_id == 0 || self->catalog->origins.items[id].process == process_id))
            sum += self->origins[id].live_bytes;
    return sum;
}

static inline size_t naive_open_call(const naive_tally *self, uint64_t number)
{
    size_t index = self->calls.count - 1;
    while (index > 0 &&
           !(self->calls.items[index].open && self->calls.items[index].number == number))
        index--;
    return index;
}

static inline void naive_note_peak(naive_tally *self, origin_kind kind, const event *next)
{
    uint64_t live_bytes = naive_live_bytes(self, kind, 0);
    if (live_bytes <= self->peak_bytes[kind])
        return;
    self->peak_bytes[kind] = live_bytes;
    for (size_t id = 1; id < self->catalog->origins.count; id++) {
        cost *held = &self->origins[id];
        if (self->catalog->origins.items[id].kind != kind)
            continue;
        held->peak_bytes = naive_counts(self, id, kind) ? held->live_bytes : 0;
        held->peak_blocks = naive_counts(self, id, kind) ? held->live_blocks : 0;
    }
    if (kind == ORIGIN_HEAP) {
        self->peak_time_ns = next->time_ns;
        self->peak_origin = next->origin;
    }
}

/* Charges every call that is still open among a call and all the ancestors that it ever had. */
static inline void naive_charge_calls(naive_tally *self, size_t index, call_cost change)
{
    naive_call *calls = self->calls.items;
    calls[index].self_allocations += change.allocations;
    calls[index].self_allocated_bytes += change.allocated_bytes;
    calls[index].self_copies += change.copies;
    calls[index].self_copied_bytes += change.copied_bytes;
    for (; index != 0; index = calls[index].parent) {
        call_cost *spent = &calls[index].call.cost;
        if (!calls[index].open)
            continue;
        spent->allocations += change.allocations;
        spent->allocated_bytes += change.allocated_bytes;
        spent->retained_bytes += change.retained_bytes;
        spent->copies += change.copies;
        spent->copied_bytes += change.copied_bytes;
        spent->peak_bytes = number_max(spent->peak_bytes, spent->retained_bytes);
    }
}

static inline void naive_charge(naive_tally *self, const event *next)
{
    const origin *source = &self->catalog->origins.items[next->origin];
    cost *spent = &self->origins[next->origin];
    sample_weight weight =
        sampling_weigh(next, source->kind <= ORIGIN_COPY ? self->sample_bytes : 0);
    size_t call = naive_open_call(self, next->call);
    call_cost change = {0};
    if (next->kind == EVENT_FREE) {
        spent->live_blocks -= weight.count;
        spent->live_bytes -= weight.bytes;
        spent->temporary += next->flags & EVENT_TEMPORARY ? weight.count : 0;
        spent->outgrown_blocks += next->flags & EVENT_OUTGROWN ? weight.count : 0;
        spent->outgrown_bytes += next->flags & EVENT_OUTGROWN ? weight.bytes : 0;
        call = self->owners[next->block];
        change.retained_bytes = -weight.bytes;
    } else if (!(next->flags & EVENT_REMAINDER)) {
        spent->calls += weight.count;
        spent->bytes += weight.bytes;
    }
    if (next->kind == EVENT_AMOUNT)
        change = (call_cost){.copies = weight.count, .copied_bytes = weight.bytes};
    if (next->kind == EVENT_ALLOC) {
        spent->live_blocks += weight.count;
        spent->live_bytes += weight.bytes;
        self->owners[next->block] = call;
        change = (call_cost){weight.count, weight.bytes, .retained_bytes = weight.bytes};
        naive_note_peak(self, (origin_kind)source->kind, next);
    }
    if (source->kind <= ORIGIN_COPY)
        naive_charge_calls(self, call, change);
    if (source->kind == ORIGIN_HEAP) {
        process_figures *own = &self->processes[source->process];
        own->allocations += change.allocations;
        own->allocated_bytes += change.allocated_bytes;
        own->live_bytes += change.retained_bytes;
        own->peak_bytes = number_max(own->peak_bytes, own->live_bytes);
    }
}

/* Item 0 of `rss_bytes` is the sum of the others. */
static inline void naive_set_rss(naive_tally *self, uint32_t process_id, uint64_t rss_bytes)
{
    process_figures *own = &self->processes[process_id];
    own->peak_rss_bytes = number_max(own->peak_rss_bytes, rss_bytes);
    self->rss_bytes[process_id] = rss_bytes;
    self->rss_bytes[0] = 0;
    for (size_t id = 1; id < self->catalog->processes.count; id++)
        self->rss_bytes[0] += self->rss_bytes[id];
    self->peak_rss_bytes = number_max(self->peak_rss_bytes, self->rss_bytes[0]);
}

static inline void naive_add(naive_tally *self, const event *next)
{
    naive_call *call = &self->calls.items[naive_open_call(self, next->call)];
    if (next->kind <= EVENT_AMOUNT) {
        naive_charge(self, next);
    } else if (next->kind == EVENT_SPAN_BEGIN) {
        size_t parent = naive_open_call(self, next->parent_call);
        *ARRAY_PUSH(self->calls) =
            (naive_call){.number = next->call,
                         .span = next->span,
                         .parent = parent,
                         .open = true,
                         .flags = EVENT_UNFINISHED,
                         .call = {.start_ns = next->time_ns, .thread = next->thread}};
    } else if (next->kind == EVENT_SPAN_END) {
        call->open = false;
        call->flags = next->flags;
        call->call.cost.duration_ns = next->time_ns - call->call.start_ns;
    } else if (next->kind == EVENT_SPAN_TAG) {
        size_t used = strlen(call->tags);
        snprintf(call->tags + used, sizeof call->tags - used, "%s%s", used ? ", " : "", next->text);
    } else if (next->kind == EVENT_SPAN_SIZE) {
        call->call.work_bytes += next->size;
    } else if (next->kind != EVENT_MARK) {
        self->ended[next->process] = next->kind == EVENT_PROCESS_END;
        naive_set_rss(self, next->process, next->size);
    }
}
