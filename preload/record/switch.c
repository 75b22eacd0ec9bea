#include "preload/record/switch.h"

#include "preload/record/coz.h"

typedef struct {
    lane *out;
    bool on;
} switch_request;

static uint32_t flags_for(bool on)
{
    return on ? shim.follow_when_on : FOLLOW_STOPPED;
}

/* Under the lock, so that the recorder hears of switches in the order in which they happen. */
static void flip(void *argument)
{
    const switch_request *request = argument;
    if (request->on == following(FOLLOW_ALLOCATIONS))
        return;
    coz_report(request->out);
    message content = {MESSAGE_SWITCH, .arguments = {request->on}};
    /* The exchange below pairs with nothing. It must only not undo a run_stop_following. */
    uint32_t follow = atomic_load_explicit(&shim.follow, memory_order_seq_cst);
    /* A stop is sent before the flags are cleared, and a start after they are set, so that no event
     * is missed while the recorder takes recording to be on. */
    if (!request->on)
        lane_send(request->out, &content);
    while (follow & FOLLOW_RUN &&
           !atomic_compare_exchange_weak_explicit(
               &shim.follow, &follow, (follow & ~flags_for(!request->on)) | flags_for(request->on),
               memory_order_seq_cst, memory_order_seq_cst))
        continue;
    if (request->on)
        lane_send(request->out, &content);
}

void switch_set(lane *out, bool on)
{
    shim_guarded(flip, &(switch_request){out, on});
}

static void follow_latest(void *out)
{
    if (!switch_is_due())
        return;
    uint32_t switches = atomic_load_explicit(&shim.control->switches, memory_order_relaxed);
    flip(&(switch_request){out, switches & 1});
    /* Last, so that other threads come here, and wait for the lock, until the flags are right. */
    atomic_store_explicit(&shim.switches_followed, switches, memory_order_release);
}

void switch_follow(lane *out)
{
    shim_guarded(follow_latest, out);
}

void switch_expect_nesting(void)
{
    shim.glibc_alone = false;
    uint32_t slow = ~(uint32_t)(FOLLOW_EVERY_BLOCK | FOLLOW_SOME_BLOCKS);
    shim.follow_when_on &= slow;
    /* Relaxed: whatever lets a thread call that allocator is ordered after this. */
    atomic_fetch_and_explicit(&shim.follow, slow, memory_order_relaxed);
}

uint32_t switch_first_flags(void)
{
    uint32_t switches = atomic_load_explicit(&shim.control->switches, memory_order_relaxed);
    atomic_store_explicit(&shim.switches_followed, switches, memory_order_relaxed);
    return FOLLOW_RUN | flags_for(switches != 0 ? switches & 1 : shim.control->started);
}
