#include "preload/inspect/inspect.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/wire/chars.h"
#include "preload/core/gate.h"
#include "preload/elf/lookup.h"
#include "preload/inspect/answer.h"
#include "preload/inspect/resume.h"
#include "preload/inspect/threads.h"
#include "preload/record/announce.h"
#include "preload/record/join.h"
#include "preload/record/producer.h"

enum {
    /* A knock may have interrupted the holder of a lock that a realloc needs, and comes again. */
    REALLOC_WAIT_NS = 2000000000,
    KNOCK_REALLOC_WAIT_NS = 10000000,
    EXIT_CODE_BYTES = 48,
    EXIT_FRAME_WORDS = 256,
};

typedef struct {
    wire_cause cause;
    const char *name;
    heapprof_span span;
    const ucontext_t *context; /* of a knock; or else: */
    uintptr_t stack_start;
    uint64_t registers[ARCH_CONTEXT_REGISTERS]; /* those that are not on the stack above that */
    bool keeps_stopped;
    bool declined; /* set for a knock that came at a bad moment */
} inspect_request;

/* What is looked up at the start, while the list of modules cannot change. */
static struct {
    address_range libc, allocator;
    uintptr_t exit;
    address_range static_tls;
    size_t tls_offset_field; /* within a link_map, or 0 */
} known;

static void (*glibcs_handler)(int, siginfo_t *, void *);
static address_range thread_library; /* which holds that: libc, or libpthread before glibc 2.34 */

ARCH_DEFINE_SIGNAL_RETURN(inspect_signal_return);
void inspect_signal_return(void);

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
    if (request->context != NULL)
        threads_describe(own, request->context);
    SYSCALL(prctl, PR_GET_NAME, own->name);
}

/* Returns the id of the window, or a wire_obstacle negated. */
static int stop_program(const inspect_request *request, wire_window **window)
{
    uint64_t start_ns = system_now_ns();
    if (!shim.inspects)
        return -OBSTACLE_SAMPLED;
    if (!gate_await_reallocs(request->cause == CAUSE_KNOCK ? KNOCK_REALLOC_WAIT_NS
                                                           : REALLOC_WAIT_NS))
        return -OBSTACLE_IN_REALLOC;
    int id = system_share(sizeof **window, shim.control->recorder_uid, (void **)window);
    if (*window == NULL)
        return -OBSTACLE_NO_WINDOW;
    (*window)->stopped_ns = start_ns;
    (*window)->span = request->span;
    describe_own_thread(*window, request);
    inspect_keep_handler();
    if (!threads_stop(*window))
        return -OBSTACLE_NO_THREAD_LIST;
    describe_process(*window);
    return id;
}

/* Runs behind the closed gate. It does not hold the shim's lock, since a thread that waits for that
 * blocks all signals and could not be stopped. */
static void take_inspection(void *argument)
{
    inspect_request *request = argument;
    wire_window *window = NULL;
    int id = stop_program(request, &window);
    request->declined = request->cause == CAUSE_KNOCK && id == -OBSTACLE_IN_REALLOC;
    producer *owner = !request->declined ? producer_enter() : NULL;
    if (owner != NULL) {
        announce_new_modules(&owner->lane);
        lane_ask(&owner->lane,
                 &(message){REQUEST_INSPECT, .arguments = {(uint64_t)id, request->cause},
                            .text = request->name,
                            .length = chars_length(request->name, WIRE_MAX_NAME)});
        if (id >= 0)
            answer_questions(window, &owner->lane, request->cause != CAUSE_EXIT);
        producer_leave(owner);
    }
    if (!request->keeps_stopped)
        threads_release();
    if (window != NULL)
        SYSCALL(shmdt, window);
}

/* Returns false if another thread is taking one. Signals are blocked. */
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
    for (bool done = false; !done && can_inspect(); gate_pass()) {
        uint64_t mask = system_block_signals();
        done = try_inspection(request);
        /* No handler of the program's may run while its other threads are stopped for good. */
        if (!done || !request->keeps_stopped)
            system_restore_signals(mask);
    }
}

static void handle_signal(int number, siginfo_t *letter, void *context)
{
    uint32_t own_number = (uint32_t)letter->si_pid;
    if (letter->si_code != SI_QUEUE ||
        (letter->si_errno != SIGNAL_STOP && letter->si_errno != SIGNAL_KNOCK)) {
        if (glibcs_handler != NULL)
            glibcs_handler(number, letter, context);
        return;
    }
    if (letter->si_errno == SIGNAL_STOP) {
        threads_wait_stopped(context, own_number);
    } else if (can_inspect() &&
               atomic_exchange(&shim.process->last_knock, own_number) != own_number) {
        inspect_request request = {CAUSE_KNOCK, "", .context = context};
        if (!try_inspection(&request) || request.declined)
            atomic_store(&shim.process->last_knock, 0);
    }
    bool in_thread_library = range_holds(thread_library, arch_context_ip(context));
    resume_interrupted_call(context, ((const hinted_letter *)letter)->hint,
                            in_thread_library ? thread_library : known.libc);
}

