/* Tells the recorder of each fork, if the run inspects, so that it knows the child's older blocks.
 */
#include "preload/record/annotate.h"
#include "preload/record/join.h"

/* Names this thread's fork within the run. The child inherits it. */
static __thread uint64_t key;

void fork_begins(void)
{
    static _Atomic uint32_t count; /* relaxed, as it only has to give distinct numbers */
    if (!shim.inspects || !following(FOLLOW_RUN))
        return;
    join_if_forked();
    key = (uint64_t)shim.process->id << 32 |
          atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
    if (shim.control->children)
        annotate_holding_locks(ANNOTATE_FORK_BEGINS, key, 0);
}

void fork_ends_in_parent(void)
{
    annotate_holding_locks(ANNOTATE_FORK_ENDS, key, 0);
}

void fork_ends_in_child(void)
{
    join_if_forked();
    annotate_holding_locks(ANNOTATE_FORKED, key, 0);
}
