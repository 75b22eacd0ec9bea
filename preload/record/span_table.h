/* The table of a process's spans. Each open span has a slot. Its handle is the slot's number in
 * the low bits, and how often that slot has been used in the high bits, so a stale one is noticed.
 *
 * A span that only ever was its own thread's current one leaves no reference behind, and its slot
 * is used again at once. Any other is "shared": a context may still name it after it has ended, and
 * then stands for its nearest open ancestor. So its slot is retired, which keeps it unchanged until
 * SPAN_RETIRED_SLOTS others have been retired. */
#pragma once

#include "preload/core/lane.h"

enum { SPAN_SLOTS = 1 << WIRE_SPAN_SLOT_BITS, SPAN_RETIRED_SLOTS = 1 << 16, SPAN_BATCH_SLOTS = 32 };

/* The program orders the uses of one span across threads; volatile keeps misuse harmless. */
typedef volatile struct {
    heapprof_span handle, parent;
    uint16_t name, depth;
    bool open, shared;
} span_slot;

typedef struct {
    uint32_t slots_used, free_count;
    uint64_t retired_count;
    span_slot slots[SPAN_SLOTS];
    uint32_t free[SPAN_SLOTS], retired[SPAN_RETIRED_SLOTS];
} span_table;

/* Slots that one thread holds, so that it rarely needs the lock. */
typedef struct {
    uint32_t count, slots[SPAN_BATCH_SLOTS];
} span_batch;

extern HIDDEN span_table *_Atomic span_slots; /* released once it is mapped */

ALWAYS_INLINE span_slot *span_slot_at(uint32_t number)
{
    return &atomic_load_explicit(&span_slots, memory_order_acquire)->slots[number];
}

ALWAYS_INLINE span_slot *span_find(heapprof_span handle)
{
    if (handle == 0 || UNLIKELY(atomic_load_explicit(&span_slots, memory_order_relaxed) == NULL))
        return NULL;
    span_slot *slot = span_slot_at(wire_span_slot(handle));
    return slot->handle == handle ? slot : NULL;
}

/* Each step goes to a lower depth, so a walk ends even if slots are reused under it. */
ALWAYS_INLINE span_slot *span_parent(const span_slot *slot)
{
    span_slot *parent = span_find(slot->parent);
    return parent != NULL && parent->depth < slot->depth ? parent : NULL;
}

ALWAYS_INLINE span_slot *span_nearest_open(span_slot *slot)
{
    while (slot != NULL && UNLIKELY(!slot->open))
        slot = span_parent(slot);
    return slot;
}

/* Marks a span, which may be NULL, and those around it as shared. */
static inline void span_share(span_slot *slot)
{
    for (; slot != NULL && !slot->shared; slot = span_parent(slot))
        slot->shared = true;
}

ALWAYS_INLINE void span_send(lane *out, record_kind kind, uint32_t value, heapprof_span span)
{
    out->cursor[0] = wire_header(kind, 0, value);
    out->cursor[1] = span;
    out->cursor[2] = control_ticks(shim.control);
    lane_publish(out, 3);
}

/* Work for shim_guarded, on a span_batch. The first fills half of an empty batch, if there are
 * slots left. The second frees half of a full one. The third retires all of one. */
void span_batch_refill(void *argument);
void span_batch_hand_back(void *argument);
void span_batch_retire(void *argument);

/* For a new run: closes every span, and frees its slot. Other threads must be stopped. */
void span_table_clear(void);

/* In a forked child, begins new calls of the spans that its thread had open. */
void span_resume_after_fork(lane *out);
