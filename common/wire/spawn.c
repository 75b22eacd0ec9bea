#include "common/wire/spawn.h"

#include <sched.h>
#include <sys/random.h>

#include "common/wire/system.h"

enum { STACK_BYTES = 16384, RECORDER_STACK_BYTES = 8 << 20, HEX_DIGITS = 16 };

typedef struct {
    _Alignas(16) char parent_stack[STACK_BYTES], recorder_stack[STACK_BYTES];
    char path[4096], segment[24];
    char **environment;
    wire_control *control;
    long exec_result;
    bool parent_stays;
} launch;

static uint64_t hash_output(char *const *environment)
{
    const char *output = environment_find(environment, "HEAPPROF_OUT=");
    return output == NULL || *output == '\0' ? 0
                                             : chars_hash(output, chars_length(output, SIZE_MAX));
}

run_address run_address_unstarted(char *const *environment)
{
    return (run_address){.output_hash = hash_output(environment)};
}

void run_address_write(const run_address *self, line *out)
{
    const uint64_t fields[] = {self->segment, self->token, self->output_hash};
    line_add(out, RUN_VARIABLE);
    for (size_t i = 0; i < 3; i++)
        line_add_number(out, fields[i], 16, HEX_DIGITS);
}

bool run_address_find(char *const *environment, run_address *out)
{
    const char *text = environment_find(environment, RUN_VARIABLE);
    uint64_t fields[3] = {0};
    for (size_t i = 0; i < 3 * (size_t)HEX_DIGITS; i++) {
        if (text == NULL || text[i] == '\0')
            return false;
        uint64_t digit = (uint64_t)(text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10);
        fields[i / HEX_DIGITS] = fields[i / HEX_DIGITS] << 4 | (digit & 15);
    }
    *out = (run_address){fields[0], fields[1], fields[2]};
    uint64_t output_hash = hash_output(environment);
    return output_hash == 0 || output_hash == out->output_hash;
}

void run_address_revoke(char *const *environment)
{
    char *text = (char *)environment_find(environment, RUN_VARIABLE);
    for (size_t i = 0; text != NULL && i < 2 * (size_t)HEX_DIGITS && text[i] != '\0'; i++)
        text[i] = '0';
}

/* Uses prlimit64, as libc does, since a service's seccomp filter often kills for setrlimit. */
static void set_soft_limit(int resource, rlim_t wanted)
{
    struct rlimit limit = {0};
    if (SYSCALL(prlimit64, 0, resource, NULL, &limit) != 0)
        return;
    rlim_t allowed = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    if (limit.rlim_cur != allowed)
        SYSCALL(prlimit64, 0, resource, &((struct rlimit){allowed, limit.rlim_max}), NULL);
}

void spawn_close_from(unsigned first)
{
    if (SYSCALL(close_range, first, ~0U, 0) == 0)
        return;
    struct rlimit limit = {0};
    SYSCALL(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    for (rlim_t descriptor = first; descriptor < limit.rlim_cur; descriptor++)
        SYSCALL(close, descriptor);
}

void spawn_lift_limits(void)
{
    static const int resources[] = {RLIMIT_AS,    RLIMIT_DATA, RLIMIT_NOFILE,
                                    RLIMIT_FSIZE, RLIMIT_CPU,  RLIMIT_NPROC};
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++)
        set_soft_limit(resources[i], RLIM_INFINITY);
    /* This one is also the size of the recorder's second stack, which libdw needs to be ample. */
    set_soft_limit(RLIMIT_STACK, RECORDER_STACK_BYTES);
}

void spawn_leave_program(void)
{
    spawn_close_from(0);
    SYSCALL(setsid);
    spawn_lift_limits();
    for (int descriptor = 0; descriptor < 3; descriptor++)
        SYSCALL(openat, AT_FDCWD, "/dev/null", O_RDWR);
}

static int exec_recorder(void *argument)
{
    launch *self = argument;
    const char *arguments[] = {"heapprof-recorder", self->segment, NULL};
    self->exec_result = SYSCALL(execve, self->path, arguments, self->environment);
    return 127;
}

static bool is_starting(const wire_control *control)
{
    /* Pairs with the release that ends the start. */
    return atomic_load_explicit(&control->state, memory_order_acquire) == RUN_STARTING;
}

static void fail_start(launch *self, const char *what, long negative_errno)
{
    line message = LINE_IN(self->control->message);
    line_print(&message, "%s%s", what, self->path);
    if (negative_errno != 0)
        line_add_errno(&message, negative_errno);
    control_set_state(self->control, RUN_FAILED);
}

/* The recorder's parent process. It waits until the recorder is ready or has failed, and then
 * exits, which orphans the recorder. */
