#include "preload/record/span_table.h"

#include "preload/record/names.h"

span_table *_Atomic span_slots;

/* For those who change the table. They hold the shim's lock, so this load pairs with nothing. */
static span_table *locked_table(void)
{
    return atomic_load_explicit(&span_slots, memory_order_seq_cst);
}

void span_batch_refill(void *argument)
{
    SHIM_ASSERT(this_thread.guarded);
    span_batch *batch = argument;
    span_table *spans = locked_table() != NULL ? locked_table() : system_map(sizeof *spans);
    atomic_store_explicit(&span_slots, spans, memory_order_release);
    while (spans != NULL && batch->count < SPAN_BATCH_SLOTS / 2) {
        if (spans->free_count > 0)
            batch->slots[batch->count++] = spans->free[--spans->free_count];
        else if (spans->slots_used < SPAN_SLOTS)
            batch->slots[batch->count++] = spans->slots_used++;
        else
            break;
    }
}

static void make_free(span_table *spans, uint32_t number)
{
    if (spans->free_count < SPAN_SLOTS)
        spans->free[spans->free_count++] = number;
}

void span_batch_hand_back(void *argument)
{
    SHIM_ASSERT(this_thread.guarded);
    span_batch *batch = argument;
    while (batch->count > SPAN_BATCH_SLOTS / 2)
        make_free(locked_table(), batch->slots[--batch->count]);
}

void span_batch_retire(void *argument)
{
    SHIM_ASSERT(this_thread.guarded);
    span_batch *batch = argument;
    span_table *spans = locked_table();
    while (batch->count > 0) {
        uint32_t *place = &spans->retired[spans->retired_count % SPAN_RETIRED_SLOTS];
        if (spans->retired_count++ >= SPAN_RETIRED_SLOTS)
            make_free(spans, *place);
        *place = batch->slots[--batch->count];
    }
}

void span_table_clear(void)
{
    span_table *spans = locked_table();
    if (spans == NULL)
        return;
    /* Each slot gets a new handle, so that those which the program still has name nothing. */
    for (uint32_t number = 0; number < spans->slots_used; number++) {
        spans->slots[number].open = false;
        spans->slots[number].handle += SPAN_SLOTS;
    }
    spans->slots_used = spans->free_count = 0;
    spans->retired_count = 0;
}

void span_resume_after_fork(lane *out)
{
    const span_slot *open[WIRE_MAX_SPAN_DEPTH];
    size_t count = 0;
    for (span_slot *slot = span_nearest_open(span_find(this_thread.span)); slot != NULL;
         slot = span_nearest_open(span_parent(slot)))
        open[count++] = slot;
    while (count-- > 0 && names_send(out, open[count]->name))
        span_send(out, RECORD_SPAN_BEGIN, open[count]->name | SPAN_INHERITED, open[count]->handle);
}