void inspect_keep_handler(void)
{
    /* A sandbox's handler for SIGSYS must still get to answer the calls made meanwhile. */
    system_action ours = {(void *)handle_signal,
                          SA_SIGINFO | SA_RESTART | SA_ONSTACK | SYSTEM_HAS_RESTORER,
                          (void *)inspect_signal_return, ~((uint64_t)1 << (SIGSYS - 1))};
    system_action found = {0};
    SYSCALL(rt_sigaction, INSPECT_SIGNAL, NULL, &found, sizeof found.mask);
    if (found.handler == ours.handler)
        return;
    const struct link_map *owner = lookup_object_at(found.handler);
    if (owner != NULL && lookup_defines(owner, "pthread_getcpuclockid")) {
        glibcs_handler = (void (*)(int, siginfo_t *, void *))found.handler;
        thread_library = shim_object_range(found.handler);
    }
    SYSCALL(rt_sigaction, INSPECT_SIGNAL, &ours, NULL, sizeof ours.mask);
}

static void *find_in_loader(const char *name)
{
    const struct link_map *loader = lookup_object_at((const void *)shim.loader.start);
    return loader != NULL ? lookup_find_in((loaded_object){loader->l_addr, loader->l_ld}, name)
                          : NULL;
}

void inspect_prepare(void)
{
    shim.inspects = shim.control->inspect && shim.sample_bytes == 0;
    if (!shim.inspects)
        return;
    shim.page_bytes = getauxval(AT_PAGESZ);
    system_marks_mappings = true;
    known.exit = (uintptr_t)lookup_find_in_libc("exit");
    known.libc = shim_object_range((const void *)known.exit);
    known.allocator = shim_object_range(lookup_find_next("malloc"));
    /* From 2.34, glibc exports what it tells debuggers. A field is its bits, count and offset. */
    const uint32_t *field = lookup_find_in_libc("_thread_db_link_map_l_tls_offset");
    known.tls_offset_field =
        field != NULL ? field[2] : loader_records_tls_field(lookup_own_object());
    const uint32_t *descriptor_bytes = lookup_find_in_libc("_thread_db_sizeof_pthread");
    void (*get_static_tls)(size_t *, size_t *) = find_in_loader("_dl_get_tls_static_info");
    size_t static_bytes = 0, alignment = 0;
    if (get_static_tls != NULL) {
        get_static_tls(&static_bytes, &alignment);
        known.static_tls.start = (uint64_t)arch_tls_extent(
            static_bytes, descriptor_bytes != NULL ? *descriptor_bytes : ARCH_OLD_DESCRIPTOR_BYTES,
            &known.static_tls.size);
    }
    inspect_keep_handler();
}

void inspect_now(const char *name, uintptr_t stack_start)
{
    inspect(&(inspect_request){CAUSE_CALL, name, .stack_start = stack_start});
}

void inspect_span(heapprof_span span, uintptr_t stack_start)
{
    inspect(&(inspect_request){CAUSE_SPAN, "", span, .stack_start = stack_start});
}

/* The frames of exit lie where those of main's callees did, and their unused words still hold those
 * pointers. So the roots start at the registers that were saved on entry to exit, if it was called.
 */
static uintptr_t skip_frames_of_exit(uintptr_t stack_start, uint64_t *registers)
{
    const uintptr_t *word = (const uintptr_t *)stack_start;
    for (size_t i = ARCH_SAVED_WORDS; i < EXIT_FRAME_WORDS; i++) {
        if ((uintptr_t)&word[i] % shim.page_bytes == 0 && !system_can_read((uintptr_t)&word[i]))
            break;
        if (arch_code_address(word[i]) - (known.exit + 1) < EXIT_CODE_BYTES)
            return arch_roots_above_exit(&word[i], registers);
    }
    return stack_start;
}

void inspect_spilled_at_exit(uintptr_t stack_start, bool final);
void inspect_spilled_at_exit(uintptr_t stack_start, bool final)
{
    inspect_request request = {CAUSE_EXIT, "exit", .stack_start = stack_start,
                               .keeps_stopped = final};
    if (shim.inspects)
        request.stack_start = skip_frames_of_exit(stack_start, request.registers);
    inspect(&request);
}

ARCH_DEFINE_SPILLING_CALL(inspect_at_exit, inspect_spilled_at_exit);

void inspect_spilled_at_exec(uintptr_t stack_start);
void inspect_spilled_at_exec(uintptr_t stack_start)
{
    inspect(&(inspect_request){CAUSE_EXEC, "exec", .stack_start = stack_start});
}

ARCH_DEFINE_SPILLING_CALL(inspect_at_exec, inspect_spilled_at_exec);
