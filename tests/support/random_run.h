/* A seeded run of random but well-formed events, with the catalog that they refer to: threads in
 * several processes, which end; every kind of origin; spans that nest and end in any order. */
#pragma once

#include <stdio.h>

#include "common/base/number.h"
#include "common/model/event.h"
#include "common/model/profile.h"

enum { RANDOM_RUN_CALLS = 12, RANDOM_RUN_PROCESSES = 3, RANDOM_RUN_BLOCKS = 400 };

/* Calls are known here by serial, their place in `calls`, which unlike a number is never reused. */
typedef struct {
    uint32_t number, parent, span, process;
    bool open;
} random_call;

typedef struct {
    uint64_t block, size;
    uint32_t origin, call;
} random_block;

typedef struct {
    uint64_t dice;
    run_catalog *catalog;
    ARRAY(event) events;
    ARRAY(random_call) calls;
    ARRAY(random_block) live;
    uint32_t serials[RANDOM_RUN_CALLS];     /* of the open call with each number, or 0 */
    uint32_t running[RANDOM_RUN_PROCESSES]; /* process N has the threads 2N - 1 and 2N */
    uint64_t time_ns, last_block;
} random_run;

static inline uint32_t random_below(random_run *self, uint64_t limit)
{
    return (uint32_t)(number_scramble(self->dice++) % limit);
}

static inline const char *random_name(random_run *self, const char *stem, uint32_t choices)
{
    char text[64];
    snprintf(text, sizeof text, "%s%u", stem, random_below(self, choices));
    return string_pool_add(&self->catalog->strings, text);
}

static inline uint32_t random_start_process(random_run *self)
{
    run_catalog *catalog = self->catalog;
    uint32_t id = (uint32_t)catalog->processes.count;
    process started = {.parent = id - 1, .pid = (int32_t)id + 5000000, .start_ns = self->time_ns};
    started.command = random_name(self, "./app 'it''s \xff' ", 100);
    *ARRAY_PUSH(catalog->processes) = started;
    for (int32_t i = 0; i < 2; i++)
        *ARRAY_PUSH(catalog->threads) =
            (thread){id, started.pid + i, random_name(self, "worker", 9), 0};
    return id;
}

static inline uint32_t random_stack(random_run *self)
{
    run_catalog *catalog = self->catalog;
    if (catalog->locations.count == 1 || random_below(self, 4) == 0) {
        location call = {random_below(self, 2), .first_frame = (uint32_t)catalog->frames.count};
        call.frame_count = 1 + random_below(self, 3);
        call.offset = number_scramble(self->dice++);
        *ARRAY_PUSH(catalog->locations) = call;
        for (uint32_t depth = 0; depth < call.frame_count; depth++) {
            frame source = {0};
            if (random_below(self, 5) != 0) {
                source.function = random_name(self, "function", 30);
                source.file = random_name(self, "/src/file", 4);
                source.line = random_below(self, 500);
            }
            *ARRAY_PUSH(catalog->frames) = source;
        }
    }
    stack_node node = {.parent = random_below(self, catalog->stacks.count)};
    node.location = 1 + random_below(self, catalog->locations.count - 1);
    *ARRAY_PUSH(catalog->stacks) = node;
    return (uint32_t)catalog->stacks.count - 1;
}

static inline uint32_t random_origin(random_run *self, uint32_t process_id, uint32_t span,
                                     origin_kind kind)
{
    run_catalog *catalog = self->catalog;
    for (int attempt = 0; attempt < 200; attempt++) {
        uint32_t id = random_below(self, catalog->origins.count);
        const origin *known = &catalog->origins.items[id];
        if (known->process == process_id && known->span == span && known->kind == kind)
            return id;
    }
    origin made = {process_id, kind == ORIGIN_PROGRESS ? 0 : random_stack(self), span, kind, NULL};
    if (kind >= ORIGIN_POOL)
        made.name = random_name(self, "name", 3);
    *ARRAY_PUSH(catalog->origins) = made;
    return (uint32_t)catalog->origins.count - 1;
}

