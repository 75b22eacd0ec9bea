#include "preload/unwind/stack.h"

#include "preload/unwind/walk.h"

enum { FIRST_CAPACITY = 256, MAX_CANDIDATES = 6 };

/* Sizes in the arena. */
enum {
    ARENA_WORDS = STACK_ARENA_BYTES / sizeof(uintptr_t),
    STACK_WORDS = sizeof(remembered_stack) / sizeof(uintptr_t),
    GROUP_WORDS = sizeof(check_group) / sizeof(uintptr_t),
};
_Static_assert(ARENA_WORDS <= UINT16_MAX + 1, "a place in the arena has 16 bits");

/* Each event checks its whole stack, so a deep recursion costs the square of its depth. A stack of
 * more than WIRE_MAX_FRAMES therefore keeps only its two ends. */
enum { OUTER_FRAMES = 1024, INNER_FRAMES = 256, MAX_CAPACITY = 1 << 20 };

void stack_forget(stack_memory *self)
{
    if (self->arena_used != 0)
        for (size_t i = 0; i < 1 << STACK_INDEX_BITS; i++)
            self->guesses[i] = self->index[i] = 0;
    self->arena_used = self->last_id = self->shared_count = self->depth = 0;
    self->deep_sp = 0;
}

void stack_reset(stack_memory *self)
{
    stack_forget(self);
    self->bounds = (stack_bounds){0};
}

/* Many stacks may share a leaf. When a candidate fails a check, the value found in that slot is
 * mixed into the hash, and so selects the next candidate. */
const remembered_stack *stack_search(stack_memory *self, uintptr_t ip, uintptr_t sp,
                                     uint16_t **place)
{
    uint64_t key = ip ^ sp << 20;
    for (int attempt = 0; attempt < MAX_CANDIDATES; attempt++) {
        key *= 0x9e3779b97f4a7c15U;
        *place = &self->index[key >> (64 - STACK_INDEX_BITS)];
        uint16_t offset = **place;
        const remembered_stack *known = (const remembered_stack *)&self->arena[offset];
        if (known->ip != ip || known->sp != sp)
            break;
        uintptr_t found;
        if (stack_holds(&known->innermost, &found)) {
            *stack_guess_at(self, ip, sp) = offset;
            stack_add_to_history(self, offset);
            return known;
        }
        key ^= found;
    }
    return NULL;
}

/* How many checks the frames may need, with one more for the leaf's frame pointer. */
static size_t checks_for(size_t capacity)
{
    return capacity * STACK_CHECKS_PER_FRAME + 1;
}

static size_t bytes_for(size_t capacity)
{
    return capacity * (sizeof(walked_frame) + sizeof(frame_step)) +
           checks_for(capacity) * sizeof(slot_check);
}

/* Makes room for deeper stacks, and drops the last one walked. */
static bool grow(stack_memory *self)
{
    uint32_t capacity = self->capacity == 0 ? FIRST_CAPACITY : self->capacity * 8;
    walked_frame *old = self->frames;
    walked_frame *fresh = capacity <= MAX_CAPACITY ? system_map(bytes_for(capacity)) : NULL;
    if (fresh == NULL)
        return false;
    size_t old_bytes = bytes_for(self->capacity);
    /* A signal handler may jump out from between these lines, so they keep the arrays usable. */
    self->depth = self->capacity = 0;
    atomic_signal_fence(memory_order_seq_cst);
    self->frames = fresh;
    self->checks = (slot_check *)(fresh + capacity);
    self->steps = (frame_step *)(self->checks + checks_for(capacity));
    atomic_signal_fence(memory_order_seq_cst);
    self->capacity = capacity;
    if (old != NULL)
        system_unmap(old, old_bytes);
    return true;
}

/* Returns the innermost check that fails, or NULL. `checks` are outermost first. */
ALWAYS_INLINE const slot_check *find_change(const slot_check *checks, size_t count)
{
    const slot_check *check = checks + count;
    for (; check >= checks + 4; check -= 4) {
#pragma GCC unroll 4
        for (int i = 1; i <= 4; i++)
            if (UNLIKELY(*check[-i].slot != check[-i].value))
                return check - i;
    }
    while (check-- != checks)
        if (UNLIKELY(*check->slot != check->value))
            return check;
    return NULL;
}

