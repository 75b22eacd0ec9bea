#include "preload/core/gate.h"

enum { REALLOC_POLL_NS = 100000 };

/* The gate is the head of the list of its waiters, and is NULL while it is open. The gate and the
 * count of reallocs are sequentially consistent: either a thread that enters realloc sees the
 * closed gate, or the thread that closed it sees the count. */

static gate_waiter end_of_list;

bool gate_close(void)
{
    gate_waiter *open = NULL;
    if (!atomic_compare_exchange_strong_explicit(&shim.process->gate, &open, &end_of_list,
                                                 memory_order_seq_cst, memory_order_seq_cst))
        return false;
    this_thread.keeps_gate = true;
    return true;
}

void gate_open(void)
{
    this_thread.keeps_gate = false;
    gate_waiter *next = atomic_exchange_explicit(&shim.process->gate, NULL, memory_order_seq_cst);
    while (next != NULL && next != &end_of_list) {
        _Atomic uint32_t *released = &next->released;
        next = next->next;
        /* Pairs with the waiter's acquire, after which its place on the stack is gone. */
        atomic_store_explicit(released, true, memory_order_release);
        system_wake(released);
    }
}

const gate_waiter *gate_waiters(void)
{
    return atomic_load_explicit(&shim.process->gate, memory_order_seq_cst);
}

bool gate_await_reallocs(uint64_t timeout_ns)
{
    uint64_t deadline_ns = system_now_ns() + timeout_ns;
    for (uint32_t count;
         (count = atomic_load_explicit(&shim.process->reallocs, memory_order_seq_cst)) != 0;) {
        if (this_thread.realloc_depth > 0 || system_now_ns() > deadline_ns)
            return false;
        system_wait(&shim.process->reallocs, count, REALLOC_POLL_NS);
    }
    return true;
}

static bool may_wait(void)
{
    return !this_thread.keeps_gate && !this_thread.guarded && this_thread.realloc_depth == 0;
}

void gate_wait(void);

/* Signals are blocked, since a handler could jump out and leave the list with a dead entry. */
DEFINE_SPILLING(void, gate_wait, uintptr_t stack_start)
{
    gate_waiter self = {.stack_start = stack_start,
                        .thread_pointer = arch_thread_pointer(),
                        .tid = (int32_t)SYSCALL(gettid)};
    uint64_t mask = shim_block_signals();
    self.next = atomic_load_explicit(&shim.process->gate, memory_order_relaxed);
    /* Publishes `self` to gate_waiters and gate_open. */
    while (self.next != NULL &&
           !atomic_compare_exchange_weak_explicit(&shim.process->gate, &self.next, &self,
                                                  memory_order_seq_cst, memory_order_relaxed))
        continue;
    while (self.next != NULL && !atomic_load_explicit(&self.released, memory_order_acquire))
        SYSCALL(futex, &self.released, FUTEX_WAIT, 0, NULL);
    system_restore_signals(mask);
}

/* The child of vfork does not wait at the gate. Its parent cannot be stopped until the child has
 * called exec or exited. */
static bool must_wait(void)
{
    return gate_waiters() != NULL && SYSCALL(getpid) == shim.process->pid;
}

static void answer_knock(void)
{
    const wire_segment *header = shim.process->first_segment;
    if (header != NULL && atomic_load_explicit(&header->knocked, memory_order_relaxed))
        shim.answer_knock();
}

void gate_pass(void)
{
    if (!may_wait() || this_thread.in_allocator)
        return;
    answer_knock();
    if (must_wait())
        gate_wait();
}

void gate_enter_realloc(void)
{
    bool waits = may_wait();
    if (waits)
        answer_knock();
    for (;; gate_wait()) {
        this_thread.realloc_depth++;
        atomic_fetch_add_explicit(&shim.process->reallocs, 1, memory_order_seq_cst);
        if (!waits || !must_wait())
            return;
        gate_leave_realloc();
    }
}

void gate_leave_realloc(void)
{
    /* The realloc may have begun before an attach that inspects. */
    if (this_thread.realloc_depth == 0)
        return;
    atomic_fetch_sub_explicit(&shim.process->reallocs, 1, memory_order_seq_cst);
    this_thread.realloc_depth--;
}
