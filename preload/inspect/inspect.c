#include "preload/inspect/inspect.h"

#include <stdlib.h>

#include "preload/core/gate.h"
#include "preload/inspect/answer.h"
#include "preload/inspect/threads.h"
#include "preload/record/announce.h"
#include "preload/record/clear.h"
#include "preload/record/join.h"
#include "preload/record/producer.h"
#include "preload/unwind/program_frames.h"

enum {
    REALLOC_WAIT_NS = 2000000000,
    /* The thread that answers a knock may hold a lock that a realloc needs. It then leaves the
     * knock to a later hook. */
    KNOCK_REALLOC_WAIT_NS = 10000000,
};

typedef struct {
    wire_cause cause;
    const char *name;
    heapprof_span span;
    uintptr_t stack_start;
    uint64_t registers[ARCH_CONTEXT_REGISTERS]; /* those that are not on the stack above that */
    address_range vectors;                      /* where a signal has saved those registers */
    bool keeps_stopped;
    /* For a borrowed thread, the window is open already, and the tracer has described every thread
     * in it. */
    wire_window *window;
    int window_id;
} inspect_request;

/* What is looked up at the start, while the list of modules cannot change. */
static struct {
    address_range libc, allocator;
    address_range static_tls;
    size_t tls_offset_field; /* within a link_map, or 0 */
} known;

/* The unwinder knows only the modules that allocate, but any may have roots. */
static void describe_modules(void *argument)
{
    wire_window *window = argument;
    if (_r_debug.r_state != RT_CONSISTENT)
        return;
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next) {
        modules_track((uintptr_t)map->l_ld);
        int64_t offset = known.tls_offset_field != 0
                             ? *(const int64_t *)((const char *)map + known.tls_offset_field)
                             : 0;
        if (offset > 0 && window->tls_module_count < WINDOW_TLS_MODULES)
            window->tls_modules[window->tls_module_count++] =
                (wire_tls_module){(uintptr_t)map->l_ld, arch_tls_offset(offset)};
    }
}

static void describe_process(wire_window *window)
{
    size_t variable_count = 0;
    while (environ != NULL && environ[variable_count] != NULL)
        variable_count++;
    window->glibc_alone = shim.glibc_alone;
    window->shim = shim_object_range(&shim);
    window->libc = known.libc;
    window->loader = shim.loader;
    window->allocator = known.allocator;
    window->control = (address_range){(uintptr_t)shim.control, sizeof *shim.control};
    window->window = (address_range){(uintptr_t)window, sizeof *window};
    window->environment = (address_range){(uintptr_t)environ, variable_count * sizeof *environ};
    window->static_tls = known.static_tls;
    window->shim_tls =
        (address_range){(uintptr_t)&this_thread - arch_thread_pointer(), sizeof this_thread};
    for (size_t i = 0; i < WINDOW_SIZE_RANGES && !shim.glibc_alone; i++)
        window->usable_sizes[i] =
            atomic_load_explicit(&clear_usable_sizes[i], memory_order_relaxed);
    /* A thread that runs could unload a module during the walk. */
    if (!window->has_running_threads)
        shim_guarded(describe_modules, window);
}

static void describe_own_thread(wire_window *window, const inspect_request *request)
{
    wire_thread *own = &window->threads[window->thread_count++];
    own->tid = (int32_t)SYSCALL(gettid);
    own->thread_pointer = arch_thread_pointer();
    own->stopped = true;
    own->stack_start = request->stack_start;
    bytes_copy(own->registers, request->registers, sizeof own->registers);
    /* The tracer adds the other threads' words from the start. */
    own->vector_word_count = (uint32_t)(request->vectors.size / sizeof *window->vector_words);
    own->first_vector_word = WINDOW_VECTOR_WORDS - own->vector_word_count;
    bytes_copy(window->vector_words + own->first_vector_word, (const void *)request->vectors.start,
               request->vectors.size);
    SYSCALL(prctl, PR_GET_NAME, own->name);
}

/* Keeps room for the window, so that a process that has filled its address space can be inspected.
 * Takes the place of an open `window`, unless that is NULL. */
static void reserve_window(wire_window *window)
{
    long place = SYSCALL(mmap, window, sizeof *window, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | (window != NULL ? MAP_FIXED : 0), -1, 0);
    shim.window_place = place > 0 ? (void *)place : NULL;
    if (place > 0)
        system_mark(shim.window_place, sizeof *window);
    else if (window != NULL)
        SYSCALL(shmdt, window);
}

