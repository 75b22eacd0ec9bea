#include "recorder/tracking/pools.h"

#include "recorder/tracking/blocks.h"

static heap *pool_named(pool_list *pools, const char *name)
{
    pool *found = ARRAY_FIND(*pools, item->name == name);
    if (found == NULL)
        *(found = ARRAY_PUSH(*pools)) = (pool){name, heap_create()};
    return found->blocks;
}

void pools_release(event_accounts *accounts, pool_list *pools, const thread_view *view,
                   const char *name, uint64_t address)
{
    block freed;
    if (heap_release(pool_named(pools, name), address, &freed))
        blocks_emit_free(accounts, view, &freed, 0);
}

void pools_allocate(event_accounts *accounts, pool_list *pools, const thread_view *view,
                    uint32_t stack, const char *name, uint64_t address, uint64_t size)
{
    /* An arena that is reset hands its addresses out again, with no free between. */
    pools_release(accounts, pools, view, name, address);
    uint32_t origin_id = blocks_charge(accounts, view, stack, ORIGIN_POOL, name).origin;
    block added = blocks_emit_non_heap(accounts, view, origin_id, view->scope, size, 0);
    heap_insert(pool_named(pools, name), address, &added);
}

void pools_drop(span_tracker *spans, pool_list *pools)
{
    ARRAY_FREE_WITH(*pools, blocks_drop_table(spans, item->blocks));
}
