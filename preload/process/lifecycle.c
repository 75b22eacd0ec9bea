#include "preload/process/lifecycle.h"

#include "common/wire/filter.h"
#include "preload/core/run.h"
#include "preload/inspect/inspect.h"
#include "preload/process/fatal.h"
#include "preload/process/inherit.h"
#include "preload/record/coz.h"
#include "preload/record/join.h"
#include "preload/unwind/cfi.h"
#include "preload/unwind/libunwind.h"
#include "preload/unwind/modules.h"

#define RUN_UNPROFILED "; the program runs unprofiled"

static run_address address;
static char run_variable[80]; /* set if this process started the run */
static bool preloaded;

static wire_control *attach_run(void)
{
    wire_control *control = system_attach((int)address.segment, sizeof *control);
    if (control == NULL || (control->token == address.token &&
                            (control->children || control->first_pid == SYSCALL(getpid))))
        return control;
    /* The recorder knows that this program was started, and warns that it never joined. */
    SYSCALL(shmdt, control);
    return NULL;
}

static wire_control *create_run(void)
{
    char path[4096], reason[1024];
    line library_path = LINE_IN(path), failure = LINE_IN(reason), variable = LINE_IN(run_variable);
    modules_path_of(create_run, &library_path);
    const char *program = shim.arguments[0];
    const char *output = environment_find(shim_environment(), "HEAPPROF_OUT=");
    run_plan plan = {.library_path = path,
                     .program = program != NULL ? program : "",
                     .environment = shim_environment(),
                     .first_pid = (int32_t)SYSCALL(getpid),
                     .keep_file = preloaded || (output != NULL && *output != '\0')};
    wire_control *control = spawn_run(&plan, &address, &failure);
    run_address_write(&address, &variable);
    if (control == NULL)
        shim_say(reason, RUN_UNPROFILED);
    else if (control->message[0] != '\0')
        shim_say(control->message, "");
    return control;
}

static bool is_preloaded_by(char *const *environment)
{
    const char *libraries = environment_find(environment, "LD_PRELOAD=");
    return libraries != NULL &&
           chars_contain(libraries, chars_base_name(lookup_own_object()->l_name));
}

static uint32_t flags_when_on(void)
{
    bool is_exact = shim.sample_bytes == 0;
    uint32_t fast_blocks = is_exact ? FOLLOW_EVERY_BLOCK : FOLLOW_SOME_BLOCKS;
    uint32_t fast_copies = is_exact ? FOLLOW_EVERY_COPY : FOLLOW_SOME_COPIES;
    if (shim.verify) /* only the general paths compare stacks */
        fast_blocks = fast_copies = 0;
    if (shim.inspects) /* and these paths neither clear blocks nor see every failure */
        fast_blocks = 0;
    return FOLLOW_ALLOCATIONS | (shim.glibc_alone ? fast_blocks : 0) |
           (is_exact ? 0 : FOLLOW_SOME_NESTED) |
           (shim.control->copies ? FOLLOW_COPIES | fast_copies : 0) |
           (shim.control->mappings ? FOLLOW_MAPPINGS : 0);
}

static void begin_recording(bool glibc_alone)
{
    static bool can_unwind;
    shim.sample_bytes = shim.control->sample_bytes;
    shim.verify = shim.control->verify;
    shim.glibc_alone = glibc_alone;
    inspect_prepare();
    shim.follow_when_on = flags_when_on();
    can_unwind = can_unwind || cfi_start(shim.verify);
    /* Publishes the settings above, for the hooks that see these flags. */
    atomic_fetch_or_explicit(&shim.follow, switch_first_flags(), memory_order_release);
    join_at_start();
    if (shim.inspects) /* the role of subreaper outlasts an exec */
        run_may_leave_orphan();
    fatal_start();
    if (!can_unwind)
        producer_notice(NOTICE_NO_LIBUNWIND, libunwind_refused());
    if (!following(FOLLOW_RUN))
        run_detach_control();
}

static void enter_run(void *glibc_alone)
{
    preloaded = is_preloaded_by(shim_environment()) || !lookup_shim_is_linked();
    shim.control = run_address_find(shim_environment(), &address) ? attach_run() : create_run();
    if (shim.control != NULL)
        begin_recording(*(bool *)glibc_alone);
}

/* Maps a later run's control segment at the address of the first run's, since a thread may still
 * read there. */
static bool replace_control(void)
{
    wire_control *control = attach_run();
    if (shim.control == NULL)
        return (shim.control = control) != NULL;
    if (control == NULL)
        return false;
    long result = SYSCALL(shmat, address.segment, shim.control, SHM_REMAP);
    SYSCALL(shmdt, control);
    return result > 0;
}

