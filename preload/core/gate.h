/* Holds the heap still for an inspection. While one thread has the gate closed, the others wait at
 * their next event or realloc.
 *
 * No thread may be stopped inside realloc. The recorder would not know where the contents of its
 * block are, and what they point to would seem lost. So reallocs are counted in and out. */
#pragma once

#include "preload/core/shim.h"

/* A thread that waits at the gate, with its signals blocked. This lies on its stack. */
typedef struct gate_waiter {
    struct gate_waiter *next; /* one that came earlier; the last stands for no thread */
    uintptr_t stack_start;    /* its registers are saved from there up */
    uintptr_t thread_pointer;
    int32_t tid;
    _Atomic uint32_t released; /* a futex; gate_open releases it, and the waiter acquires it */
} gate_waiter;

/* Returns false if another thread has closed it. */
bool gate_close(void);
void gate_open(void);

/* The newest of the waiters, or NULL if the gate is open. */
const gate_waiter *gate_waiters(void);

/* Waits for the reallocs that were under way when the gate closed. Returns whether they ended. */
bool gate_await_reallocs(uint64_t timeout_ns);

/* Takes an inspection that the recorder has knocked for, and waits while another thread has the
 * gate closed. Does neither if this thread may hold a lock. */
void gate_pass(void);

/* Call around a realloc, if the run inspects. Calls may nest. */
void gate_enter_realloc(void);
void gate_leave_realloc(void);
