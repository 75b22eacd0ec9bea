/* One step up a stack, with every read checked. */
#pragma once

#include "preload/unwind/rules.h"
#include "preload/unwind/stack.h"

/* A frame, and the slots that were read to find its caller. A slot that was not read is NULL. */
typedef struct frame_step {
    frame_registers at;
    slot_check cfa, ip, bp;
    bool uses_bp;
} frame_step;

typedef struct {
    stack_bounds *bounds;
    uintptr_t probed_page;
    /* A slot was read that may be unmapped by the time that this stack comes again, so the
     * stack must not be remembered. */
    bool fragile;
    bool reached_end;     /* the last step found the true start of the stack */
    uint8_t switch_count; /* of stacks, by RULE_CHAIN */
    uintptr_t unasked;    /* the first return address with RULE_UNASKED, or 0 */
    uintptr_t link_slot;  /* where the last signal frame holds the link register, or 0 */
} walker;

/* Starts a walk from `sp`. */
walker walk_begin(stack_bounds *bounds, uintptr_t sp);

/* Fills in `step`, whose `at` is set. Returns false at the outermost frame. */
bool walk_step(walker *self, frame_step *step, frame_registers *caller);

ALWAYS_INLINE bool walk_is_on_own_stack(const walker *self, uintptr_t address)
{
    return address - self->bounds->low < self->bounds->top - self->bounds->low;
}

ALWAYS_INLINE bool walk_may_be_code(uintptr_t address)
{
    enum { LOWEST_CODE_ADDRESS = 1 << 16 };
    return address >= LOWEST_CODE_ADDRESS && address >> ARCH_ADDRESS_BITS == 0;
}

/* Does what walk_step does for nearly all frames: those with a plain rule, on the thread's own
 * stack. It turns `*at` into the caller's frame, or returns false and leaves it to walk_step. */
ALWAYS_INLINE bool walk_plain_step(walker *self, frame_step *step, frame_registers *at)
{
    const unwind_rule *rule = rules_find(at->ip);
    bool uses_bp = rule->cfa.base == BASE_BP, restores_bp = rule->restores_bp;
    uintptr_t cfa = (uses_bp ? at->bp : at->sp) + (uintptr_t)(intptr_t)rule->cfa.offset;
    uintptr_t ip_slot = cfa + (uintptr_t)(intptr_t)rule->ip.offset;
    uintptr_t bp_slot = restores_bp ? cfa + (uintptr_t)(intptr_t)rule->bp.offset : ip_slot;
    if (UNLIKELY(rule->kind != RULE_PLAIN || cfa <= at->sp ||
                 (at->sp | ip_slot | bp_slot) % sizeof(uintptr_t) != 0 ||
                 !walk_is_on_own_stack(self, ip_slot) || !walk_is_on_own_stack(self, bp_slot)))
        return false;
    uintptr_t ip = *(const uintptr_t *)ip_slot, bp = *(const uintptr_t *)bp_slot;
    if (UNLIKELY(!walk_may_be_code(arch_code_address(ip))))
        return false;
    step->cfa.slot = NULL;
    step->ip = (slot_check){(const uintptr_t *)ip_slot, ip};
    step->bp = (slot_check){restores_bp ? (const uintptr_t *)bp_slot : NULL, bp};
    step->uses_bp = uses_bp;
    self->reached_end = false;
    self->link_slot = 0;
    *at = (frame_registers){arch_code_address(ip), cfa, restores_bp ? bp : at->bp};
    return true;
}
