/* Checks the fast unwinder against a full unwind by libunwind, for HEAPPROF_VERIFY. */
#pragma once

#include "preload/unwind/stack.h"

/* Each returns whether the frames are right. They must still be on the calling thread's stack. */
bool verify_remembered(const stack_memory *memory, const remembered_stack *found);
bool verify_walked(const walked_frame *frames, uint32_t depth);