static bool open_window(inspect_request *request)
{
    request->window_id = system_share(shim.window_place, sizeof *request->window,
                                      shim.control->recorder_uid, (void **)&request->window);
    if (request->window_id == -ENOMEM) /* the kernel may have unmapped the place all the same */
        shim.window_place = NULL;
    if (request->window != NULL)
        request->window->stopped_ns = system_now_ns();
    return request->window != NULL;
}

/* Returns the id of the window, or a wire_obstacle negated. */
static int stop_program(inspect_request *request, lane *out)
{
    if (!gate_await_reallocs(request->cause == CAUSE_KNOCK ? KNOCK_REALLOC_WAIT_NS
                                                           : REALLOC_WAIT_NS))
        return -OBSTACLE_IN_REALLOC;
    if (request->window == NULL) {
        if (!open_window(request))
            return -OBSTACLE_NO_WINDOW;
        describe_own_thread(request->window, request);
        threads_stop(out, request->window, request->window_id);
    }
    request->window->span = request->span;
    if (!threads_describe(request->window))
        return -OBSTACLE_NO_THREAD_LIST;
    describe_process(request->window);
    return request->window_id;
}

static void serve_recorder(inspect_request *request, lane *out)
{
    int id = stop_program(request, out);
    /* The flag only says that there is work, so it is relaxed. */
    if (request->cause == CAUSE_KNOCK && id == -OBSTACLE_IN_REALLOC) {
        atomic_store_explicit(&shim.process->first_segment->knocked, true, memory_order_relaxed);
        return;
    }
    announce_new_modules(out);
    lane_ask(out, &(message){REQUEST_INSPECT, .arguments = {(uint64_t)id, request->cause},
                             .text = request->name,
                             .length = chars_length(request->name, WIRE_MAX_NAME)});
    if (id >= 0)
        answer_questions(request->window, out);
}

/* Runs while this thread has the gate closed. */
static void take_inspection(void *argument)
{
    inspect_request *request = argument;
    producer *owner = producer_enter();
    if (owner != NULL) {
        if (request->cause != CAUSE_KNOCK ||
            atomic_exchange_explicit(&shim.process->first_segment->knocked, false,
                                     memory_order_relaxed))
            serve_recorder(request, &owner->lane);
        producer_leave(owner);
    }
    if (request->window == NULL)
        return;
    if (!request->keeps_stopped)
        threads_release(request->window);
    reserve_window(request->window);
}

/* Returns false if another thread is taking an inspection. The caller has blocked signals. */
static bool try_inspection(inspect_request *request)
{
    static _Alignas(16) char stack[32 * 1024];
    if (!gate_close())
        return false;
    int saved_errno = errno;
    shim_call_on_stack(request, take_inspection, stack + sizeof stack);
    errno = saved_errno;
    if (!request->keeps_stopped)
        gate_open();
    return true;
}

/* The child of vfork shares this memory, but is not the process that it describes. */
static bool can_inspect(void)
{
    if (!following(FOLLOW_RUN) || !shim.control->inspect)
        return false;
    join_if_forked();
    return following(FOLLOW_RUN) && shim.process->pid == SYSCALL(getpid);
}

static void inspect(inspect_request *request)
{
    if (shim.has_credit && can_inspect()) /* the last allocation may have made a peak */
        gate_pass();
    for (bool done = false; !done && can_inspect(); gate_pass()) {
        uint64_t mask = shim_block_signals();
        done = try_inspection(request);
        /* No handler of the program's may run while its other threads are stopped for good. */
        if (!done || !request->keeps_stopped)
            system_restore_signals(mask);
    }
}

void inspect_at_knock(void);

DEFINE_SPILLING(void, inspect_at_knock, uintptr_t stack_start)
{
    if (!can_inspect())
        return;
    uint64_t mask = shim_block_signals();
    try_inspection(&(inspect_request){CAUSE_KNOCK, "", .stack_start = stack_start});
    system_restore_signals(mask);
}

/* The two calls of a wire_loan. They run while all other threads are stopped, wherever those were,
 * so the first checks that nothing will have to be waited for. */

static inspect_request lent;

static int open_window_on_loan(void)
{
    const process_state *process = shim.process;
    lent = (inspect_request){CAUSE_KNOCK, .name = ""};
    return !shim_is_locked() && can_inspect() && gate_waiters() == NULL &&
                   atomic_load_explicit(&process->reallocs, memory_order_relaxed) == 0 &&
                   atomic_load_explicit(&process->first_segment->knocked, memory_order_relaxed) &&
                   open_window(&lent)
               ? lent.window_id
               : -1;
}

