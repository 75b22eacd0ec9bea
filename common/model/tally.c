#include "common/model/tally_state.h"

#include "common/model/counting.h"

#define RARE __attribute__((noinline))

tally *tally_create(const run_catalog *catalog, uint64_t sample_bytes)
{
    tally *self = memory_allocate(1, sizeof *self);
    self->catalog = catalog;
    self->sample_bytes = sample_bytes;
    timeline_init(&self->levels);
    self->snapshots.interval_ns = HISTORY_FIRST_INTERVAL_NS;
    return self;
}

void tally_destroy(tally *self)
{
    if (self == NULL)
        return;
    timeline_free(&self->levels);
    history_free(&self->snapshots);
    call_table_free(&self->calls);
    free(self->hot_memory.items);
    free(self->cold.items);
    free(self->awake.items);
    free(self->touched.items);
    free(self->pages.items);
    free(self->processes.items);
    free(self);
}

/* Makes room for all the catalog's origins and processes. */
static RARE void follow_catalog(tally *self)
{
    /* realloc moves a large array without copying it, but may leave it aligned differently. */
    size_t count = self->catalog->origins.count;
    size_t old_offset = (uintptr_t)self->hot - (uintptr_t)self->hot_memory.items;
    ARRAY_EXTEND(self->hot_memory, (count + 1) * sizeof(hot_record));
    char *memory = self->hot_memory.items;
    size_t offset = -(uintptr_t)memory % CACHE_LINE_BYTES;
    if (offset != old_offset) {
        size_t used_bytes = self->origin_count * sizeof(hot_record);
        memmove(memory + offset, memory + old_offset, used_bytes);
        memset(memory + offset + used_bytes, 0, sizeof(hot_record));
    }
    self->hot = (hot_record *)(void *)(memory + offset);
    self->origin_count = count;
    ARRAY_EXTEND(self->cold, count);
    ARRAY_EXTEND(self->awake, count / 64 + 1);
    ARRAY_EXTEND(self->touched, page_of(count - 1) + 1);
    ARRAY_EXTEND(self->processes, self->catalog->processes.count);
    ARRAY_EXTEND(self->levels.processes, self->catalog->processes.count);
}

static inline void wake(tally *self, uint32_t origin_id)
{
    uint64_t *word = &self->awake.items[origin_id / 64], bit = (uint64_t)1 << origin_id % 64;
    self->sleeping_calls -= *word & bit ? 0 : self->hot[origin_id].calls;
    *word |= bit;
}

static void look_at_heap(void *context, snapshot *out)
{
    tally *self = context;
    out->allocations = self->sleeping_calls;
    for (size_t word = 0; word < self->awake.count; word++) {
        for (uint64_t rest = self->awake.items[word]; rest != 0; rest &= rest - 1) {
            uint32_t id = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(rest);
            hot_record *record = &self->hot[id];
            out->allocations += record->calls;
            if ((record->live_bytes | record->live_blocks) != 0 &&
                !has_ended(self, self->catalog->origins.items[id].process)) {
                if (record->live_bytes != 0)
                    *ARRAY_PUSH(out->holdings) = (holding){id, record->live_bytes};
                continue;
            }
            put_to_sleep(self, id);
        }
    }
}

static RARE void advance(tally *self, uint64_t now_ns)
{
    if (self->seeded && self->next_due_ns == 0) {
        timeline_start_at(&self->levels, now_ns);
        self->snapshots.from_ns = self->peak_time_ns = now_ns;
    }
    self->next_due_ns = number_min(timeline_advance(&self->levels, now_ns),
                                   history_advance(&self->snapshots, now_ns, look_at_heap, self));
}

static inline void keep_time(tally *self, uint64_t now_ns)
{
    if (UNLIKELY(now_ns >= self->next_due_ns))
        advance(self, now_ns);
}

void tally_catch_up(tally *self, uint64_t now_ns)
{
    follow_catalog(self);
    keep_time(self, now_ns);
}

static inline void raise_heap(tally *self, track *own, const event *next, uint64_t bytes)
{
    gauge_raise(&own->heap, bytes);
    gauge *run = &self->levels.run.heap;
    if ((run->now += bytes) <= run->high)
        return;
    run->high = run->now;
    if (run->now > self->peak_bytes[ORIGIN_HEAP]) {
        self->peak_bytes[ORIGIN_HEAP] = run->now;
        self->peak_time_ns = next->time_ns;
        self->peak_origin = next->origin;
    }
}

/* ---- The general case: any kind of origin, sampled or not, in any process. */

