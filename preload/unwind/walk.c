#include "preload/unwind/walk.h"

#include "preload/unwind/arch/frames.h"

extern void *__libc_stack_end;

enum {
    MAX_STACK_BYTES = 1 << 30,
    MAX_GUESSED_FRAME_BYTES = 1 << 20,
    MAX_STACK_SWITCHES = 64,
};

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)WIRE_PAGE_BYTES;
}

/* The page that a frame's callee has just used, which is therefore readable. */
static uintptr_t page_below(uintptr_t sp)
{
    return page_of(sp - sizeof sp);
}

static void start_bounds(stack_bounds *self)
{
    uintptr_t thread = arch_thread_pointer();
    struct rlimit limit = {MAX_STACK_BYTES, MAX_STACK_BYTES};
    if (thread == shim.main_thread)
        SYSCALL(prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    uintptr_t size_bytes = limit.rlim_cur < MAX_STACK_BYTES ? limit.rlim_cur : MAX_STACK_BYTES;
    self->top = thread == shim.main_thread ? (uintptr_t)__libc_stack_end : thread;
    self->low = page_of(self->top);
    self->floor = self->top > size_bytes ? self->top - size_bytes : 0;
}

/* If all pages from the known part down to `sp` are readable, they are the thread's own stack.
 * pthread_getattr_np would say so too, but it allocates and takes the thread's lock. */
static void extend_bounds(stack_bounds *self, uintptr_t sp)
{
    if (self->top == 0)
        start_bounds(self);
    while (sp < self->low && sp >= self->floor) {
        if (system_can_read(self->low - WIRE_PAGE_BYTES))
            self->low -= WIRE_PAGE_BYTES;
        else
            self->floor = self->low;
    }
}

walker walk_begin(stack_bounds *bounds, uintptr_t sp)
{
    if (UNLIKELY(sp < bounds->low || bounds->top == 0))
        extend_bounds(bounds, sp);
    return (walker){.bounds = bounds, .probed_page = page_below(sp)};
}

ALWAYS_INLINE bool read_slot(walker *self, uintptr_t address, slot_check *out)
{
    if (UNLIKELY(address % sizeof(uintptr_t) != 0))
        return false;
    if (UNLIKELY(!walk_is_on_own_stack(self, address)) && page_of(address) != self->probed_page) {
        if (!system_can_read(address))
            return false;
        self->probed_page = page_of(address);
    }
    *out = (slot_check){(const uintptr_t *)address, *(const uintptr_t *)address};
    return true;
}

ALWAYS_INLINE uintptr_t locate(rule_address address, const frame_registers *at, uintptr_t cfa)
{
    uintptr_t base = address.base == BASE_SP ? at->sp : address.base == BASE_BP ? at->bp : cfa;
    return base + (uintptr_t)(intptr_t)address.offset;
}

/* On a fiber's stack, wrong unwind data or a wrong guess can lead into a neighbour's memory. */
static void judge_foreign_read(walker *self, const frame_step *step, bool guessed)
{
    uintptr_t frame_page = page_below(step->at.sp);
    if (page_of((uintptr_t)step->ip.slot) != frame_page &&
        (guessed || lookup_object_at((const void *)arch_code_address(step->ip.value)) == NULL))
        self->fragile = true;
}

/* For a rule that gives no addresses: whether to follow the frame pointer. */
static bool follows_chain(walker *self, rule_kind kind, const frame_registers *at)
{
    self->reached_end = kind == RULE_END || kind == RULE_CHAIN;
    if (kind == RULE_UNASKED && self->unasked == 0) {
        self->unasked = at->ip;
        self->fragile = true;
    }
    if (kind != RULE_END && at->bp - at->sp <= MAX_GUESSED_FRAME_BYTES)
        return true;
    return kind == RULE_CHAIN && at->bp != 0 && self->switch_count++ < MAX_STACK_SWITCHES;
}

static const unwind_rule chained = {.cfa = {ARCH_CHAINED_CFA_OFFSET, BASE_BP},
                                    .ip = {ARCH_CHAINED_IP_SLOT, BASE_CFA},
                                    .bp = {ARCH_CHAINED_BP_SLOT, BASE_CFA},
                                    .kind = RULE_GUESS,
                                    .restores_bp = true};

/* Where the chain gives only a bound on the stack pointer, a rule that starts from that cannot be
 * used. But one that tells where the frame record is leads back to the exact CFA. */
static const unwind_rule *without_stack_pointer(const unwind_rule *rule, unwind_rule *room)
{
    if (rule->kind != RULE_PLAIN || !rule->restores_bp ||
        rule->ip.offset != rule->bp.offset + (int32_t)sizeof(uintptr_t))
        return &chained;
    *room = *rule;
    room->cfa = (rule_address){-rule->bp.offset, BASE_BP};
    room->kind = RULE_GUESS;
    return room;
}

static const unwind_rule bare_trampoline = {.cfa = {FRAMES_BARE_TRAMPOLINE_BYTES, BASE_SP},
                                            .ip = {-(int32_t)sizeof(uintptr_t), BASE_CFA},
                                            .kind = RULE_PLAIN};

/* Reading code takes a system call. So this first checks on the stack that the caller is in a
 * module, as a trampoline's caller is. */
static bool is_in_bare_trampoline(walker *self, const frame_registers *at)
{
    slot_check caller;
    return FRAMES_BARE_TRAMPOLINE_BYTES != 0 &&
           read_slot(self, at->sp + FRAMES_BARE_TRAMPOLINE_BYTES - sizeof(uintptr_t), &caller) &&
           walk_may_be_code(caller.value) && lookup_object_at((const void *)caller.value) != NULL &&
           frames_is_bare_trampoline(at->ip);
}

bool walk_step(walker *self, frame_step *step, frame_registers *caller)
{
    unwind_rule adapted;
    const frame_registers *at = &step->at;
    const unwind_rule *rule = rules_find(at->ip);
    if (UNLIKELY(rule->kind == RULE_GUESS) && is_in_bare_trampoline(self, at))
        rule = &bare_trampoline;
    step->cfa.slot = step->ip.slot = step->bp.slot = NULL;
    step->uses_bp = rule->kind < RULE_END;
    bool may_switch = rule->kind == RULE_SIGNAL || rule->kind == RULE_CHAIN;
    self->reached_end = false;
    if (UNLIKELY(rule->kind <= RULE_END)) {
        if (!follows_chain(self, rule->kind, at))
            return false;
        rule = &chained;
    } else if (ARCH_CHAINED_CFA_OFFSET % 2 != 0 && UNLIKELY(at->sp % 2 != 0) &&
               rule->cfa.base == BASE_SP) {
        step->uses_bp = true;
        if (!follows_chain(self, RULE_GUESS, at))
            return false;
        rule = without_stack_pointer(rule, &adapted);
    }
    step->uses_bp =
        (rule->cfa.base == BASE_BP) | (rule->ip.base == BASE_BP) | (rule->bp.base == BASE_BP);
    uintptr_t cfa = locate(rule->cfa, at, 0);
    if (UNLIKELY(rule->kind >= RULE_LOADED)) {
        if (!read_slot(self, cfa, &step->cfa))
            return false;
        cfa = step->cfa.value;
    }
    /* A stack is remembered by three registers, and the signal frame's place is not among them. So
     * this stack is not remembered. */
    bool is_linked = ARCH_HAS_LINK_REGISTER && UNLIKELY(rule->kind == RULE_LINKED);
    if (is_linked)
        self->fragile = may_switch = true;
    /* A lower address can only be on another stack. */
    if (UNLIKELY(cfa <= at->sp && !may_switch) ||
        !read_slot(self, is_linked ? self->link_slot : locate(rule->ip, at, cfa), &step->ip))
        return false;
    if (ARCH_HAS_LINK_REGISTER)
        self->link_slot =
            rule->kind == RULE_SIGNAL ? (uintptr_t)step->ip.slot + FRAMES_LINK_SLOT : 0;
    if (UNLIKELY(!walk_is_on_own_stack(self, (uintptr_t)step->ip.slot)))
        judge_foreign_read(self, step, rule->kind == RULE_GUESS);
    if (rule->restores_bp && !read_slot(self, locate(rule->bp, at, cfa), &step->bp))
        return false;
    /* An interrupted instruction is given the address that a call there would return to. */
    *caller = (frame_registers){arch_code_address(step->ip.value) + (rule->kind == RULE_SIGNAL),
                                cfa, rule->restores_bp ? step->bp.value : at->bp};
    /* Some libraries of fibers end their stacks with a return address of 0. */
    self->reached_end |= caller->ip == 0 && rule->kind != RULE_GUESS;
    return walk_may_be_code(caller->ip);
}