static void inspect_on_loan(void)
{
    try_inspection(&lent);
}

/* Executable room, into which the tracer copies its cpu_stubs. */
__asm__(".pushsection .text; .p2align 4; .globl inspect_stubs; .hidden inspect_stubs\n"
        "inspect_stubs: .skip 48; .popsection");
extern HIDDEN const char inspect_stubs[];
_Static_assert(LOAN_STUB_BYTES == 48, "as above");

static void offer_loan(void)
{
    static _Alignas(16) char stack[48 * 1024];
    shim.answer_knock = inspect_at_knock;
    shim.loan = (wire_loan){.open_window = (uintptr_t)open_window_on_loan,
                            .inspect = (uintptr_t)inspect_on_loan,
                            .errno_function = (uintptr_t)__errno_location,
                            .stack_top = (uintptr_t)(stack + sizeof stack),
                            .stubs = (uintptr_t)inspect_stubs};
}

void inspect_prepare(void)
{
    shim.inspects = shim.control->inspect;
    shim.has_credit =
        shim.inspects && (shim.control->moments.at_peak || shim.control->moments.level_count > 0);
    if (!shim.inspects)
        return;
    shim.page_bytes = getauxval(AT_PAGESZ);
    system_marks_mappings = true;
    if (shim.window_place == NULL)
        reserve_window(NULL);
    shim.spare_room = shim.spare_room ?: system_map(SPARE_ROOM_BYTES);
    known.libc = shim_object_range(lookup_find_in_libc("exit"));
    known.allocator = shim_object_range(lookup_find_next("malloc"));
    /* From 2.34, glibc exports what it tells debuggers. A field is its bits, count and offset. */
    const uint32_t *field = lookup_find_in_libc("_thread_db_link_map_l_tls_offset");
    known.tls_offset_field =
        field != NULL ? field[2] : loader_records_tls_field(lookup_own_object());
    const uint32_t *descriptor_bytes = lookup_find_in_libc("_thread_db_sizeof_pthread");
    void (*get_static_tls)(size_t *, size_t *) = lookup_find_at(
        lookup_object_at((const void *)shim.loader.start), "_dl_get_tls_static_info");
    size_t static_bytes = 0, alignment = 0;
    if (get_static_tls != NULL) {
        get_static_tls(&static_bytes, &alignment);
        known.static_tls.start = (uint64_t)arch_tls_extent(
            static_bytes, descriptor_bytes != NULL ? *descriptor_bytes : ARCH_OLD_DESCRIPTOR_BYTES,
            &known.static_tls.size);
    }
    offer_loan();
}

void inspect_now(wire_cause cause, const char *name, heapprof_span span, uintptr_t stack_start)
{
    inspect(&(inspect_request){cause, name, span, .stack_start = stack_start});
}

DEFINE_SPILLING(void, inspect_at_end, uintptr_t stack_start, wire_cause cause, bool final)
{
    if (!following(FOLLOW_RUN) || !shim.control->keep_file) /* nobody could read the result */
        return;
    inspect_request request = {cause, cause == CAUSE_EXIT ? "exit" : "exec",
                               .stack_start = stack_start, .keeps_stopped = final};
    /* The frames of the shim and of `exit` are no roots. */
    uintptr_t registers[ARCH_REGISTERS];
    if (shim.inspects && program_frames_find(registers)) {
        request.stack_start = registers[ARCH_REGISTER_SP];
        for (size_t i = 0; i < ARCH_REGISTERS; i++)
            request.registers[ARCH_CONTEXT_PLACE(i)] = registers[i];
    }
    inspect(&request);
}

void inspect_at_signal(const ucontext_t *interrupted)
{
    inspect_request request = {CAUSE_SIGNAL, "signal", .keeps_stopped = true,
                               .stack_start = ARCH_SIGNAL_SP(interrupted) - ARCH_RED_ZONE_BYTES,
                               .vectors = ARCH_SIGNAL_VECTORS(interrupted)};
    const char *saved = (const char *)ARCH_SIGNAL_REGISTERS(interrupted);
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        bytes_copy(&request.registers[ARCH_CONTEXT_PLACE(i)],
                   saved + ARCH_SIGNAL_PLACE(i) * sizeof(uint64_t), sizeof(uint64_t));
    if (!this_thread.keeps_gate && !this_thread.guarded)
        inspect(&request);
}
