/* Turns allocations, frees and copies into events, and keeps each process's live blocks.
 * This is the recorder's hot path. */
#pragma once

#include "common/wire/allocation_function.h"
#include "recorder/tracking/accounts.h"

#define HOT_PATH static inline __attribute__((always_inline))

/* What a stack id of a ring stands for. It remembers its last origin, which saves a look-up. */
typedef struct {
    uint32_t stack;  /* in the catalog */
    uint32_t origin; /* for `use` */
    uint32_t use; /* a span path and a kind, as blocks_use spells them; 0 if there is no origin */
    uint16_t copy_sum; /* where in the sink its small copies were last summed */
    uint16_t called;   /* the allocation_function of its blocks */
} known_stack;

_Static_assert(MAX_COPY_SUMS <= UINT16_MAX, "a known_stack has 16 bits for one");

/* The rare cases of the inline functions below. */
void blocks_find_origin(event_accounts *self, const thread_view *view, known_stack *stack,
                        uint32_t span, origin_kind kind);
void blocks_allocate_any(event_accounts *self, thread_view *view, known_stack *stack, uint64_t size,
                         uint64_t address);
void blocks_free_any(event_accounts *self, thread_view *view, uint64_t header);

/* Counts a realloc as a free and an allocation. `replaced` is the free header of the old block.
 * `address` is 0 if the new block is not counted, as when sampling skips it. */
void blocks_reallocate(event_accounts *self, thread_view *view, known_stack *stack, uint64_t size,
                       uint64_t address, uint64_t replaced);

/* While realloc runs, another thread may be handed the old address. So the old block is set aside
 * first, and is put back if the call fails. */
void blocks_begin_realloc(event_accounts *self, thread_view *view, uint64_t header);
void blocks_cancel_realloc(event_accounts *self, thread_view *view);

/* An event with only its thread, origin and call set, for the kinds that are off the hot path.
 * `name` is a string of the catalog, or NULL. */
event blocks_charge(event_accounts *self, const thread_view *view, uint32_t stack, origin_kind kind,
                    const char *name);

/* Emits the allocation of a pool's block or a mapping, owned by scope `owner`. The caller keeps the
 * result for blocks_emit_free. */
block blocks_emit_non_heap(event_accounts *self, const thread_view *view, uint32_t origin_id,
                           uint32_t owner, uint64_t size, uint8_t flags);

/* Emits the free of a block that has been taken out of its table. */
void blocks_emit_free(event_accounts *self, const thread_view *view, const block *freed,
                      uint8_t flags);

/* Destroys a table of blocks without freeing them in the figures, as when their process ends. */
void blocks_drop_table(span_tracker *spans, heap *table);

HOT_PATH uint32_t blocks_use(uint32_t span, origin_kind kind)
{
    return 1 + span * ORIGIN_KINDS + kind;
}

HOT_PATH uint32_t blocks_origin(event_accounts *self, const thread_view *view, known_stack *stack,
                                uint32_t span, origin_kind kind)
{
    if (__builtin_expect(stack->use != blocks_use(span, kind), 0))
        blocks_find_origin(self, view, stack, span, kind);
    return stack->origin;
}

HOT_PATH event blocks_event(const event_accounts *self, const thread_view *view, event_kind kind,
                            const block *subject, uint8_t flags)
{
    return (event){.kind = (uint8_t)kind,
                   .flags = flags,
                   .thread = view->id,
                   .origin = subject->origin,
                   .time_ns = self->sink.now_ns,
                   .size = subject->size,
                   .block = subject->number};
}

HOT_PATH void blocks_note_newest(event_accounts *self, thread_view *view, const block *added)
{
    self->sink.last_block = view->newest_number = added->number;
    view->newest_size = added->size;
    view->may_outgrow = added->origin;
}

/* An allocation and a free each have a path for plain blocks (see sink.h), which makes no call
 * until it is done, and so keeps all that it needs in registers. */
