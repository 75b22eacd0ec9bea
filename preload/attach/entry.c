/* The entry point by which the launcher starts the shim in a running process: see
 * common/wire/attach.h. Other threads are stopped anywhere, so nothing here may wait for one. */
#include "preload/attach/rebind.h"
#include "preload/bind/next.h"
#include "preload/core/run.h"
#include "preload/patch/allocators.h"
#include "preload/process/lifecycle.h"

enum { MAX_MOVES = 8192 };

typedef struct {
    attach_request *request;
    attach_result result;
} attach_job;

static attach_move moves[MAX_MOVES];
static size_t move_count;

static attach_result refuse(attach_request *request, const char *reason)
{
    PRINT_IN(request->failure, "%s", reason);
    return ATTACH_FAILED;
}

static void restore_program(UNUSED void *unused)
{
    /* A new run may have begun while this thread was on its way here. Its patches must stay. */
    if (following(FOLLOW_RUN))
        return;
    allocators_undo();
    rebind_undo();
}

static void note_move(uintptr_t from, uintptr_t to)
{
    if (move_count < MAX_MOVES)
        moves[move_count] = (attach_move){from, to};
    move_count++;
}

/* Each further namespace of the loader has a libc of its own. glibc lists them from 2.35 on, unless
 * the program has its own copy of _r_debug. */
static void tell_of_namespaces(void)
{
    const struct listed_namespace {
        struct r_debug state;
        const struct listed_namespace *next;
    } *volatile listed = (const void *)&_r_debug;
    if (lookup_object_at(listed) == _r_debug.r_map || listed->state.r_version < 2)
        return;
    while ((listed = listed->next) != NULL)
        if (listed->state.r_map != NULL)
            producer_notice(NOTICE_NAMESPACE, listed->state.r_map->l_name);
}

static attach_result prepare_patches(attach_request *request)
{
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
        if (!allocators_prepare(map, shim.came_late) &&
            range_holds(next.libc, (uintptr_t)map->l_ld))
            return refuse(request,
                          "its C library cannot be patched safely; start it under heapprof "
                          "instead");
    tell_of_namespaces();
    move_count = 0;
    allocators_list_moves(note_move);
    request->moves = (uintptr_t)moves;
    request->move_count = move_count;
    if (!run_is_alive())
        return refuse(request, "the recorder has ended");
    return move_count <= MAX_MOVES ? ATTACH_DONE : refuse(request, "it has too many allocators");
}

static attach_result prepare(attach_request *request)
{
    shim.main_thread = request->main_thread;
    shim.after_run = shim.came_late ? restore_program : NULL;
    attach_result joined = lifecycle_join(request);
    return joined == ATTACH_DONE ? prepare_patches(request) : joined;
}

static attach_result apply(attach_request *request)
{
    line failure = LINE_IN(request->failure);
    if (!allocators_apply(&failure))
        return ATTACH_FAILED;
    if (shim.came_late)
        rebind_apply();
    return ATTACH_DONE;
}

static void do_step(void *argument)
{
    attach_job *job = argument;
    job->result =
        job->request->step == ATTACH_PREPARE ? prepare(job->request) : apply(job->request);
    if (job->result != ATTACH_DONE && run_stop_following())
        run_detach_control();
}

attach_result attach_entry(attach_request *request);
attach_result attach_entry(attach_request *request)
{
    if (shim.process == NULL && !shim_prepare())
        return refuse(request, "the profiler could not get memory in it");
    if (request->step == ATTACH_PREPARE) {
        if (following(FOLLOW_RUN) && control_is_served(shim.control))
            return refuse(request, "it is being profiled already; end that run first, with "
                                   "heapprof --control PROFILE detach");
        if (request->thread_in_shim || shim_is_locked())
            return ATTACH_LATER;
    }
    attach_job job = {.request = request};
    shim_guarded(do_step, &job);
    return job.result;
}
