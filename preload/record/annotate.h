/* Tells the recorder what it needs to know of the program's memory, if the run inspects. */
#pragma once

#include "common/wire/inspect.h"
#include "preload/record/producer.h"

ALWAYS_INLINE void annotate(wire_annotation kind, const void *start, size_t size)
{
    if (UNLIKELY(shim.inspects))
        producer_post(&(message){MESSAGE_ANNOTATE, .arguments = {kind, (uintptr_t)start, size}});
}

/* The same for a thread that may hold the allocator's locks. It must not wait for an inspection to
 * end, since that waits for the reallocs under way. */
ALWAYS_INLINE void annotate_holding_locks(wire_annotation kind, uint64_t start, size_t size)
{
    bool was_in_allocator = this_thread.in_allocator;
    this_thread.in_allocator = true;
    annotate(kind, (const void *)start, size);
    this_thread.in_allocator = was_in_allocator;
}