/* For an origin whose figures are about to change. */
static const origin *find_origin(tally *self, uint32_t origin_id)
{
    if (UNLIKELY(origin_id >= self->origin_count))
        follow_catalog(self);
    assert(origin_id < self->origin_count);
    self->touched.items[page_of(origin_id)] = true;
    return &self->catalog->origins.items[origin_id];
}

/* Changes what an origin holds. A fall is given as a negative change, which wraps around. */
static void change_holding(tally *self, const origin *source, const event *next, uint64_t blocks,
                           uint64_t bytes)
{
    hot_record *record = &self->hot[next->origin];
    save_for_epoch(record, self->peak_bytes[source->kind]);
    record->live_blocks += blocks;
    record->live_bytes += bytes;
    if (source->kind == ORIGIN_HEAP)
        wake(self, next->origin);
    if (source->process == 0 || has_ended(self, source->process))
        return;
    if (source->kind == ORIGIN_HEAP) {
        raise_heap(self, timeline_track(&self->levels, source->process), next, bytes);
        record->fast_process = self->sample_bytes == 0 ? source->process : 0;
        return;
    }
    self->processes.items[source->process].live_bytes[source->kind] += bytes;
    self->live_bytes[source->kind] += bytes;
    self->peak_bytes[source->kind] =
        number_max(self->peak_bytes[source->kind], self->live_bytes[source->kind]);
}

static RARE void add_any_alloc(tally *self, const event *next)
{
    keep_time(self, next->time_ns);
    const origin *source = find_origin(self, next->origin);
    sample_weight weight = counting_weigh(next, source->kind, self->sample_bytes);
    change_holding(self, source, next, weight.count, weight.bytes);
    if (next->flags & EVENT_REMAINDER)
        return;
    self->hot[next->origin].calls += weight.count;
    self->hot[next->origin].bytes += weight.bytes;
    if (source->kind == ORIGIN_HEAP)
        call_table_allocate(&self->calls, self->catalog, next, weight.count, weight.bytes);
}

static RARE void add_any_free(tally *self, const event *next)
{
    keep_time(self, next->time_ns);
    const origin *source = find_origin(self, next->origin);
    const hot_record *record = &self->hot[next->origin];
    sample_weight weight = counting_weigh(next, source->kind, self->sample_bytes);
    if (counting_is_unmatched((sample_weight){record->live_blocks, record->live_bytes}, weight))
        return;
    change_holding(self, source, next, -weight.count, -weight.bytes);

    cold_record *cold = &self->cold.items[next->origin];
    if (next->flags & EVENT_TEMPORARY)
        cold->temporary += weight.count;
    if (next->flags & EVENT_OUTGROWN) {
        cold->outgrown_blocks += weight.count;
        cold->outgrown_bytes += weight.bytes;
    }
    if (source->kind == ORIGIN_HEAP)
        call_table_release(&self->calls, next->call, weight.bytes);
}

void tally_seed(tally *self, uint32_t origin_id, uint64_t live_bytes, uint64_t live_blocks)
{
    assert(self->next_due_ns == 0); /* no event has been counted yet */
    self->seeded = true;
    event before_all = {.origin = origin_id};
    change_holding(self, find_origin(self, origin_id), &before_all, live_blocks, live_bytes);
}

/* ---- The fast path: an unsampled heap block of a running process. */

/* Returns the track of the event's process, or NULL if the event needs the general case. */
static inline track *fast_track(const tally *self, const event *next)
{
    if (UNLIKELY(next->origin >= self->origin_count || next->time_ns >= self->next_due_ns))
        return NULL;
    track *own = &self->levels.processes.items[self->hot[next->origin].fast_process];
    return UNLIKELY(own->state != TRACK_RUNNING) ? NULL : own;
}

/* Puts the origin back on the fast path, if a snapshot or a read has taken it off. */
static inline hot_record *fast_record(tally *self, uint32_t origin_id)
{
    hot_record *record = &self->hot[origin_id];
    if (UNLIKELY(record->fast_process == 0)) {
        wake(self, origin_id);
        self->touched.items[page_of(origin_id)] = true;
        record->fast_process = self->catalog->origins.items[origin_id].process;
    }
    return record;
}

void tally_add_plain_alloc(tally *self, uint32_t process_id, const event *next)
{
    hot_record *record = fast_record(self, next->origin);
    assert(next->kind == EVENT_ALLOC && next->flags == 0 && fast_track(self, next) != NULL);
    save_for_epoch(record, self->peak_bytes[ORIGIN_HEAP]);
    record->calls++;
    record->bytes += next->size;
    record->live_bytes += next->size;
    record->live_blocks++;
    raise_heap(self, &self->levels.processes.items[process_id], next, next->size);
}