/* Whether the frame `at` is frame `*kept - 1` of the last stack walked, with all its callers
 * unchanged, so that the walk can stop. Lowers `*kept` past frames that can no longer match. */
ALWAYS_INLINE bool meets_last(const stack_memory *self, const frame_registers *at, uint32_t *kept)
{
    while (*kept > 0 && self->frames[*kept - 1].at.sp < at->sp)
        --*kept;
    if (*kept == 0)
        return false;
    const walked_frame *frame = &self->frames[*kept - 1];
    if (frame->at.sp != at->sp || frame->at.ip != at->ip ||
        (frame->needs_bp && frame->at.bp != at->bp))
        return false;
    const slot_check *changed = find_change(self->checks, frame->check_count);
    if (changed == NULL)
        return true;
    while (*kept > 0 && self->checks + self->frames[*kept - 1].check_count > changed)
        --*kept;
    return false;
}

/* Fills `steps`, innermost first, and returns their number. `*kept` is how many frames of the last
 * stack lie beyond them. A stack too deep to hold loses its outer end. */
static uint32_t walk(walker *through, stack_memory *self, frame_registers leaf, uint32_t *kept)
{
    do {
        frame_registers at = leaf;
        uint32_t count = 0;
        *kept = self->depth;
        while (count < self->capacity) {
            if (meets_last(self, &at, kept)) {
                if (*kept + count <= self->capacity)
                    return count;
                *kept = 0;
            }
            frame_step *step = &self->steps[count++];
            step->at = at;
            if (LIKELY(walk_plain_step(through, step, &at)))
                continue;
            frame_registers caller;
            if (!walk_step(through, step, &caller)) {
                self->ends_early = !through->reached_end;
                *kept = 0;
                return count;
            }
            at = caller;
        }
    } while (grow(self));
    self->ends_early = true;
    *kept = 0;
    return self->capacity;
}

/* Puts `steps` after the first `kept` frames, with the checks that recognise them. A saved frame
 * pointer is checked only if an outer frame is found through it: often it is just a variable. */
static void append_frames(stack_memory *self, uint32_t kept, const frame_step *steps,
                          uint32_t count)
{
    uint32_t checks = kept > 0 ? self->frames[kept - 1].check_count : 0;
    bool needs_bp = kept > 0 && self->frames[kept - 1].needs_bp;
    if (self->shared_count > checks / STACK_GROUP_CHECKS)
        self->shared_count = checks / STACK_GROUP_CHECKS;
    for (uint32_t i = 0; i < count; i++) {
        const frame_step *step = &steps[count - 1 - i];
        self->checks[checks] = step->bp;
        checks += (step->bp.slot != NULL) & needs_bp;
        self->checks[checks] = step->ip;
        checks += step->ip.slot != NULL;
        if (UNLIKELY(step->cfa.slot != NULL))
            self->checks[checks++] = step->cfa;
        needs_bp = step->uses_bp | (needs_bp & (step->bp.slot == NULL));
        self->frames[kept + i] = (walked_frame){step->at, checks, needs_bp};
    }
    self->depth = kept + count;
}

static uint16_t take_words(stack_memory *self, uint32_t words)
{
    self->arena_used += words;
    return (uint16_t)(self->arena_used - words);
}

/* Fills a group with the last stack's checks from group `number` on, of which there are `count`. */
ALWAYS_INLINE void fill_group(const stack_memory *self, check_group *group, uint32_t number,
                              uint32_t count)
{
    const slot_check *outermost = &self->checks[(size_t)number * STACK_GROUP_CHECKS];
#pragma GCC unroll 4
    for (uint32_t i = 0; i < STACK_GROUP_CHECKS; i++)
        group->checks[i] = outermost[i < count ? count - 1 - i : 0];
    group->outer = number > 0 ? (const check_group *)&self->arena[self->shared[number - 1]] : NULL;
}

