/* Which thread has which producer.
 *
 * A producer is all that a thread needs to record events: a lane, and its private caches. A signal
 * handler that interrupts a hook finds the thread's producer busy, and takes another. A producer
 * outlives its thread and is then given to a new one, so the last frees of a dying thread count
 * too. A forked child finds its parent's producers zeroed. */
#pragma once

#include "preload/record/names.h"
#include "preload/record/span_table.h"
#include "preload/unwind/stack.h"

typedef struct producer {
    lane lane;
    uint32_t first_of_thread; /* the number of its thread's first producer */
    struct producer *next_interrupted;
    struct producer *next_retired;
    uintptr_t retired_from; /* the thread pointer of its last writer */
    span_batch free_spans, retired_spans;
    name_cache names;
    stack_memory stacks;
    uint8_t called[WIRE_STACK_IDS]; /* by stack: the last RECORD_FUNCTION */
} producer;

/* Gives this thread a producer that is not busy, and makes it the thread's current one. Returns
 * NULL if nothing can be recorded. Runs under shim_guarded. */
producer *pool_take(void);

/* A signal handler may fork, and return in the child into the hook that it interrupted. Call the
 * first before a fork, and then the second in the parent. The third gives such hooks a ring that
 * leads nowhere; it runs in the child, under shim_guarded. */
void pool_keep_interrupted(void);
void pool_release_interrupted(void);
void pool_orphan_interrupted(void);

/* Lets go of the rings of a run that has ended. Other threads must be stopped. Returns false, and
 * does nothing, if one of them is in the middle of an event. Runs under shim_guarded. */
bool pool_retire(void);
