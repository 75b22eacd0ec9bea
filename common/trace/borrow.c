#include "common/trace/borrow.h"

/* A call that makes no system call for this long may be spinning on a stopped thread's lock. */
#define SPIN_PATIENCE_NS ((uint64_t)100000000)

enum { GET_RSEQ_CONFIGURATION = 0x420f }; /* a request to ptrace, which older headers lack */

/* All but the signals of faults, and the one by which glibc changes the ids of all threads. Its
 * sender waits for this thread, with a lock that dlopen needs. */
static uint64_t signals_to_hold(void)
{
    static const int passed[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS, __SIGRTMIN + 1};
    uint64_t mask = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        mask &= ~((uint64_t)1 << (passed[i] - 1));
    return mask;
}

static bool is_about_to_wait(const traced_thread *thread)
{
    cpu_syscall call = thread->call;
    return call.number == SYS_sched_yield ||
           (call.number == SYS_futex && (call.arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAKE);
}

static void release_others(borrowed_thread *self)
{
    if (self->may_need_others && !self->others_released) {
        self->others_released = true;
        tracer_release(self->process, self->thread);
    }
}

/* Gives a thread the registers that were set up for it. They come first, since without a tracer
 * only the frame that they lead to would restore the mask. */
static bool take_over(traced_thread *thread, uint64_t held_signals)
{
    thread->borrowed = true;
    return tracer_write_registers(thread) &&
           ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof held_signals, &held_signals) == 0;
}

long borrow_syscall(borrowed_thread *self, cpu_syscall call)
{
    traced_thread *thread = self->thread;
    if (thread->status != THREAD_STOPPED)
        return -ESRCH;
    cpu_begin_syscall(&thread->registers, self->frame, &call, self->process->stubs);
    if (!take_over(thread, UINT64_MAX))
        return -ESRCH;
    long result = RESTART_FIRST;
    for (bool is_inside = false; cpu_result_restarts(result);) {
        tracer_run_to_syscall(thread);
        tracer_wait(self->process, thread, UINT64_MAX);
        if (thread->status == THREAD_GONE || thread->status == THREAD_FAULTED)
            return -ESRCH;
        if (thread->status == THREAD_AT_SYSCALL && !(is_inside = !is_inside))
            result = thread->call.result;
    }
    return tracer_halt(self->process, thread, UINT64_MAX) ? result : -ESRCH;
}

bool borrow_call(borrowed_thread *self, uint64_t function,
                 const uint64_t arguments[CPU_CALL_ARGUMENTS], uint64_t *result)
{
    traced_thread *thread = self->thread;
    if (thread->status != THREAD_STOPPED)
        return false;
    cpu_begin_call(&thread->registers, self->frame, function, arguments, self->process->stubs);
    if (!take_over(thread, signals_to_hold()))
        return false;
    do {
        tracer_run_to_syscall(thread);
        while (!tracer_wait(self->process, thread, system_now_ns() + SPIN_PATIENCE_NS))
            release_others(self);
        if (thread->status == THREAD_GONE || thread->status == THREAD_FAULTED)
            return false;
        if (is_about_to_wait(thread))
            release_others(self);
    } while (!cpu_call_has_returned(&thread->registers, self->process->stubs, result));
    return thread->status == THREAD_STOPPED || tracer_halt(self->process, thread, UINT64_MAX);
}

bool borrow_abort_sequence(const tracer *process, traced_thread *thread)
{
    struct {
        uint64_t address, rest[2];
    } registered = {0};
    struct {
        uint64_t processor, sequence;
    } area;
    struct {
        uint64_t flags, start, length, abort;
    } sequence;
    if (SYSCALL(ptrace, GET_RSEQ_CONFIGURATION, thread->tid, sizeof registered, &registered) < 0)
        return false;
    if (!tracer_read(process, registered.address, &area, sizeof area) ||
        !tracer_read(process, area.sequence, &sequence, sizeof sequence) ||
        cpu_pc(&thread->registers) - sequence.start >= sequence.length)
        return true;
    cpu_pc(&thread->registers) = sequence.abort;
    return tracer_write_registers(thread);
}

bool borrow_write_frame(borrowed_thread *self)
{
    const tracer *process = self->process;
    self->frame = cpu_write_frame(process->memory, &self->saved, self->scratch, process->stubs);
    return self->frame != 0;
}

bool borrow_begin(borrowed_thread *out, tracer *process, traced_thread *thread, uint64_t stack_top,
                  uint64_t errno_function)
{
    *out = (borrowed_thread){.process = process,
                             .thread = thread,
                             .call = thread->call,
                             .was_cut_short = thread->is_cut_short};
    cpu_context *saved = &out->saved;
    saved->registers = thread->registers;
    out->scratch = (stack_top - BORROW_SCRATCH_BYTES) & -(uint64_t)16;
    uint64_t address = 0;
    if (ptrace(PTRACE_GETSIGMASK, thread->tid, sizeof(uint64_t), &saved->signal_mask) != 0 ||
        !cpu_save_vectors(thread->tid, saved) ||
        !tracer_write(process, process->stubs, cpu_stubs, sizeof cpu_stubs) ||
        !borrow_write_frame(out))
        return false;
    if (errno_function != 0 &&
        (!borrow_call(out, errno_function, (uint64_t[CPU_CALL_ARGUMENTS]){0}, &address) ||
         !tracer_read(process, address, &out->saved_errno, sizeof out->saved_errno)))
        return false;
    out->errno_address = address;
    return true;
}

void borrow_end(borrowed_thread *self)
{
    traced_thread *thread = self->thread;
    if (!thread->borrowed || thread->status == THREAD_GONE)
        return;
    if (self->errno_address != 0)
        tracer_write(self->process, self->errno_address, &self->saved_errno, sizeof(int));
    cpu_restore_vectors(thread->tid, &self->saved);
    ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof(uint64_t), &self->saved.signal_mask);
    thread->registers = self->saved.registers;
    thread->call = self->call;
    thread->is_cut_short = self->was_cut_short;
    tracer_write_registers(thread);
    thread->stepped_back = !cpu_kernel_restarts_on_request && tracer_is_restarting(thread);
    thread->borrowed = false;
    thread->status = THREAD_STOPPED; /* releasing it drops the signal of a fault */
}