static int be_parent(void *argument)
{
    launch *self = argument;
    spawn_leave_program();
    int recorder = system_clone(exec_recorder, self->recorder_stack + STACK_BYTES,
                                CLONE_VM | CLONE_VFORK | SIGCHLD, self);
    if (recorder < 0 || self->exec_result != 0)
        fail_start(self, "cannot run ", self->exec_result);
    while (is_starting(self->control)) {
        control_wait(self->control, &self->control->state, RUN_STARTING);
        if (SYSCALL(wait4, recorder, NULL, WNOHANG) != 0 && is_starting(self->control))
            fail_start(self, "no answer from ", 0);
    }
    if (self->parent_stays) {
        SYSCALL(shmdt, self->control);
        SYSCALL(wait4, recorder, NULL, 0);
    }
    return 0;
}

/* The parent has no exit signal, which hides it from wait. A subreaper would adopt the orphaned
 * recorder, so that role is put down meanwhile. Pid 1 cannot do that: there the parent stays. */
static void start_recorder(launch *self)
{
    int subreaper = 0;
    self->parent_stays = SYSCALL(getpid) == 1;
    SYSCALL(prctl, PR_GET_CHILD_SUBREAPER, &subreaper);
    if (subreaper)
        SYSCALL(prctl, PR_SET_CHILD_SUBREAPER, 0);
    uint64_t mask = system_block_signals();
    int parent = system_clone(be_parent, self->parent_stack + STACK_BYTES,
                              self->parent_stays ? 0 : CLONE_VM | CLONE_VFORK, self);
    while (parent > 0 &&
           SYSCALL(wait4, parent, NULL, __WALL | (self->parent_stays ? WNOHANG : 0)) == 0 &&
           is_starting(self->control))
        control_wait(self->control, &self->control->state, RUN_STARTING);
    if (is_starting(self->control))
        fail_start(self, "cannot make a process for ", 0);
    system_restore_signals(mask);
    if (subreaper)
        SYSCALL(prctl, PR_SET_CHILD_SUBREAPER, 1);
}

/* The kernel uses the cycle counter only if it is steady, and the same on every core. */
static bool cycles_are_a_clock(void)
{
    char source[24] = "";
    long file = SYSCALL(openat, AT_FDCWD,
                        "/sys/devices/system/clocksource/clocksource0/current_clocksource",
                        O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        SYSCALL(read, file, source, sizeof source - 1);
        SYSCALL(close, file);
    }
    return chars_equal(source, ARCH_CLOCK_SOURCE);
}

static void describe_run(const run_plan *plan, wire_control *control)
{
    control->version = WIRE_VERSION;
    control->first_pid = plan->first_pid;
    control->launcher_pid = plan->launcher_pid;
    control->keep_file = plan->keep_file;
    control->attached = plan->attached;
    control->cycle_clock = cycles_are_a_clock();
    control->start_ticks = control_ticks(control);
    SYSCALL(getrandom, &control->token, sizeof control->token, GRND_NONBLOCK);
    control->token = (control->token ^ control->start_ticks) | 1;
    PRINT_IN(control->program, "%s", chars_base_name(plan->program));
}

wire_control *spawn_run(const run_plan *plan, run_address *address, line *failure)
{
    *address = run_address_unstarted(plan->environment);
    /* The program's choice of libraries, this one included, must not reach the recorder. */
    char **environment = environment_edit(plan->environment, "LD_", NULL);
    launch *self = environment != NULL ? system_map(sizeof *self) : NULL;
    if (self == NULL) {
        line_add(failure, "out of memory");
        return NULL;
    }
    void *shared = NULL;
    int id = system_share(NULL, sizeof(wire_control), (uint32_t)SYSCALL(geteuid), &shared);
    wire_control *control = self->control = shared;
    if (control == NULL) {
        system_explain_share(id, failure);
    } else {
        line path = LINE_IN(self->path);
        line_add_bytes(&path, plan->library_path,
                       (size_t)(chars_base_name(plan->library_path) - plan->library_path));
        line_add(&path, "heapprof-recorder");
        PRINT_IN(self->segment, "%lu", (long)id);
        self->environment = environment;
        describe_run(plan, control);
        start_recorder(self);
        if (atomic_load_explicit(&control->state, memory_order_acquire) == RUN_OPEN) {
            address->segment = (uint64_t)id;
            address->token = control->token;
        } else {
            line_add(failure,
                     control_has_stalled(control) ? control_failure(control) : control->message);
            SYSCALL(shmdt, control);
            control = NULL;
        }
    }
    system_unmap(self, sizeof *self);
    return control;
}
