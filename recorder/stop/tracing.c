#include "recorder/stop/tracing.h"

#include "common/trace/borrow.h"
#include "common/trace/calls.h"
#include "common/wire/spawn.h"
#include "recorder/stop/orders.h"

#define MILLISECOND_NS ((uint64_t)1000000)
/* A thread needs a turn on a core to stop, which on a busy machine takes a while. One that is
 * parked need not be waited for, since it runs none of the program's code before it stops. */
#define INSPECTION_PATIENCE_NS (3000 * MILLISECOND_NS)
#define PARKING_PATIENCE_NS (100 * MILLISECOND_NS)
#define HOLDING_POLL_NS (2 * MILLISECOND_NS)
#define IDLE_POLL_NS (100 * MILLISECOND_NS)

_Static_assert((int)CPU_STUB_BYTES <= (int)LOAN_STUB_BYTES, "the shim has room for the stubs");

typedef struct {
    tracer_orders *orders;
    tracer process;
} tracing;

/* Whether the process still runs the image, and not a program that an exec has put in its place. */
static bool runs_image(const tracing *self)
{
    const wire_segment *known = &self->orders->header;
    wire_segment found; /* both are private copies, so the loads pair with nothing */
    return tracer_read(&self->process, known->loan.segment, &found, sizeof found) &&
           found.token == known->token &&
           atomic_load_explicit(&found.process, memory_order_seq_cst) ==
               atomic_load_explicit(&known->process, memory_order_seq_cst);
}

/* The file stays tied to the memory that the process has now. That memory counts as the image's
 * only if the header is in shared memory, where no arguments of an exec can have put it. */
static bool open_memory(tracing *self)
{
    tracer *process = &self->process;
    if (process->memory >= 0)
        return true;
    pid_t tid = proc_live_thread(process->pid);
    process->memory = open(proc_path(tid, "mem").text, O_RDWR | O_CLOEXEC);
    SCOPED region_list regions = {0};
    SCOPED char *maps = proc_read(proc_path(tid, "maps").text, NULL);
    proc_parse_regions(maps, (uint64_t)getpagesize(), &regions);
    const region *holder = regions_find(&regions, self->orders->header.loan.segment);
    if (holder == NULL || !text_starts_with(holder->name, "/SYSV") || !runs_image(self)) {
        close(process->memory);
        process->memory = -1;
    }
    return process->memory >= 0;
}

static pid_t find_leader(const tracing *self)
{
    SCOPED id_list tids = {0};
    proc_list_threads(self->process.pid, &tids);
    const tracer_orders *orders = self->orders;
    const int *found = ARRAY_FIND(tids, (orders->foreign_pids ? proc_own_tid(*item) : *item) ==
                                            orders->leader_tid);
    return found != NULL ? *found : 0;
}

static try_result stop_threads(tracing *self, pid_t spared, uint64_t patience_ns)
{
    self->process.spared = spared;
    self->process.patience_ns = patience_ns;
    try_result result =
        open_memory(self) ? tracer_stop_all(&self->process, &(error){""}) : TRY_FAILED;
    atomic_store_explicit(&self->orders->was_refused, result == TRY_FAILED, memory_order_relaxed);
    return result;
}

/* Pairs with the recorder's release. */
static uint32_t last_asked(const tracing *self)
{
    return atomic_load_explicit(&self->orders->asked, memory_order_acquire);
}

static void answer(const tracing *self, uint32_t number)
{
    /* Pairs with the recorder's acquire, whose reply passes the window on to the process. */
    atomic_store_explicit(&self->orders->answered, number, memory_order_release);
}

/* Stops the other threads of an exiting process. The tracer stays until they are gone, since its
 * end would let them run on. */
static _Noreturn void park_threads(tracing *self, uint32_t number)
{
    pid_t leader = find_leader(self);
    if (leader != 0)
        stop_threads(self, leader, PARKING_PATIENCE_NS);
    answer(self, number);
    while (tracer_collect(&self->process))
        tracer_await_report(IDLE_POLL_NS);
    _exit(0);
}

static void hold_threads(tracing *self, wire_window *window, uint32_t number)
{
    try_result result = TRY_FAILED;
    pid_t leader = find_leader(self);
    if (leader != 0 && (result = stop_threads(self, leader, INSPECTION_PATIENCE_NS)) != TRY_FAILED)
        tracer_describe(&self->process, self->orders->foreign_pids, window);
    else
        tracer_release(&self->process, NULL);
    window->has_all_threads = result == TRY_DONE;
    atomic_store_explicit(&window->is_held, true, memory_order_relaxed);
    answer(self, number);
    /* `wants_hold` and `is_held` are relaxed, since they order nothing but system calls. */
    while (atomic_load_explicit(&window->wants_hold, memory_order_relaxed) &&
           tracer_collect(&self->process)) {
        if (last_asked(self) != number) /* the process exits, and they are to stay stopped */
            return;
        system_wait(&window->wants_hold, true, HOLDING_POLL_NS);
    }
    tracer_release(&self->process, NULL);
    atomic_store_explicit(&window->is_held, false, memory_order_relaxed);
    system_wake(&window->is_held);
}

