#include "preload/api/spans.h"

#include "preload/bind/start.h"
#include "preload/record/notice.h"
#include "preload/record/record.h"
#include "preload/unwind/cfi.h"

ALWAYS_INLINE heapprof_span begin_on(producer *owner, const char *name)
{
    uint32_t name_id;
    if (UNLIKELY(!names_find(&owner->lane, &owner->names, name, &name_id)))
        return 0;
    const span_slot *parent = span_nearest_open(span_find(this_thread.span));
    uint32_t depth = parent != NULL ? parent->depth + 1U : 1;
    span_batch *batch = &owner->free_spans;
    if (UNLIKELY(batch->count == 0))
        shim_guarded(span_batch_refill, batch);
    if (UNLIKELY(depth > WIRE_MAX_SPAN_DEPTH || batch->count == 0)) {
        notice_send(&owner->lane, batch->count == 0 ? NOTICE_TOO_MANY_SPANS : NOTICE_SPAN_TOO_DEEP,
                    name != NULL ? name : "");
        return 0;
    }
    uint32_t number = batch->slots[--batch->count];
    span_slot *slot = span_slot_at(number);
    heapprof_span span = (slot->handle | number) + SPAN_SLOTS;
    slot->handle = span;
    slot->parent = parent != NULL ? parent->handle : 0;
    slot->name = (uint16_t)name_id;
    slot->depth = (uint16_t)depth;
    slot->open = true;
    slot->shared = false;
    span_send(&owner->lane, RECORD_SPAN_BEGIN, name_id, span);
    return this_thread.span = span;
}

heapprof_span spans_begin(const char *name)
{
    producer *owner = start_and_follow(FOLLOW_RUN) ? producer_enter() : NULL;
    if (UNLIKELY(owner == NULL))
        return 0;
    heapprof_span span = begin_on(owner, name);
    producer_leave(owner);
    return span;
}

static const char *name_of(const span_slot *slot)
{
    return slot != NULL && slot->name != 0 ? names_by_id[slot->name].text : "";
}

/* For a span that is not the thread's current one: whether the current one is inside it. */
static NOINLINE bool encloses_current(span_slot *ending, const span_slot **skipped)
{
    for (span_slot *slot = span_find(this_thread.span); slot != NULL; slot = span_parent(slot)) {
        if (slot == ending)
            return true;
        if (slot->open && !slot->shared && *skipped == NULL)
            *skipped = slot;
    }
    *skipped = NULL;
    return false;
}

ALWAYS_INLINE bool end_on(producer *owner, heapprof_span span, uint32_t flags)
{
    span_slot *slot = span_find(span);
    if (UNLIKELY(slot == NULL || !slot->open)) {
        if (span != 0)
            notice_send(&owner->lane, NOTICE_SPAN_ENDED_TWICE, name_of(slot));
        return false;
    }
    const span_slot *skipped = NULL;
    bool leaves = true;
    if (UNLIKELY(span != this_thread.span)) {
        leaves = encloses_current(slot, &skipped);
        span_share(slot);
    }
    if (leaves)
        this_thread.span = slot->parent;
    slot->open = false;
    span_send(&owner->lane, RECORD_SPAN_END, flags | (leaves ? SPAN_LEFT : 0), span);
    if (UNLIKELY(skipped != NULL))
        notice_send(&owner->lane, NOTICE_SPAN_OUT_OF_ORDER, name_of(skipped));

    bool shared = slot->shared;
    span_batch *batch = shared ? &owner->retired_spans : &owner->free_spans;
    batch->slots[batch->count++] = wire_span_slot(span);
    if (UNLIKELY(batch->count == SPAN_BATCH_SLOTS))
        shim_guarded(shared ? span_batch_retire : span_batch_hand_back, batch);
    return true;
}

bool spans_end_on(producer *owner, heapprof_span span)
{
    return end_on(owner, span, SPAN_JUDGED);
}

void spans_end(heapprof_span span)
{
    producer *owner = start_and_follow(FOLLOW_RUN) ? producer_enter() : NULL;
    if (LIKELY(owner != NULL)) {
        end_on(owner, span, 0);
        producer_leave(owner);
    }
}

uintptr_t spans_here(void)
{
    return ARCH_CALLER().ip;
}

void spans_guard_ends(heapprof_span span, uintptr_t begun_at)
{
    frame_registers caller = ARCH_CALLER();
    const span_slot *slot = start_and_follow(FOLLOW_RUN) ? span_find(span) : NULL;
    if (slot == NULL)
        return;
    message content = {MESSAGE_SPAN_GUARD, .arguments = {span}};
    bool is_own = !slot->shared;
    producer *owner = is_own ? record_enter(caller, &content.stack) : producer_enter();
    if (owner == NULL)
        return;
    address_range function = is_own ? cfi_function_at(begun_at - 1) : (address_range){0};
    content.arguments[1] = function.start;
    content.arguments[2] = function.start + function.size;
    lane_send(&owner->lane, &content);
    producer_leave(owner);
}

heapprof_context spans_context_get(void)
{
    span_share(span_find(this_thread.span));
    return this_thread.span;
}

heapprof_context spans_context_set(heapprof_context context)
{
    heapprof_context previous = spans_context_get();
    if (context != previous && start_and_follow(FOLLOW_RUN))
        producer_set_context(context);
    return previous;
}