static inline uint32_t random_span(random_run *self, uint32_t parent)
{
    const char *name = random_name(self, "step/", 2);
    for (uint32_t id = 1; id < self->catalog->spans.count; id++)
        if (self->catalog->spans.items[id].parent == parent &&
            self->catalog->spans.items[id].name == name)
            return id;
    *ARRAY_PUSH(self->catalog->spans) = (span_path){parent, name};
    return (uint32_t)self->catalog->spans.count - 1;
}

static inline event *random_emit(random_run *self, event_kind kind, uint32_t process_id,
                                 uint32_t serial)
{
    while (serial != 0 && !self->calls.items[serial].open)
        serial = self->calls.items[serial].parent;
    event *next = ARRAY_PUSH(self->events);
    next->kind = (uint8_t)kind;
    next->thread = process_id == 0 ? 0 : 2 * process_id - (random_below(self, 8) == 0);
    next->call = self->calls.items[serial].number;
    next->time_ns = self->time_ns;
    return next;
}

static inline void random_end_call(random_run *self, uint32_t serial, unsigned flags)
{
    random_call *call = &self->calls.items[serial];
    event *end = random_emit(self, EVENT_SPAN_END, call->process, serial);
    end->time_ns += 50000 + random_below(self, 50000);
    end->flags = (uint8_t)flags;
    call->open = false;
    self->serials[call->number] = 0;
}

static inline void random_begin_call(random_run *self, uint32_t process_id, uint32_t parent)
{
    uint32_t number = 1 + random_below(self, RANDOM_RUN_CALLS - 1);
    if (self->serials[number] != 0)
        return;
    random_call outer = self->calls.items[parent];
    random_call call = {number, parent, random_span(self, outer.span), process_id, true};
    self->serials[number] = (uint32_t)self->calls.count;
    *ARRAY_PUSH(self->calls) = call;
    event *begin = random_emit(self, EVENT_SPAN_BEGIN, process_id, self->serials[number]);
    begin->time_ns += random_below(self, 50000);
    begin->parent_call = outer.number;
    begin->span = call.span;
}

static inline void random_replace_process(random_run *self, uint32_t *process_id)
{
    for (uint32_t number = 1; number < RANDOM_RUN_CALLS; number++)
        if (self->calls.items[self->serials[number]].process == *process_id)
            random_end_call(self, self->serials[number], EVENT_UNFINISHED);
    for (size_t i = self->live.count; i-- > 0;)
        if (self->catalog->origins.items[self->live.items[i].origin].process == *process_id)
            self->live.items[i] = self->live.items[--self->live.count];
    random_emit(self, EVENT_PROCESS_END, 0, 0)->process = *process_id;
    process *ended = &self->catalog->processes.items[*process_id];
    ended->end = (end_kind)(END_UNKNOWN + random_below(self, 4));
    ended->status = (int32_t)random_below(self, 100) - 1;
    ended->end_ns = self->time_ns;
    *process_id = random_start_process(self);
}

static inline void random_allocate(random_run *self, uint32_t process_id, uint32_t serial)
{
    static const origin_kind kinds[] = {ORIGIN_HEAP, ORIGIN_HEAP, ORIGIN_HEAP, ORIGIN_MAPPING,
                                        ORIGIN_POOL};
    origin_kind kind = kinds[random_below(self, COUNT_OF(kinds))];
    random_block made = {.block = ++self->last_block, .call = serial};
    made.origin = random_origin(self, process_id, self->calls.items[serial].span, kind);
    /* Few small sizes, so that a peak is often equalled; now and then a huge one. */
    made.size = (uint64_t)random_below(self, 5) * 16;
    if (random_below(self, 20) == 0)
        made.size <<= random_below(self, self->catalog->processes.count % 2 ? 8 : 30);
    *ARRAY_PUSH(self->live) = made;
    event *next = random_emit(self, EVENT_ALLOC, process_id, serial);
    next->origin = made.origin;
    next->block = made.block;
    next->size = made.size;
    next->flags = kind == ORIGIN_MAPPING && random_below(self, 4) == 0 ? EVENT_REMAINDER : 0;
}

