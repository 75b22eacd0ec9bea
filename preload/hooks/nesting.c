#include "preload/hooks/nesting.h"

#include "preload/record/record.h"
#include "preload/unwind/walk.h"

/* Bounds the search for a hook's frame, since an allocator that reports its own calls has none on
 * the stack. */
enum { MOST_FRAMES = 32 };

__thread size_t nesting_new_bytes;

/* Moves `*caller` out to the frame of a hook, if there is one. */
static bool find_hook(frame_registers *caller)
{
    ENTERED producer *self = producer_enter();
    if (self == NULL)
        return this_thread.in_allocator;
    address_range hooks = shim_object_range(&shim);
    walker walk = walk_begin(&self->stacks.bounds, caller->sp);
    bool in_handler = false;
    for (int depth = 0; depth < MOST_FRAMES && !range_holds(hooks, caller->ip); depth++) {
        in_handler = rules_find(caller->ip)->kind == RULE_SIGNAL;
        if (in_handler || !walk_step(&walk, &(frame_step){.at = *caller}, caller))
            break;
    }
    return !in_handler && (this_thread.in_allocator || range_holds(hooks, caller->ip));
}

bool nesting_search_stack(frame_registers caller)
{
    return find_hook(&caller);
}

int nesting_on_throw(void)
{
    enum { CONTINUE_UNWINDING = 8 };
    frame_registers caller = ARCH_CALLER();
    size_t size = nesting_new_bytes;
    nesting_new_bytes = 0;
    if (size != 0 && find_hook(&caller))
        record_failure_of(size, caller);
    return CONTINUE_UNWINDING;
}
