#include "preload/record/join.h"

#include "preload/core/run.h"
#include "preload/record/announce.h"
#include "preload/record/coz.h"
#include "preload/record/pool.h"
#include "preload/unwind/rules.h"

/* The file that exec was given, which the arguments need not name. */
static void send_program(lane *out)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    const char *name = path != NULL ? chars_base_name(path) : "";
    lane_send(out, &(message){MESSAGE_PROGRAM, .text = name,
                              .length = chars_length(name, WIRE_MAX_NAME)});
}

/* Opens the process's first ring, and tells the recorder what the process is. */
static void join(bool forked)
{
    static char text[WIRE_MAX_TEXT + 1];
    SHIM_ASSERT(this_thread.guarded);
    shim.process->pid = (int32_t)SYSCALL(getpid);
    this_thread.producer = NULL;
    producer *first = pool_take();
    if (first == NULL || !lane_claim(&first->lane))
        return;
    lane *out = &first->lane;
    /* A forked child sends no command, since the program may have overwritten its arguments. The
     * recorder gives it its parent's. */
    line command = LINE_IN(text);
    for (char **argument = shim.arguments; !forked && *argument != NULL; argument++)
        line_add_bytes(&command, *argument, chars_length(*argument, sizeof text) + 1);
    lane_send(out, &(message){MESSAGE_START,
                              .arguments = {(uint64_t)SYSCALL(getppid), (uintptr_t)join,
                                            !following(FOLLOW_ALLOCATIONS)},
                              .text = text, .length = command.length});
    if (!forked)
        send_program(out);
    announce_all_modules(out);
    span_resume_after_fork(out);
    lane_leave(out);
}

void join_at_start(void)
{
    join(false);
}

bool join_forget_run(void)
{
    if (!pool_retire())
        return false;
    shim.process->id = 0;
    atomic_store_explicit(&shim.process->notices_given, 0, memory_order_seq_cst);
    shim.process->first_segment = NULL;
    names_forget_sent();
    span_table_clear();
    coz_forget_counts();
    /* Any module may have been replaced since, unseen. */
    for (known_module *module = NULL; (module = modules_next(module)) != NULL;) {
        rules_forget(module->range);
        modules_remove(module);
    }
    return true;
}

static void join_child(UNUSED void *unused)
{
    if (shim.process->pid != 0 || !following(FOLLOW_RUN))
        return;
    this_thread.random = 0; /* or every child would pick the same samples */
    this_thread.bytes_to_sample[0] = this_thread.bytes_to_sample[1] = 0;
    coz_forget_counts();
    pool_orphan_interrupted();
    if (shim.control->children)
        join(true);
    else
        run_stop_following();
    if (!following(FOLLOW_RUN))
        run_detach_control();
}

void join_if_forked(void)
{
    if (following(FOLLOW_RUN) && shim.process->pid == 0)
        shim_guarded(join_child, NULL);
}