void tally_add_plain_free(tally *self, uint32_t process_id, const event *next)
{
    hot_record *record = fast_record(self, next->origin);
    assert(next->kind == EVENT_FREE && fast_track(self, next) != NULL);
    save_for_epoch(record, self->peak_bytes[ORIGIN_HEAP]);
    record->live_bytes -= next->size;
    record->live_blocks--;
    self->levels.processes.items[process_id].heap.now -= next->size;
    self->levels.run.heap.now -= next->size;
    if (UNLIKELY(__builtin_add_overflow(record->temporary, (uint32_t)next->flags & EVENT_TEMPORARY,
                                        &record->temporary)))
        self->cold.items[next->origin].temporary += (uint64_t)1 << 32;
    if (UNLIKELY(next->flags & EVENT_OUTGROWN)) {
        self->cold.items[next->origin].outgrown_blocks++;
        self->cold.items[next->origin].outgrown_bytes += next->size;
    }
}

__attribute__((flatten)) void tally_add_alloc(tally *self, const event *next)
{
    assert(next->kind == EVENT_ALLOC);
    if (UNLIKELY(fast_track(self, next) == NULL || next->flags != 0)) {
        add_any_alloc(self, EVENT_COPY(next));
        return;
    }
    tally_add_plain_alloc(self, self->hot[next->origin].fast_process, next);
    if (next->call != 0)
        call_table_allocate(&self->calls, self->catalog, EVENT_COPY(next), 1, next->size);
}

void tally_add_free(tally *self, const event *next)
{
    assert(next->kind == EVENT_FREE);
    if (UNLIKELY(fast_track(self, next) == NULL || self->hot[next->origin].live_blocks == 0 ||
                 self->hot[next->origin].live_bytes < next->size)) {
        add_any_free(self, EVENT_COPY(next));
        return;
    }
    tally_add_plain_free(self, self->hot[next->origin].fast_process, next);
    if (next->call != 0)
        call_table_release(&self->calls, next->call, next->size);
}

/* ---- The other events. */

static void add_amount(tally *self, const event *next)
{
    keep_time(self, next->time_ns);
    const origin *source = find_origin(self, next->origin);
    sample_weight weight = counting_weigh(next, source->kind, self->sample_bytes);
    self->hot[next->origin].calls += weight.count;
    self->hot[next->origin].bytes += weight.bytes;
    if (next->call != 0 && source->kind == ORIGIN_COPY)
        call_table_copy(&self->calls, next->call, weight.count, weight.bytes);
}

static RARE void add_process_event(tally *self, const event *next)
{
    keep_time(self, next->time_ns);
    follow_catalog(self);
    assert(next->process < self->processes.count);
    if (next->process == 0 || has_ended(self, next->process))
        return;
    if (next->kind == EVENT_RSS) {
        timeline_set_rss(&self->levels, next->process, next->size);
        return;
    }
    process_record *ended = &self->processes.items[next->process];
    for (size_t kind = 0; kind < ORIGIN_KINDS; kind++) {
        self->live_bytes[kind] -= ended->live_bytes[kind];
        ended->end_epoch[kind] = self->peak_bytes[kind];
    }
    self->has_new_ends = true;
    timeline_end_process(&self->levels, next->process);
}

static RARE void add_other(tally *self, const event *next)
{
    if (next->kind == EVENT_AMOUNT)
        add_amount(self, next);
    else if (next->kind == EVENT_SPAN_TAG)
        call_table_tag(&self->calls, next);
    else if (next->kind == EVENT_SPAN_SIZE)
        call_table_size(&self->calls, next);
    else if (next->kind == EVENT_RSS || next->kind == EVENT_PROCESS_END)
        add_process_event(self, next);
}

void tally_add(tally *self, const event *next)
{
    if (next->kind == EVENT_ALLOC)
        tally_add_alloc(self, next);
    else if (next->kind == EVENT_FREE)
        tally_add_free(self, next);
    else if (next->kind == EVENT_SPAN_BEGIN)
        call_table_begin(&self->calls, next);
    else if (next->kind == EVENT_SPAN_END)
        call_table_end(&self->calls, next);
    else
        add_other(self, next);
}

void tally_add_all(tally *self, const event *events, size_t count)
{
    enum { LOOK_AHEAD = 16 };
    for (size_t i = 0; i < count; i++) {
        /* For an event that has no origin, the prefetch is useless but harmless. */
        uint32_t coming = events[number_min(i + LOOK_AHEAD, count - 1)].origin;
        if (coming < self->origin_count)
            __builtin_prefetch(&self->hot[coming], 1);
        if (events[i].kind == EVENT_AMOUNT)
            add_amount(self, &events[i]);
        else
            tally_add(self, &events[i]);
    }
}