static void obey_stop(tracing *self, uint32_t number)
{
    if (self->orders->window_id < 0)
        park_threads(self, number);
    wire_window *window = system_attach(self->orders->window_id, sizeof *window);
    if (window == NULL) {
        answer(self, number);
        return;
    }
    hold_threads(self, window, number);
    shmdt(window);
}

/* The calls run on a stack of the shim's, and take no lock, so nearly any thread will do. */
static traced_thread *choose_thread(tracer *process)
{
    traced_thread *found = NULL;
    FOR_EACH (traced_thread, thread, process->threads) {
        if (thread->status != THREAD_STOPPED || cpu_has_shadow_stack(thread->tid) ||
            !cpu_can_call(thread->tid))
            continue;
        /* No restartable sequence may make a system call. */
        if (thread->call.number < 0 && !borrow_abort_sequence(process, thread))
            continue;
        found = thread;
        /* A short sleep may be over each time, before its deadline has been revealed. */
        if (!calls_keeps_deadline(&thread->call))
            break;
    }
    return found != NULL && tracer_reveal_deadline(process, found) ? found : NULL;
}

static void lead_on(tracing *self, traced_thread *thread)
{
    static borrowed_thread borrowed;
    const wire_loan *loan = &self->orders->header.loan;
    uint64_t id, unused;
    wire_window *window = NULL;
    self->process.stubs = loan->stubs;
    if (borrow_begin(&borrowed, &self->process, thread, loan->stack_top, loan->errno_function) &&
        borrow_call(&borrowed, loan->open_window, (uint64_t[CPU_CALL_ARGUMENTS]){0}, &id))
        window = system_attach((int)id, sizeof *window);
    /* In between, the thread has its own registers, which are roots. */
    borrow_end(&borrowed);
    if (window == NULL)
        return;
    tracer_describe(&self->process, self->orders->foreign_pids, window);
    window->has_all_threads = true;
    shmdt(window);
    if (borrow_begin(&borrowed, &self->process, thread, loan->stack_top, loan->errno_function))
        borrow_call(&borrowed, loan->inspect, (uint64_t[CPU_CALL_ARGUMENTS]){0}, &unused);
    borrow_end(&borrowed);
}

/* For a process that has not come to a hook since it was asked for an inspection. */
static void borrow_for_inspection(tracing *self)
{
    tracer *process = &self->process;
    traced_thread *thread;
    if (stop_threads(self, 0, INSPECTION_PATIENCE_NS) == TRY_DONE && !process->job_stopped &&
        runs_image(self) && (thread = choose_thread(process)) != NULL)
        lead_on(self, thread);
    tracer_release(process, NULL);
}

static bool is_dismissed(const tracer_orders *orders)
{
    return atomic_load_explicit(&orders->should_leave, memory_order_relaxed) ||
           getppid() != orders->recorder_pid;
}

void tracing_run(int orders_id)
{
    tracer_orders *orders = system_attach(orders_id, sizeof *orders);
    if (orders == NULL)
        _exit(2);
    tracing self = {orders, {.pid = orders->pid, .memory = -1, .stays = true}};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    spawn_close_from(3);
    setsid(); /* what stops the recorder's group must not stop the tracer, and the threads with it
               */
    prctl(PR_SET_NAME, "heapprof-tracer");
    /* A filter that kills for ptrace then leaves no core file. */
    prctl(PR_SET_DUMPABLE, 0);
    if (!cpu_kernel_is_fit())
        _exit(1);
    for (;;) {
        uint64_t timeout_ns = IDLE_POLL_NS;
        bool is_needed = tracer_tend(&self.process, &timeout_ns);
        uint32_t number = last_asked(&self);
        bool is_asked = number != atomic_load_explicit(&orders->answered, memory_order_relaxed);
        atomic_store_explicit(&orders->is_idle, !is_asked && self.process.threads.count == 0,
                              memory_order_relaxed);
        if (is_asked) {
            obey_stop(&self, number);
        } else if (atomic_load_explicit(&orders->should_borrow, memory_order_relaxed)) {
            borrow_for_inspection(&self);
            atomic_store_explicit(&orders->should_borrow, false, memory_order_relaxed);
        } else if (!is_needed && is_dismissed(orders)) {
            _exit(0);
        } else {
            tracer_await_report(timeout_ns);
        }
    }
}