static inline void random_free(random_run *self)
{
    size_t index = self->live.count - 1;
    if (random_below(self, 2) == 0)
        index = random_below(self, self->live.count);
    random_block freed = self->live.items[index];
    self->live.items[index] = self->live.items[--self->live.count];
    uint32_t process_id = self->catalog->origins.items[freed.origin].process;
    event *next = random_emit(self, EVENT_FREE, process_id, freed.call);
    next->origin = freed.origin;
    next->block = freed.block;
    next->size = freed.size;
    next->flags = (uint8_t)random_below(self, 4);
}

static inline void random_amount(random_run *self, uint32_t process_id, uint32_t serial)
{
    static const origin_kind kinds[] = {ORIGIN_COPY, ORIGIN_COPY, ORIGIN_COUNT, ORIGIN_PROGRESS};
    origin_kind kind = kinds[random_below(self, COUNT_OF(kinds))];
    event *next = random_emit(self, EVENT_AMOUNT, process_id, serial);
    next->origin = random_origin(self, process_id, self->calls.items[serial].span, kind);
    next->count = 1 + random_below(self, 3);
    next->size = random_below(self, 100000);
}

static inline void random_step(random_run *self)
{
    static const unsigned end_flags[] = {0, 0, 0, 0, EVENT_INTERRUPTED, EVENT_UNRECORDED};
    uint32_t *process_id = &self->running[random_below(self, RANDOM_RUN_PROCESSES)];
    uint32_t serial = self->serials[random_below(self, RANDOM_RUN_CALLS)];
    if (self->calls.items[serial].process != *process_id)
        serial = 0;
    uint32_t choice = random_below(self, 1000);
    if (choice < 360 && self->live.count < RANDOM_RUN_BLOCKS) {
        random_allocate(self, *process_id, serial);
    } else if (choice < 700 && self->live.count > 0) {
        random_free(self);
    } else if (choice < 760) {
        random_amount(self, *process_id, serial);
    } else if (choice < 840) {
        random_begin_call(self, *process_id, serial);
    } else if (choice < 900 && serial != 0) {
        random_end_call(self, serial, end_flags[random_below(self, COUNT_OF(end_flags))]);
    } else if (choice < 915 && serial != 0) {
        random_emit(self, EVENT_SPAN_TAG, *process_id, serial)->text =
            random_name(self, "key=", 99);
    } else if (choice < 930 && serial != 0) {
        random_emit(self, EVENT_SPAN_SIZE, *process_id, serial)->size = choice;
    } else if (choice >= 930 && choice < 950) {
        event *sample = random_emit(self, EVENT_RSS, 0, 0);
        sample->process = *process_id;
        sample->size = (uint64_t)random_below(self, 1000) * 4096;
    } else if (choice == 950) {
        random_emit(self, EVENT_MARK, *process_id, 0)->mark = (uint32_t)self->catalog->marks.count;
        *ARRAY_PUSH(self->catalog->marks) =
            (mark){*process_id, self->time_ns, random_name(self, "mark", 5)};
    } else if (choice == 951) {
        random_replace_process(self, process_id);
    } else if (choice > 951) {
        self->time_ns += (uint64_t)100000 << random_below(self, choice == 999 ? 15 : 4);
    }
}

/* `catalog` is fresh from catalog_init, and must outlive the run. */
static inline random_run random_run_start(uint64_t seed, run_catalog *catalog)
{
    random_run self = {.dice = number_scramble(seed), .catalog = catalog};
    ARRAY_EXTEND(self.calls, 1);
    *ARRAY_PUSH(catalog->modules) = (module){string_pool_add(&catalog->strings, "/bin/app"),
                                             string_pool_add(&catalog->strings, "00c0ffee")};
    for (size_t i = 0; i < RANDOM_RUN_PROCESSES; i++)
        self.running[i] = random_start_process(&self);
    return self;
}

/* Appends at least `count` more events to `self->events`, which the caller may empty at any time.
 */
static inline void random_run_extend(random_run *self, size_t count)
{
    for (size_t wanted = self->events.count + count; self->events.count < wanted;)
        random_step(self);
}

static inline void random_run_free(random_run *self)
{
    free(self->events.items);
    free(self->calls.items);
    free(self->live.items);
}
