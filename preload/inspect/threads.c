#include "preload/inspect/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>

#include "common/wire/chars.h"
#include "common/wire/thread_files.h"

/* How long a thread is waited for. One that blocks the signal mostly does so for a moment only. */
enum {
    PATIENCE_ASLEEP_NS = 20000000,
    PATIENCE_RUNNING_NS = 200000000,
    PATIENCE_SIGNALLED_NS = 2000000000,
    PASS_NS = 500000,
};

/* Lies on the stack of a stopped thread. They form a list, whose head is NULL unless threads are
 * being stopped. Each push is a release, which the acquires of the stopping thread pair with. */
typedef struct stopped_thread {
    struct stopped_thread *next;
    const ucontext_t *context;
    uintptr_t thread_pointer;
    int32_t tid;
    uint32_t index;
    _Atomic uint32_t released; /* a futex */
} stopped_thread;

static stopped_thread end_of_list;

typedef struct {
    wire_window *window;
    uint32_t pass, next_index;
    uint64_t patience_ns; /* the longest that any thread of this pass deserves */
    const stopped_thread *noted;
} stopping;

bool threads_visit(void (*visit)(void *context, int32_t tid), void *context)
{
    _Alignas(8) char entries[4096] = "";
    long own = SYSCALL(gettid);
    long folder = SYSCALL(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool found_own = false;
    for (long length; (length = SYSCALL(getdents64, folder, entries, sizeof entries)) > 0;) {
        for (const struct dirent64 *entry = (const void *)entries;
             (const char *)entry < entries + length;
             entry = (const void *)((const char *)entry + entry->d_reclen)) {
            int32_t tid = 0;
            for (const char *digit = entry->d_name; *digit >= '0'; digit++)
                tid = tid * 10 + *digit - '0';
            found_own |= tid == own;
            if (tid != 0 && tid != own)
                visit(context, tid);
        }
    }
    SYSCALL(close, folder);
    /* If not, /proc belongs to another pid namespace. */
    return found_own;
}

void threads_describe(wire_thread *out, const ucontext_t *context)
{
    out->stopped = true;
    out->stack_start = arch_context_sp(context) - ARCH_RED_ZONE_BYTES;
    arch_context_registers(context, out->registers);
    out->vector_state.start = arch_context_vectors(context, &out->vector_state.size);
}

void threads_wait_stopped(const ucontext_t *context, uint32_t index)
{
    stopped_thread self = {.context = context,
                           .thread_pointer = arch_thread_pointer(),
                           .tid = (int32_t)SYSCALL(gettid),
                           .index = index};
    self.next = atomic_load(&shim.process->stopped);
    do {
        if (self.next == NULL)
            return;
    } while (!atomic_compare_exchange_weak(&shim.process->stopped, &self.next, &self));
    /* With a timeout, this wait could replace the deadline of the call that was interrupted. */
    while (!atomic_load_explicit(&self.released, memory_order_acquire))
        SYSCALL(futex, &self.released, FUTEX_WAIT, 0, NULL);
}

void threads_release(void)
{
    stopped_thread *next = atomic_exchange(&shim.process->stopped, NULL);
    while (next != NULL && next != &end_of_list) {
        _Atomic uint32_t *released = &next->released;
        next = next->next;
        atomic_store_explicit(released, true, memory_order_release);
        system_wake(released);
    }
}

/* Threads are listed in the same order each time, so the search starts at `first`. */
static wire_thread *find_thread(wire_window *window, int32_t tid, uint32_t first)
{
    for (uint32_t i = 0; i < window->thread_count; i++)
        if (window->threads[(first + i) % window->thread_count].tid == tid)
            return &window->threads[(first + i) % window->thread_count];
    if (window->thread_count == WINDOW_THREADS)
        return NULL;
    window->threads[window->thread_count].tid = tid;
    return &window->threads[window->thread_count++];
}

static void note_arrivals(stopping *self)
{
    const stopped_thread *newest = atomic_load(&shim.process->stopped);
    for (const stopped_thread *next = newest; next != self->noted; next = next->next) {
        wire_thread *thread = find_thread(self->window, next->tid, next->index);
        if (thread == NULL)
            continue;
        thread->thread_pointer = next->thread_pointer;
        threads_describe(thread, next->context);
    }
    self->noted = newest;
}

static void stop_thread(void *context, int32_t tid)
{
    stopping *self = context;
    wire_thread *thread = find_thread(self->window, tid, self->next_index);
    if (thread == NULL)
        return;
    uint32_t index = (uint32_t)(thread - self->window->threads);
    self->next_index = index + 1;
    if (thread->stopped)
        return;
    thread_status status = thread_read_status(shim.process->pid, tid);
    if (status.dead)
        return;
    thread->last_seen = self->pass;
    bytes_copy(thread->name, status.name, sizeof thread->name);
    if (!thread->signalled && !status.blocks_signal)
        thread->signalled = inspect_signal_send(shim.process->pid, tid, SIGNAL_STOP, index,
                                                thread_read_hint(shim.process->pid, tid));
    uint64_t patience_ns = thread->signalled ? PATIENCE_SIGNALLED_NS
                           : status.running  ? PATIENCE_RUNNING_NS
                                             : PATIENCE_ASLEEP_NS;
    if (patience_ns > self->patience_ns)
        self->patience_ns = patience_ns;
}

static void drop_ended(wire_window *window, uint32_t last_pass)
{
    for (uint32_t i = window->thread_count; i-- > 0;) {
        wire_thread *thread = &window->threads[i];
        if (!thread->stopped && thread->last_seen != last_pass)
            *thread = window->threads[--window->thread_count];
        else if (!thread->stopped && thread->tid == shim.process->pid)
            thread->thread_pointer = shim.main_thread;
    }
}

bool threads_stop(wire_window *window)
{
    stopping self = {.window = window, .noted = &end_of_list};
    uint64_t start_ns = system_now_ns();
    atomic_store(&shim.process->stopped, &end_of_list);
    /* A pass that finds all of them stopped is the last, since only they could start another. */
    for (;;) {
        self.pass++;
        self.patience_ns = 0;
        note_arrivals(&self);
        if (!threads_visit(stop_thread, &self))
            return shim_is_alone();
        if (self.patience_ns == 0 || system_now_ns() - start_ns > self.patience_ns)
            break;
        system_wait(&end_of_list.released, 0, PASS_NS);
    }
    note_arrivals(&self);
    drop_ended(window, self.pass);
    return true;
}
