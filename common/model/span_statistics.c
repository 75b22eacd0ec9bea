#include "common/model/span_statistics.h"

#include "common/model/event.h"

/* The places of the worst calls. Those below PLACE_PEAK rank calls by allocated bytes. */
enum { PLACE_PEAK = 3, PLACE_RETAINED, PLACE_DURATION };

static span_call copy_call(const span_call *call)
{
    span_call copy = *call;
    if (call->tags != NULL)
        copy.tags = memory_copy_text(call->tags);
    return copy;
}

static __attribute__((noinline)) void take_place(span_statistics *self, size_t place,
                                                 const call_record *ended)
{
    free(self->sums.worst_calls[place].tags);
    self->sums.worst_calls[place] = copy_call(&ended->call);
    self->worst_serials[place] = ended->serial;
}

static bool outranks(const span_statistics *self, size_t place, const call_record *ended)
{
    return ended->call.cost.allocated_bytes > self->sums.worst_calls[place].cost.allocated_bytes ||
           self->worst_serials[place] == 0;
}

static __attribute__((noinline)) void rank_by_bytes(span_statistics *self, const call_record *ended)
{
    span_call *places = self->sums.worst_calls;
    size_t place = PLACE_PEAK - 1;
    for (; place > 0 && outranks(self, place - 1, ended); place--) {
        free(places[place].tags);
        places[place] = places[place - 1];
        places[place - 1].tags = NULL;
        self->worst_serials[place] = self->worst_serials[place - 1];
    }
    take_place(self, place, ended);
}

static void add_memory_cost(span_statistics *self, const call_record *ended)
{
    span_figures *sums = &self->sums;
    const call_cost *spent = &ended->call.cost;
    call_cost *total = &sums->total, *worst = &sums->worst;
    if (spent->peak_bytes > worst->peak_bytes)
        take_place(self, PLACE_PEAK, ended);
    if (spent->retained_bytes > worst->retained_bytes)
        take_place(self, PLACE_RETAINED, ended);
    total->allocations += spent->allocations;
    total->allocated_bytes += spent->allocated_bytes;
    total->retained_bytes += spent->retained_bytes;
    total->started_allocations += spent->started_allocations;
    total->started_bytes += spent->started_bytes;
    total->copies += spent->copies;
    total->copied_bytes += spent->copied_bytes;
    worst->allocations = number_max(worst->allocations, spent->allocations);
    worst->allocated_bytes = number_max(worst->allocated_bytes, spent->allocated_bytes);
    worst->peak_bytes = total->peak_bytes = number_max(worst->peak_bytes, spent->peak_bytes);
    worst->retained_bytes = number_max(worst->retained_bytes, spent->retained_bytes);
    worst->copies = number_max(worst->copies, spent->copies);
    worst->copied_bytes = number_max(worst->copied_bytes, spent->copied_bytes);
    sums->self_allocations += ended->self_allocations;
    sums->self_allocated_bytes += ended->self_allocated_bytes;
    sums->self_copies += ended->self_copies;
    sums->self_copied_bytes += ended->self_copied_bytes;
}

void span_statistics_add(span_statistics *self, const call_record *ended, unsigned flags)
{
    span_figures *sums = &self->sums;
    const span_call *call = &ended->call;
    if (flags != 0) {
        sums->unmeasured_calls += (flags & (EVENT_INTERRUPTED | EVENT_UNRECORDED)) != 0;
        if (flags & EVENT_UNRECORDED)
            return;
        sums->unfinished_calls += (flags & EVENT_UNFINISHED) != 0;
    }
    if (outranks(self, PLACE_PEAK - 1, ended))
        rank_by_bytes(self, ended);
    /* Spans in the tightest loops touch no memory, so this test keeps them cheap. */
    if (call->cost.allocations | call->cost.allocated_bytes | call->cost.copies |
        call->cost.copied_bytes)
        add_memory_cost(self, ended);
    if (call->cost.duration_ns > sums->worst.duration_ns) {
        take_place(self, PLACE_DURATION, ended);
        sums->worst.duration_ns = call->cost.duration_ns;
    }
    if (sums->calls++ == 0 || call->start_ns < sums->first_start_ns)
        sums->first_start_ns = call->start_ns;
    sums->last_end_ns = number_max(sums->last_end_ns, call->start_ns + call->cost.duration_ns);
    sums->total.duration_ns += call->cost.duration_ns;
    sums->work_bytes += call->work_bytes;
    histogram_add(&self->durations, call->cost.duration_ns);
    histogram_add(&self->allocated, call->cost.allocated_bytes);
}

static bool holds_a_new_call(const span_statistics *self, size_t place)
{
    const uint64_t *serials = self->worst_serials;
    return serials[place] != 0 && SCAN(0, place, at, serials[at] != serials[place]) == place;
}

void span_statistics_read(span_statistics *self, span_figures *out)
{
    if (self->calls_read != self->sums.calls) {
        self->calls_read = self->sums.calls;
        self->sums.duration_ns = histogram_read(&self->durations);
        self->sums.allocated_bytes = histogram_read(&self->allocated);
    }
    *out = self->sums;
    span_call *listed = out->worst_calls;
    for (size_t place = 0; place < WORST_CALLS; place++) {
        listed[place] = (span_call){0};
        if (!holds_a_new_call(self, place))
            continue;
        span_call call = copy_call(&self->sums.worst_calls[place]);
        size_t rank = out->worst_call_count++;
        for (; rank > 0 && listed[rank - 1].cost.allocated_bytes < call.cost.allocated_bytes;
             rank--)
            listed[rank] = listed[rank - 1];
        listed[rank] = call;
    }
}

span_statistics *span_statistics_copy(const span_statistics *self)
{
    span_statistics *copy = memory_allocate(1, sizeof *copy);
    if (self == NULL)
        return copy;
    *copy = *self;
    copy->durations = histogram_copy(&self->durations);
    copy->allocated = histogram_copy(&self->allocated);
    for (size_t place = 0; place < WORST_CALLS; place++)
        copy->sums.worst_calls[place] = copy_call(&self->sums.worst_calls[place]);
    return copy;
}

void span_statistics_destroy(span_statistics *self)
{
    if (self == NULL)
        return;
    free(self->durations.rows);
    free(self->allocated.rows);
    for (size_t place = 0; place < WORST_CALLS; place++)
        free(self->sums.worst_calls[place].tags);
    free(self);
}
