/* The unwinder: returns the frames of the current stack, and a small id by which it recognises
 * that stack the next time. It sends nothing to the recorder.
 *
 * Unwinding is a function of three registers and of the stack slots that it reads. So a stack is
 * remembered as those slots with their values, and is recognised by comparing them. They are
 * compared from the leaf outwards, which reads nothing that unwinding would not read itself.
 * A stack that is not remembered is walked until it meets the last one walked, and the two then
 * share the checks of their common callers. */
#pragma once

#include "preload/core/shim.h"

enum { STACK_INDEX_BITS = 13, STACK_ARENA_BYTES = 256 * 1024 };

/* A frame adds at most this many checks: its return address, frame pointer and CFA. */
enum { STACK_CHECKS_PER_FRAME = 3 };
enum { STACK_GROUP_CHECKS = 4, STACK_MAX_GROUPS = 128 };

/* A word of the stack, and the value that it had when the stack was walked. */
typedef struct {
    const uintptr_t *slot;
    uintptr_t value;
} slot_check;

typedef struct check_group {
    slot_check checks[STACK_GROUP_CHECKS]; /* innermost first; the last may be repeated */
    const struct check_group *outer;       /* or NULL */
} check_group;

typedef struct {
    uintptr_t ip, sp; /* of the leaf */
    uint32_t id;
    check_group innermost;
} remembered_stack;

typedef struct {
    frame_registers at;
    uint32_t check_count; /* how many checks lead from here to the outermost frame */
    bool needs_bp;        /* unwinding from here depends on `at.bp` */
} walked_frame;

/* The part of the thread's own stack that is known to be readable. */
typedef struct {
    uintptr_t low, top;
    uintptr_t floor; /* what lies below this is another stack */
} stack_bounds;

/* What one thread remembers. All zeroes is a valid, empty state. */
typedef struct {
    uintptr_t leaf_bp;    /* of the current stack, so that it can be checked like a slot */
    uint32_t last_offset; /* the place in the arena of the last stack */
    uint32_t history;     /* a hash of that and the one before */
    stack_bounds bounds;
    /* The last stack walked, outermost first, and room for walking the next. */
    walked_frame *frames;
    slot_check *checks;
    struct frame_step *steps;
    uint32_t depth, capacity;
    uintptr_t deep_sp; /* from here down the last stack was too deep to keep whole; or 0 */
    bool ends_early;   /* the last stack has callers that could not be found */
    /* Places in the arena are counted in words. At 0 is a stack that matches none. */
    uint32_t arena_used, last_id;
    uint32_t shared_count; /* of the last stack's outer groups that are whole, and in the arena */
    uint16_t shared[STACK_MAX_GROUPS];
    uint16_t guesses[1 << STACK_INDEX_BITS]; /* by leaf and history */
    uint16_t index[1 << STACK_INDEX_BITS];   /* by leaf and slots */
    uintptr_t arena[STACK_ARENA_BYTES / sizeof(uintptr_t)];
} stack_memory;

/* Forgets all stacks, as after code was unloaded. */
void stack_forget(stack_memory *self);

/* Also forgets the bounds of the stack, so that another thread can use this memory. */
void stack_reset(stack_memory *self);

/* The result of a walk. Its frames are the first `depth` of the stack_memory's `frames`, outermost
 * first, until the next walk. */
typedef struct {
    uint32_t id;    /* 0 if the stack is not remembered */
    uint32_t depth; /* 0 if there was no memory */
    uint32_t kept;  /* this many outer frames are the same as in the walk before */
    bool shortened; /* it was too deep, and its middle is left out */
    /* If not 0, the rule of this return address must be asked for, and the stack walked again. */
    uintptr_t unasked;
} stack_trace;

/* Walks the stack whose innermost frame has these registers. If it can be remembered, that is done
 * at `place`, which stack_search gave. */
stack_trace stack_walk(stack_memory *self, uintptr_t ip, uintptr_t sp, uintptr_t bp,
                       uint16_t *place);

/* Whether all slots still hold their values. If not, `*found` is what the innermost other holds. */
ALWAYS_INLINE bool stack_holds(const check_group *group, uintptr_t *found)
{
    do {
        /* Volatile, so that it is loaded first: the next group waits for it alone. */
        const check_group *outer = *(const check_group *const volatile *)&group->outer;
#pragma GCC unroll 4
        for (int i = 0; i < STACK_GROUP_CHECKS; i++)
            if (UNLIKELY((*found = *group->checks[i].slot) != group->checks[i].value))
                return false;
        group = outer;
    } while (group != NULL);
    return true;
}

ALWAYS_INLINE uint16_t *stack_guess_at(stack_memory *self, uintptr_t ip, uintptr_t sp)
{
    return &self->guesses[(self->history ^ ip ^ sp >> 1) % (1 << STACK_INDEX_BITS)];
}

ALWAYS_INLINE void stack_add_to_history(stack_memory *self, uint32_t offset)
{
    self->history = self->last_offset * 37 + offset;
    self->last_offset = offset;
}

/* Returns the remembered stack that last had this leaf after the same two stacks, if it is the
 * current one; or NULL. Programs loop, so this is nearly always right. */
ALWAYS_INLINE const remembered_stack *stack_guess(stack_memory *self, frame_registers leaf)
{
    uintptr_t found;
    uint16_t offset = *stack_guess_at(self, leaf.ip, leaf.sp);
    const remembered_stack *known = (const remembered_stack *)&self->arena[offset];
    self->leaf_bp = leaf.bp;
    if (UNLIKELY(known->ip != leaf.ip) || UNLIKELY(known->sp != leaf.sp) ||
        UNLIKELY(!stack_holds(&known->innermost, &found)))
        return NULL;
    stack_add_to_history(self, offset);
    return known;
}

/* For when stack_guess has failed. Returns the remembered stack that is the current one; or NULL,
 * and the place for it. */
const remembered_stack *stack_search(stack_memory *self, uintptr_t ip, uintptr_t sp,
                                     uint16_t **place);

/* Each returns whether the frames are right. They must still be on the calling thread's stack. */
bool verify_remembered(const stack_memory *memory, const remembered_stack *found);
bool verify_walked(const walked_frame *frames, uint32_t depth);