/* Returns the id for the last stack walked. Id 0 serves those that are too deep to remember. */
static uint32_t remember(stack_memory *self, uint16_t *place)
{
    const walked_frame *leaf = &self->frames[self->depth - 1];
    uint32_t count = leaf->check_count;
    if (count >= STACK_MAX_GROUPS * STACK_GROUP_CHECKS)
        return 0;
    if (leaf->needs_bp)
        self->checks[count++] = (slot_check){&self->leaf_bp, leaf->at.bp};
    else if (count == 0) /* one that always holds, since a group cannot be empty */
        self->checks[count++] = (slot_check){self->arena, 0};
    uint32_t outer_groups = (count - 1) / STACK_GROUP_CHECKS;
    if (self->arena_used + outer_groups * GROUP_WORDS + STACK_WORDS > ARENA_WORDS ||
        self->last_id + 1 == WIRE_STACK_IDS) {
        uint32_t depth = self->depth;
        stack_forget(self);
        self->depth = depth;
    }
    if (self->arena_used == 0)
        take_words(self, STACK_WORDS);
    for (; self->shared_count < outer_groups; self->shared_count++) {
        uint16_t offset = self->shared[self->shared_count] = take_words(self, GROUP_WORDS);
        fill_group(self, (check_group *)&self->arena[offset], self->shared_count,
                   STACK_GROUP_CHECKS);
    }
    uint16_t offset = take_words(self, STACK_WORDS);
    remembered_stack *known = (remembered_stack *)&self->arena[offset];
    known->ip = leaf->at.ip;
    known->sp = leaf->at.sp;
    known->id = ++self->last_id;
    fill_group(self, &known->innermost, outer_groups, count - outer_groups * STACK_GROUP_CHECKS);
    *place = *stack_guess_at(self, known->ip, known->sp) = offset;
    stack_add_to_history(self, offset);
    return known->id;
}

/* Drops all but the outer end of a stack that has just been walked and is too deep. Returns how
 * many of the remaining frames were in the stack before. */
static uint32_t keep_outer_end(stack_memory *self, uint32_t kept, uint32_t count)
{
    self->deep_sp = self->steps[count - 1 - (WIRE_MAX_FRAMES - kept)].at.sp;
    self->depth = OUTER_FRAMES;
    if (kept >= OUTER_FRAMES)
        return OUTER_FRAMES;
    append_frames(self, kept, self->steps + count - (OUTER_FRAMES - kept), OUTER_FRAMES - kept);
    return kept;
}

static bool is_still_deep(const stack_memory *self, uintptr_t sp)
{
    return sp <= self->deep_sp && sp >= self->bounds.low && self->depth == OUTER_FRAMES &&
           find_change(self->checks, self->frames[OUTER_FRAMES - 1].check_count) == NULL;
}

/* Walks only the innermost frames, and puts them after the outer end that was kept. */
static stack_trace join_inner_end(walker *through, stack_memory *self, frame_registers at,
                                  uint32_t kept)
{
    uint32_t count = 0;
    do
        self->steps[count].at = at;
    while (walk_step(through, &self->steps[count++], &at) && count < INNER_FRAMES);
    append_frames(self, OUTER_FRAMES, self->steps, count);
    self->depth = through->fragile ? 0 : OUTER_FRAMES;
    return (stack_trace){.depth = OUTER_FRAMES + count,
                         .kept = kept,
                         .shortened = true,
                         .unasked = through->unasked};
}

stack_trace stack_walk(stack_memory *self, uintptr_t ip, uintptr_t sp, uintptr_t bp,
                       uint16_t *place)
{
    SHIM_ASSERT(place >= self->index && place < self->index + (1 << STACK_INDEX_BITS));
    frame_registers leaf = {ip, sp, bp};
    walker through = walk_begin(&self->bounds, sp);
    if (UNLIKELY(is_still_deep(self, sp)))
        return join_inner_end(&through, self, leaf, OUTER_FRAMES);
    self->deep_sp = 0;
    uint32_t kept, count = walk(&through, self, leaf, &kept);
    if (UNLIKELY(kept + count > WIRE_MAX_FRAMES))
        return join_inner_end(&through, self, leaf, keep_outer_end(self, kept, count));
    append_frames(self, kept, self->steps, count);
    stack_trace trace = {.depth = self->depth, .kept = kept, .unasked = through.unasked};
    if (UNLIKELY(through.fragile || trace.depth == 0))
        self->depth = 0;
    else
        trace.id = remember(self, place);
    return trace;
}
