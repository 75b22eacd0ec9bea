/* What the recorder knows of one thread of the program. A thread has a second ring while a signal
 * handler interrupts a hook, and its rings share one view. */
#pragma once

#include "recorder/tracking/heap.h"

typedef struct {
    uint32_t id;    /* in the catalog; 0 until the thread has introduced itself */
    uint32_t scope; /* its current span call; scopes.c keeps this, and holds a reference */
    struct process_blocks *process;

    /* Kept by blocks.c. */
    uint64_t newest_number, newest_size; /* of its last allocation */
    uint32_t may_outgrow; /* the origin of that allocation, until the thread frees something */
    uint64_t reallocating_address; /* of the old block of a realloc under way, or 0 */
    block reallocating;

    /* Kept by mappings.c: the old range of an mremap under way. */
    uint64_t remapping_start;
    block remapping;

    uint32_t inherited_scope; /* in which it was started; scopes.c holds a reference */
} thread_view;
