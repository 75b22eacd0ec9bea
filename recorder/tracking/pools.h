/* The blocks that one process reports with heapprof_pool_alloc. Each pool has its own addresses. */
#pragma once

#include "recorder/tracking/accounts.h"

typedef struct {
    const char *name;
    heap *blocks;
} pool;

typedef ARRAY(pool) pool_list;

/* `name` is a string of the catalog. */
void pools_allocate(event_accounts *accounts, pool_list *pools, const thread_view *view,
                    uint32_t stack, const char *name, uint64_t address, uint64_t size);
void pools_release(event_accounts *accounts, pool_list *pools, const thread_view *view,
                   const char *name, uint64_t address);

/* Empties the list of a process that has ended. Its blocks stay live in the figures. */
void pools_drop(span_tracker *spans, pool_list *pools);
