/* Writes the common events. These are the hot paths, inlined into the hooks. */
#pragma once

#include "common/wire/allocation_function.h"
#include "preload/record/producer.h"
#include "preload/record/sample.h"

#define RECORD_NO_STACK UINT32_MAX

/* Identifies a stack that stack_guess has missed. If it is not remembered, walks it, sends its
 * frames, and leaves the lane ready. Returns its id, or RECORD_NO_STACK if recording has ended. */
uint32_t record_find_stack(producer *self, uintptr_t ip, uintptr_t sp, uintptr_t bp);

/* Counts whether a remembered stack equals a full unwind. */
void record_verify_stack(const producer *self, const remembered_stack *known);

ALWAYS_INLINE uint32_t record_id_of(const producer *self, const remembered_stack *known)
{
    if (UNLIKELY(shim.verify))
        record_verify_stack(self, known);
    return known->id;
}

/* Identifies the caller's stack on an entered producer, or NULL. Returns NULL on failure. */
ALWAYS_INLINE producer *record_identify(producer *self, frame_registers caller, uint32_t *stack)
{
    if (UNLIKELY(self == NULL))
        return NULL;
    const remembered_stack *known = stack_guess(&self->stacks, caller);
    if (LIKELY(known != NULL)) {
        *stack = record_id_of(self, known);
        return self;
    }
    *stack = record_find_stack(self, caller.ip, caller.sp, caller.bp);
    if (LIKELY(*stack != RECORD_NO_STACK))
        return self;
    producer_leave(self);
    return NULL;
}

/* Enters this thread's producer for an event that counts, and identifies the caller's stack. */
ALWAYS_INLINE producer *record_enter(frame_registers caller, uint32_t *stack)
{
    return record_identify(producer_enter_to_count(), caller, stack);
}

/* The same for the fast paths, which make no call and so need few registers saved. Returns NULL,
 * having done nothing, unless the lane is ready and the stack is guessed. */
ALWAYS_INLINE producer *record_try_to_enter(frame_registers caller, uint32_t *stack)
{
    producer *self = producer_try_to_enter();
    if (UNLIKELY(self == NULL))
        return NULL;
    const remembered_stack *known = stack_guess(&self->stacks, caller);
    if (UNLIKELY(known == NULL)) {
        producer_leave(self);
        return NULL;
    }
    *stack = known->id;
    return self;
}

/* Returns `block`. `replaced` is 0 for a plain allocation, or the wire_free_header of what realloc
 * was given. */
void *record_allocation(void *block, size_t size, uint64_t replaced, uintptr_t ip, uintptr_t sp,
                        uintptr_t bp);

/* Tells record_allocation which function made `block`, unless an operator new has called that one.
 * Returns `block`. */
ALWAYS_INLINE void *record_called(allocation_function function, void *block)
{
    if (UNLIKELY(shim.inspects) && block != NULL && this_thread.called == CALLED_malloc)
        this_thread.called = (uint8_t)function;
    return block;
}

/* Records the free of a realloc whose new block does not count. `size` tells if it grew. */
void record_bare_realloc(uint64_t replaced, size_t size);

/* Sends a message with the caller's stack. */
void record_message(message *content, frame_registers caller);

/* Tells of an allocation that failed, and returns NULL. A call for no bytes has not failed. */
__attribute__((cold)) void *record_failure(size_t size);
void record_failure_of(size_t size, frame_registers caller);

/* Writes a record of one word on an entered producer, and leaves it. */
ALWAYS_INLINE void record_leave_with(producer *self, uint64_t word)
{
    self->lane.cursor[0] = word;
    lane_publish(&self->lane, 1);
    producer_leave(self);
}

ALWAYS_INLINE void record_word(uint64_t word)
{
    producer *self = producer_enter();
    if (LIKELY(self != NULL))
        record_leave_with(self, word);
}

ALWAYS_INLINE uint64_t record_free_header(record_kind kind, const void *block)
{
    return wire_free_header(kind, (uintptr_t)block, block == this_thread.newest_block);
}

/* Call before the allocator gets the block: it may hand the address to another thread at once. */
ALWAYS_INLINE void record_free(const void *block)
{
    if (sample_release(block))
        record_word(record_free_header(RECORD_FREE, block));
}

/* Call with what the allocator returned, whether or not allocations are followed now. */
ALWAYS_INLINE void *record_result(void *block, size_t size, frame_registers caller)
{
    if (UNLIKELY(block == NULL))
        return record_failure(size);
    this_thread.newest_block = block;
    if (producer_may_count(FOLLOW_ALLOCATIONS) && sample_picks(SAMPLE_ALLOCATIONS, size))
        record_allocation(block, size, 0, caller.ip, caller.sp, caller.bp);
    else
        this_thread.called = CALLED_malloc;
    return block;
}
