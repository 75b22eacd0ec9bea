#include "preload/inspect/threads.h"

#include <dirent.h>

#include "common/wire/thread_files.h"
#include "preload/core/gate.h"

enum {
    /* How long a thread that was not stopped is given to come to the gate. */
    PATIENCE_ASLEEP_NS = 20000000,
    PATIENCE_RUNNING_NS = 200000000,
    PASS_NS = 500000,
    RELEASE_PATIENCE_NS = 1000000000, /* runs out only if the tracer was killed */
};

typedef struct {
    wire_window *window;
    uint32_t pass, next_index;
    uint64_t patience_ns; /* the longest that any thread of this pass deserves */
} listing;

typedef struct {
    lane *out;
    int window_id;
    uint64_t signal_mask; /* from shim_block_signals */
} stop_request;

/* Runs guarded, so that no other thread is stopped with the shim's lock. */
static void ask_guarded(void *argument)
{
    const stop_request *request = argument;
    system_restore_signals(request->signal_mask);
    lane_request(request->out, &(message){REQUEST_STOP, .arguments = {(uint64_t)request->window_id,
                                                                      (uint64_t)SYSCALL(gettid)}});
}

static void ask_to_stop(lane *out, int window_id)
{
    stop_request request = {out, .window_id = window_id};
    SYSCALL(rt_sigprocmask, SIG_BLOCK, NULL, &request.signal_mask, sizeof request.signal_mask);
    shim_guarded(ask_guarded, &request);
}

void threads_stop(lane *out, wire_window *window, int window_id)
{
    atomic_store_explicit(&window->wants_hold, true, memory_order_relaxed);
    ask_to_stop(out, window_id);
}

void threads_park(lane *out)
{
    ask_to_stop(out, -1);
}

/* Waits until the tracer has released the other threads. Until then, this thread would get the
 * signals that were meant for them. */
void threads_release(wire_window *window)
{
    uint64_t deadline_ns = system_now_ns() + RELEASE_PATIENCE_NS;
    atomic_store_explicit(&window->wants_hold, false, memory_order_relaxed);
    system_wake(&window->wants_hold);
    while (atomic_load_explicit(&window->is_held, memory_order_relaxed) &&
           system_now_ns() < deadline_ns)
        system_wait(&window->is_held, true, RELEASE_PATIENCE_NS);
}

/* Threads are listed in the same order each time, so the search starts after the last one found. */
static wire_thread *find_thread(listing *self, int32_t tid)
{
    wire_window *window = self->window;
    for (uint32_t i = 0; i < window->thread_count; i++) {
        wire_thread *next = &window->threads[self->next_index++ % window->thread_count];
        if (next->tid == tid)
            return next;
    }
    if (window->thread_count == WINDOW_THREADS)
        return NULL;
    window->threads[window->thread_count].tid = tid;
    return &window->threads[window->thread_count++];
}

static void note_waiters(listing *self)
{
    for (const gate_waiter *next = gate_waiters(); next->next != NULL; next = next->next) {
        wire_thread *thread = find_thread(self, next->tid);
        if (thread != NULL && !thread->stopped)
            *thread =
                (wire_thread){next->tid, .stopped = true, .thread_pointer = next->thread_pointer,
                              .stack_start = next->stack_start};
    }
}

static void note_thread(listing *self, int32_t tid)
{
    thread_status status = thread_read_status(shim.process->pid, tid);
    wire_thread *thread = !status.dead ? find_thread(self, tid) : NULL;
    if (thread == NULL)
        return;
    thread->last_seen = self->pass;
    bytes_copy(thread->name, status.name, sizeof thread->name);
    if (thread->stopped)
        return;
    /* Of a thread that sleeps, the kernel tells the stack pointer and a few registers. */
    thread_call call = thread_read_call(shim.process->pid, tid);
    thread->stack_start = call.number >= 0 ? call.stack_pointer - ARCH_RED_ZONE_BYTES : 0;
    thread->thread_pointer = tid == shim.process->pid ? shim.main_thread : 0;
    bytes_copy(thread->registers, call.arguments, sizeof call.arguments);
    uint64_t patience_ns = status.running ? PATIENCE_RUNNING_NS : PATIENCE_ASLEEP_NS;
    if (patience_ns > self->patience_ns)
        self->patience_ns = patience_ns;
}

/* Returns false if there is no /proc, or if it belongs to another pid namespace. */
static bool note_all(listing *self)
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
            int32_t tid = (int32_t)thread_read_number(&(const char *){entry->d_name}, 10);
            found_own |= tid == own;
            if (tid != 0)
                note_thread(self, tid);
        }
    }
    SYSCALL(close, folder);
    return found_own;
}

bool threads_describe(wire_window *window)
{
    static _Atomic uint32_t never_woken; /* only a futex to sleep on */
    listing self = {.window = window};
    uint64_t start_ns = system_now_ns();
    bool is_listed;
    /* A pass that finds every thread stopped is the last, since only a running thread can start a
     * new one. */
    for (;; system_wait(&never_woken, 0, PASS_NS)) {
        self.pass++;
        self.patience_ns = 0;
        if (!window->has_all_threads)
            note_waiters(&self);
        is_listed = note_all(&self);
        if (!is_listed || system_now_ns() - start_ns >= self.patience_ns)
            break;
    }
    for (uint32_t i = window->thread_count; i-- > 0;) {
        wire_thread *thread = &window->threads[i];
        if (!thread->stopped && (thread->last_seen != self.pass || !is_listed))
            *thread = window->threads[--window->thread_count];
        else
            window->has_running_threads |= !thread->stopped;
    }
    return is_listed || window->has_all_threads || shim_is_alone();
}
