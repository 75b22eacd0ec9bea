/* Makes calls on a stopped thread of the program, and gives the thread back as it was.
 *
 * Each call returns into a signal frame that holds the thread's own state. So even if the tracer is
 * killed, the thread finishes the call and goes on where it was. */
#pragma once

#include "common/trace/tracer.h"

enum { BORROW_SCRATCH_BYTES = 4608 };

typedef struct {
    tracer *process;
    traced_thread *thread;
    cpu_context saved;
    cpu_syscall call; /* the system call that the thread was in */
    bool was_cut_short;
    uint64_t scratch; /* memory on its stack, for arguments */
    uint64_t frame, errno_address;
    int saved_errno;
    /* Whether a call that waits may be waiting for another thread, which must then be released. */
    bool may_need_others;
    bool others_released;
} borrowed_thread;

/* The kernel aborts a restartable sequence only if it finds the thread still inside on its way
 * back. That is not so once the thread has been borrowed or moved. Returns false if the kernel does
 * not tell where a thread's sequence is, as before Linux 5.13. */
bool borrow_abort_sequence(const tracer *process, traced_thread *thread);

/* The calls run below `stack_top`. `errno_function` is libc's __errno_location, or 0 if only system
 * calls follow. Whatever the result, call borrow_end afterwards. */
bool borrow_begin(borrowed_thread *out, tracer *process, traced_thread *thread, uint64_t stack_top,
                  uint64_t errno_function);

/* Call after changing the saved registers. */
bool borrow_write_frame(borrowed_thread *self);

/* Returns false if the call crashed, or the process is gone. */
bool borrow_call(borrowed_thread *self, uint64_t function,
                 const uint64_t arguments[CPU_CALL_ARGUMENTS], uint64_t *result);

/* Makes a system call that does not sleep. Returns its result, or -ESRCH if the thread is lost. */
long borrow_syscall(borrowed_thread *self, cpu_syscall call);

void borrow_end(borrowed_thread *self);
