#include "preload/hooks/nesting.h"

#include "preload/record/producer.h"
#include "preload/unwind/rules.h"
#include "preload/unwind/walk.h"

/* Bounds the search for a hook's frame, since an allocator that reports its own calls has none on
 * the stack. */
enum { MOST_FRAMES = 32 };

__thread bool nesting_may_be_in_new;

bool nesting_search_stack(frame_registers caller)
{
    producer *self = producer_enter();
    if (self == NULL)
        return this_thread.in_allocator;
    address_range hooks = shim_object_range(&shim);
    walker walk = walk_begin(&self->stacks.bounds, caller.sp);
    bool in_handler = false;
    for (int depth = 0; depth < MOST_FRAMES && !range_holds(hooks, caller.ip); depth++) {
        in_handler = rules_find(caller.ip)->kind == RULE_SIGNAL;
        if (in_handler || !walk_step(&walk, &(frame_step){.at = caller}, &caller))
            break;
    }
    producer_leave(self);
    return !in_handler && (this_thread.in_allocator || range_holds(hooks, caller.ip));
}
