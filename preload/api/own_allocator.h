/* The calls by which an allocator that cannot be patched reports its blocks: see heapprof.h. */
#pragma once

#include "heapprof.h"

heapprof_heap_call own_allocator_begin(const void *old);
heapprof_heap_call own_allocator_begin_free(const void *block);
void own_allocator_end(heapprof_heap_call call, const void *block, size_t size);
