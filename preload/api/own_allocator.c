#include "preload/api/own_allocator.h"

#include "common/wire/patch_plan.h"
#include "preload/bind/start.h"
#include "preload/hooks/heap.h"
#include "preload/record/announce.h"

/* A heapprof_heap_call is one of these, or else the header that begin_realloc returned. */
enum { NOT_COUNTED, REPLACES_NOTHING };

/* The token of the run whose recorder knows of the allocator. Its release in `introduce` pairs with
 * the acquire in `enter`, so a thread that sees it also sees that hooks expect nested calls. */
static _Atomic uint64_t introduced_to;

typedef struct {
    lane *out;
    const void *caller;
} introduction;

/* Tells the recorder that the caller's module reports its own calls. An allocator that was found in
 * that module is then no blind spot. */
static void introduce(void *argument)
{
    const introduction *self = argument;
    switch_expect_nesting();
    atomic_store_explicit(&introduced_to, shim.control->token, memory_order_release);
    if (!modules_track((uintptr_t)self->caller))
        return;
    announce_modules_slowly(self->out);
    lane_send(self->out,
              &(message){MESSAGE_PATCHED,
                         .arguments = {shim_object_range(self->caller).start, PATCH_REPORTS}});
}

static NOINLINE void introduce_slowly(const void *caller)
{
    ENTERED producer *owner = producer_enter();
    if (owner != NULL)
        shim_guarded(introduce, &(introduction){&owner->lane, caller});
}

ALWAYS_INLINE bool enter(void)
{
    if (!start_and_follow(FOLLOW_RUN) || this_thread.in_allocator)
        return false;
    if (UNLIKELY(atomic_load_explicit(&introduced_to, memory_order_acquire) != shim.control->token))
        introduce_slowly(__builtin_return_address(0));
    this_thread.in_allocator = true;
    return true;
}

heapprof_heap_call own_allocator_begin(const void *old)
{
    if (!enter())
        return NOT_COUNTED;
    uint64_t replaced = begin_realloc(old);
    return replaced != 0 ? replaced : REPLACES_NOTHING;
}

heapprof_heap_call own_allocator_begin_free(const void *block)
{
    if (!enter())
        return NOT_COUNTED;
    if (block != NULL)
        record_free(block);
    return REPLACES_NOTHING;
}

void own_allocator_end(heapprof_heap_call call, const void *block, size_t size)
{
    if (call != NOT_COUNTED)
        finish_realloc(call != REPLACES_NOTHING ? call : 0, leave_allocator((void *)block), size,
                       block == NULL && size != 0, ARCH_CALLER());
}
