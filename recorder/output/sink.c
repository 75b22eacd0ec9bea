#include "recorder/output/sink.h"

enum { TIME_STEP_NS = 100000, COPY_SUM_NS = 1000000, SMALL_COPY_BYTES = 1024 };

void sink_init(event_sink *self, const profile_draft *draft)
{
    uint64_t sample_bytes = draft->profile.run.sample_bytes;
    self->draft = draft;
    self->sums = tally_create(&draft->profile.catalog, sample_bytes);
    self->events = writer_new_chunk(draft->writer);
    self->chunk_number = 1;
    /* A sample's weight depends on its own size, so samples cannot be summed. */
    self->small_copy_bytes = sample_bytes == 0 ? SMALL_COPY_BYTES : 0;
}

void sink_free(event_sink *self)
{
    tally_destroy(self->sums);
    chunk_destroy(self->events);
}

__attribute__((noinline)) void sink_replace_chunk(event_sink *self)
{
    sink_forbid_plain(self);
    self->chunk_number++;
    if (self->draft->writer != NULL)
        self->events = writer_exchange_chunk(self->draft->writer, self->events);
    chunk_clear(self->events);
}

void sink_seal(event_sink *self)
{
    sink_flush_copies(self);
    if (!chunk_is_empty(self->events))
        sink_replace_chunk(self);
}

__attribute__((noinline)) void sink_emit(event_sink *self, event next)
{
    next.time_ns = self->now_ns;
    sink_emit_timed(self, &next);
    if (next.kind == EVENT_AMOUNT)
        sink_allow_plain(self);
}

__attribute__((noinline)) void sink_flush_copies(event_sink *self)
{
    for (uint32_t i = 0; i < self->copy_count; i++)
        sink_emit(self, self->copies[i]);
    self->copy_count = 0;
}

void sink_advance(event_sink *self, uint64_t time_ns)
{
    if (time_ns < self->now_ns + TIME_STEP_NS)
        return;
    if (time_ns >= self->copies_due_ns) {
        sink_flush_copies(self);
        self->copies_due_ns = time_ns + COPY_SUM_NS;
    }
    sink_forbid_plain(self);
    self->now_ns = time_ns;
}