attach_result lifecycle_join(attach_request *request)
{
    run_stop_following();
    if (!join_forget_run())
        return ATTACH_LATER;
    address = request->run;
    preloaded = true;
    if (!replace_control()) {
        PRINT_IN(request->failure, "it cannot attach the recorder's System V shared memory");
        return ATTACH_FAILED;
    }
    inherit_offer(&address);
    libunwind_offer(request->libunwind);
    begin_recording(false);
    if (following(FOLLOW_RUN))
        return ATTACH_DONE;
    PRINT_IN(request->failure, "it cannot get memory, or System V shared memory, for its events");
    return ATTACH_FAILED;
}

/* Also renames a shim that was loaded through /proc/thread-self/fd. A debugger opens each library
 * by its name, and would open one of its own descriptors. */
static bool was_loaded_by_attach(void)
{
    char *name = lookup_own_object()->l_name;
    const char *path = chars_after(name, ATTACH_PATH_PREFIX);
    if (path != NULL && chars_after(path, "proc/") != NULL)
        bytes_copy(name, "libheapprof.so", sizeof "libheapprof.so");
    return path != NULL;
}

/* From the loader's own variable. __libc_stack_end will not do: under `ld.so ./app`, glibc before
 * 2.36 drops its own arguments by moving the stack pointer, and then writes over them. */
static char **find_arguments(void)
{
    return *(char ***)lookup_find_first("_dl_argv");
}

/* Only the first process on musl prints the message, since a run may have thousands of them. */
static void say_that_musl_is_not_profiled(void)
{
    bool is_first = !run_address_find(environ, &address);
    wire_control *control = !is_first && address.token != 0 ? attach_run() : NULL;
    if (control != NULL) {
        is_first = !control->attached &&
                   !atomic_exchange_explicit(&control->musl_said, true, memory_order_relaxed);
        SYSCALL(shmdt, control);
    }
    if (is_first)
        shim_say((const char *)getauxval(AT_EXECFN),
                 " is linked against musl, and heapprof needs glibc" RUN_UNPROFILED);
}

/* Whether the shim may make system calls. A filter that was there before the run is tried out.
 * One that a process of the run has added since was looked at then: see bind/confinement.c. */
static bool may_make_calls(void)
{
    if (run_address_find(shim_environment(), &address))
        return address.token != 0;
    const char *fatal = filter_find_fatal(CALLS_OF_NEW_RUN);
    if (fatal == NULL)
        return true;
    char text[160];
    line said = LINE_IN(text), variable = LINE_IN(run_variable);
    address = run_address_unstarted(shim_environment());
    run_address_write(&address, &variable);
    line_print(&said,
               "heapprof: a seccomp filter would kill the program for %s" RUN_UNPROFILED "\n",
               fatal);
    if (filter_find_fatal(CALLS_TO_SPEAK) == NULL)
        shim_write_to_stderr(text, said.length);
    return false;
}

bool lifecycle_start(bool glibc_alone)
{
    uint32_t unstarted = 0;
    /* Publishes the functions that hooks forward to, for the threads that see this flag. */
    if (!atomic_compare_exchange_strong_explicit(&shim.follow, &unstarted, FOLLOW_RESOLVED,
                                                 memory_order_acq_rel, memory_order_acquire))
        return false;
    if (lookup_loader_is_musl()) {
        shim_prepare();
        say_that_musl_is_not_profiled();
        return true;
    }
    shim.loader = shim_object_range((const void *)_r_debug.r_ldbase);
    shim.arguments = find_arguments();
    shim.came_late = was_loaded_by_attach();
    if (!shim.came_late && !may_make_calls())
        return true;
    bool prepared = shim_prepare();
    if (prepared && !shim.came_late)
        shim_guarded(enter_run, &glibc_alone);
    else if (!shim.came_late)
        shim_say("cannot map memory with MADV_WIPEONFORK", RUN_UNPROFILED);
    return true;
}

void lifecycle_stop(producer *owner, message *last_request)
{
    SHIM_ASSERT(owner->lane.busy != 0);
    coz_report(&owner->lane);
    uint32_t ticket = lane_ask(&owner->lane, last_request);
    run_stop_following();
    while (!lane_await(&owner->lane, ticket) && run_recorder_answers())
        continue;
    run_detach_control();
}

void lifecycle_announce_exit(void)
{
    inspect_at_end(CAUSE_EXIT, false);
    if (following(FOLLOW_RUN))
        producer_request(&(message){.kind = REQUEST_EXITING});
}

char *lifecycle_run_variable(void)
{
    return run_variable[0] != '\0' ? run_variable : NULL;
}

wire_fate lifecycle_fate_of(char *const *environment)
{
    run_address given;
    if (!is_preloaded_by(environment) || environment_find(environment, RUN_VARIABLE) == NULL)
        return FATE_UNPROFILED;
    return run_address_find(environment, &given) && given.token == address.token ? FATE_JOINS
                                                                                 : FATE_ELSEWHERE;
}