HOT_PATH void blocks_allocate(event_accounts *self, thread_view *view, known_stack *stack,
                              uint64_t size, uint64_t address)
{
    block added = {size, self->sink.last_block + 1, stack->origin, 0};
    if (__builtin_expect(!self->sink.takes_plain_allocs || view->scope != 0 ||
                             stack->use != blocks_use(0, ORIGIN_HEAP) ||
                             !heap_try_insert(view->process->live, address, &added),
                         0)) {
        blocks_allocate_any(self, view, stack, size, address);
        return;
    }
    blocks_note_newest(self, view, &added);
    event next = blocks_event(self, view, EVENT_ALLOC, &added, 0);
    tally_add_plain_alloc(self->sink.sums, view->process->id, &next);
    if (__builtin_expect(!chunk_add_plain_alloc(self->sink.events, &next), 0))
        sink_replace_chunk(&self->sink);
}

HOT_PATH void blocks_emit_plain_free(event_accounts *self, const thread_view *view,
                                     const block *freed, uint8_t flags)
{
    event next = blocks_event(self, view, EVENT_FREE, freed, flags);
    tally_add_plain_free(self->sink.sums, view->process->id, &next);
    if (__builtin_expect(!chunk_add_plain_free(self->sink.events, &next), 0))
        sink_replace_chunk(&self->sink);
}

HOT_PATH uint8_t blocks_temporary_flag(const thread_view *view, uint64_t header, const block *freed)
{
    bool is_newest = freed->number == view->newest_number;
    return (is_newest & wire_free_is_newest(header)) ? EVENT_TEMPORARY : 0;
}

/* A vector or a string grows by allocating twice as much (give or take a terminator), and freeing
 * what it had. Only the first free after an allocation is taken for that. */
HOT_PATH bool blocks_judge_outgrown(thread_view *view, const block *freed)
{
    bool outgrown = view->newest_size + 1 - 2 * freed->size <= 2 &&
                    view->newest_size > freed->size && freed->origin == view->may_outgrow;
    view->may_outgrow = 0;
    return outgrown;
}

HOT_PATH void blocks_free(event_accounts *self, thread_view *view, uint64_t header)
{
    block freed;
    if (__builtin_expect(
            !self->sink.takes_plain_frees ||
                !heap_try_release(view->process->quickly_freed, wire_free_address(header), &freed),
            0))
        blocks_free_any(self, view, header);
    else if (__builtin_expect(blocks_judge_outgrown(view, &freed), 0))
        blocks_emit_plain_free(self, view, &freed,
                               EVENT_OUTGROWN | blocks_temporary_flag(view, header, &freed));
    else
        blocks_emit_plain_free(self, view, &freed, blocks_temporary_flag(view, header, &freed));
}

HOT_PATH void blocks_copy(event_accounts *self, thread_view *view, known_stack *stack,
                          uint64_t size)
{
    event_sink *sink = &self->sink;
    const scope *current =
        &self->spans.scopes.items[scopes_nearest_open(&self->spans, view->scope)];
    uint32_t origin_id = blocks_origin(self, view, stack, current->path, ORIGIN_COPY);
    event *sum = &sink->copies[stack->copy_sum];
    if (size < sink->small_copy_bytes && stack->copy_sum < sink->copy_count &&
        sum->origin == origin_id && sum->call == current->call && sum->thread == view->id) {
        sum->count++;
        sum->size += size;
        return;
    }
    event next = {.kind = EVENT_AMOUNT,
                  .thread = view->id,
                  .origin = origin_id,
                  .call = current->call,
                  .size = size,
                  .count = 1};
    if (size >= sink->small_copy_bytes) {
        sink_emit(&self->sink, next);
        return;
    }
    if (sink->copy_count == MAX_COPY_SUMS)
        sink_flush_copies(&self->sink);
    stack->copy_sum = (uint16_t)sink->copy_count++;
    sink->copies[stack->copy_sum] = next;
}
