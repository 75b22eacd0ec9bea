/* Checks the fast unwinder against a full unwind by libunwind, for HEAPPROF_VERIFY. */
#include "preload/unwind/stack.h"

#include "preload/unwind/cfi.h"

typedef struct {
    uintptr_t registers[ARCH_REGISTERS];
    const walked_frame *frames; /* what is compared: either these, or `found` */
    const remembered_stack *found;
    const check_group *group; /* of `found`, with its next check at `next` */
    uint32_t next;
    uintptr_t leaf_sp;
    uint32_t left; /* frames not yet matched */
    bool started, wrong;
} comparison;

/* Returns the next check of the remembered stack, or NULL. */
static const slot_check *take_check(comparison *self)
{
    if (self->group == NULL)
        return NULL;
    const slot_check *check = &self->group->checks[self->next++];
    if (self->next == STACK_GROUP_CHECKS || check[1].slot == check->slot) {
        self->group = self->group->outer;
        self->next = 0;
    }
    return check;
}

/* The fast walk adds one to the address of an interrupted instruction. */
static bool compare_frame(void *context, uintptr_t ip, uintptr_t sp)
{
    comparison *self = context;
    bool is_leaf = !self->started;
    if (is_leaf && sp != self->leaf_sp)
        return true;
    self->started = true;
    if (self->found == NULL) {
        const walked_frame *frame = self->left > 0 ? &self->frames[--self->left] : NULL;
        self->wrong = frame == NULL || frame->at.sp != sp || frame->at.ip - ip > 1;
    } else if (is_leaf) {
        self->wrong = self->found->ip != ip;
    } else {
        /* Between two return addresses lie at most a saved frame pointer and a saved CFA. */
        self->wrong = true;
        for (int i = 0; i < STACK_CHECKS_PER_FRAME && self->wrong && self->group != NULL; i++)
            self->wrong = arch_code_address(take_check(self)->value) != ip;
    }
    return !self->wrong;
}

static void compare(void *context)
{
    comparison *self = context;
    bool lacked_data = cfi_walk(self->registers, compare_frame, self, NULL);
    /* A remembered stack also holds what showed that its outermost frame has no caller. */
    uint32_t spare = self->found != NULL ? STACK_CHECKS_PER_FRAME - 1 : 0;
    while (take_check(self) != NULL)
        self->left++;
    self->wrong |= !self->started || (!lacked_data && self->left > spare);
}

static NOINLINE bool matches_full_unwind(comparison *self)
{
    ARCH_SAVE_REGISTERS(self->registers);
    shim_guarded(compare, self);
    return !self->wrong;
}

bool verify_remembered(const stack_memory *memory, const remembered_stack *found)
{
    comparison self = {.found = found, .group = &found->innermost, .leaf_sp = found->sp};
    if (found->innermost.checks[0].slot == &memory->leaf_bp)
        take_check(&self);
    return matches_full_unwind(&self);
}

bool verify_walked(const walked_frame *frames, uint32_t depth)
{
    SHIM_ASSERT(depth > 0);
    return matches_full_unwind(
        &(comparison){.frames = frames, .leaf_sp = frames[depth - 1].at.sp, .left = depth});
}
