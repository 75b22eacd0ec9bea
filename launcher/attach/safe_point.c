#include "launcher/attach/safe_point.h"

#include <pthread.h>

#include "common/trace/borrow.h"

enum {
    MAX_LOADER_STATE_BYTES = 16384,
    LOADER_PATIENCE_NS = 5000000,
    HALT_PATIENCE_NS = 100000000,
    LOCK_CONTENDED = 2,
};

static const uint8_t unused_room[STACK_ROOM_BYTES];

typedef struct {
    uint64_t address; /* 0 if none is held */
    pid_t owner;      /* as the process itself numbers its threads */
} held_lock;

/* The loader's locks are the recursive mutexes in its state. Their places differ by version. */
static bool find_held_lock(const tracer *process, const process_survey *survey, held_lock *out)
{
    uint8_t state[MAX_LOADER_STATE_BYTES];
    size_t size_bytes = survey->loader_state.size;
    *out = (held_lock){0};
    if (size_bytes > sizeof state ||
        !tracer_read(process, survey->loader_state.start, state, size_bytes))
        return false;
    struct __pthread_mutex_s lock;
    for (size_t at = 0; at + sizeof lock <= size_bytes && out->address == 0; at += sizeof(long)) {
        memcpy(&lock, state + at, sizeof lock);
        if (lock.__kind == PTHREAD_MUTEX_RECURSIVE && lock.__lock > 0 &&
            lock.__lock <= LOCK_CONTENDED && lock.__nusers <= 1 && lock.__spins == 0 &&
            lock.__list.__prev == NULL && lock.__list.__next == NULL)
            *out = (held_lock){survey->loader_state.start + at, lock.__owner};
    }
    return true;
}

static traced_thread *find_owner(tracer *process, held_lock lock)
{
    return ARRAY_FIND(process->threads,
                      item->status == THREAD_STOPPED && proc_own_tid(item->tid) == lock.owner);
}

/* A thread that loads libraries in a loop is hardly ever seen without the lock. Marked as
 * contended, the lock makes its owner call the kernel right after releasing it. */
bool safe_point_free_loader(tracer *process, const process_survey *survey, unsigned earlier_tries)
{
    held_lock lock;
    if (!find_held_lock(process, survey, &lock))
        return false;
    traced_thread *owner = lock.address != 0 ? find_owner(process, lock) : NULL;
    if (owner == NULL || tracer_was_asleep(owner))
        return lock.address == 0;
    uint64_t deadline_ns =
        system_now_ns() + LOADER_PATIENCE_NS * number_min(1 + earlier_tries / 2, 20);
    do {
        tracer_write(process, lock.address, &(int){LOCK_CONTENDED}, sizeof(int));
        tracer_run_to_syscall(owner);
    } while (tracer_wait(process, owner, deadline_ns) && owner->status == THREAD_AT_SYSCALL &&
             system_now_ns() < deadline_ns && find_held_lock(process, survey, &lock) &&
             lock.address != 0);
    return tracer_halt(process, owner, system_now_ns() + HALT_PATIENCE_NS) &&
           find_held_lock(process, survey, &lock) && lock.address == 0;
}

/* The stack that a thread runs on, unless that is a fiber's or a signal handler's own mapping. Any
 * thread but the first has its descriptor at the top of its stack, and a guard below. */
static const region *find_own_stack(const tracer *process, const process_survey *survey,
                                    const traced_thread *thread)
{
    uint64_t sp = cpu_sp(&thread->registers);
    uint64_t descriptor = cpu_thread_pointer(thread->tid, &thread->registers);
    const region *stack = regions_find(&survey->mappings, sp);
    if (stack == NULL || strcmp(stack->name, "[stack]") == 0)
        return thread->tid == process->pid ? stack : NULL;
    const region *guard = regions_find(&survey->mappings, stack->start - 1);
    bool holds_descriptor = descriptor > sp && stack->end - descriptor < STACK_ROOM_BYTES;
    return holds_descriptor && guard != NULL && !guard->readable ? stack : NULL;
}

/* What lies just below the stack pointer may be in use: a local array can be a fiber's stack. So
 * calls run at the far end of the stack, if that is all zeroes, which no frame in use is. Returns
 * the start of that room, or 0. */
static uint64_t find_room(const tracer *process, const process_survey *survey,
                          const traced_thread *thread)
{
    static uint8_t found[STACK_ROOM_BYTES];
    const region *stack = find_own_stack(process, survey, thread);
    if (stack == NULL)
        return 0;
    if (cpu_free_stack(&thread->registers) >= stack->start + STACK_ROOM_BYTES &&
        tracer_read(process, stack->start, found, sizeof found) &&
        memcmp(found, unused_room, sizeof found) == 0)
        return stack->start;
    /* The first thread's stack grows where it is written to, if it may. */
    uint64_t below = stack->start - STACK_ROOM_BYTES;
    bool may_grow =
        strcmp(stack->name, "[stack]") == 0 && regions_from(&survey->mappings, below) == stack;
    return may_grow && tracer_write(process, below, unused_room, 1) ? below : 0;
}

void safe_point_clear_room(const tracer *process, safe_point used)
{
    tracer_write(process, used.room, unused_room, sizeof unused_room);
}

/* libc's inner functions have no names, so a thread in there is trusted only if it sleeps, and not
 * on a lock. Conditions, semaphores and joins wait with a bit set, and locks do not. */
static bool is_outside_libc_or_idle(const process_survey *survey, const traced_thread *thread)
{
    uint64_t pc = cpu_pc(&thread->registers);
    cpu_syscall call = thread->call;
    if (!range_holds(survey->libc, pc))
        return true;
    return tracer_was_asleep(thread) &&
           (call.number != SYS_futex || (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ||
            range_holds(survey->syscall_code, pc));
}

static bool is_fit(const tracer *process, const process_survey *survey, const traced_thread *thread,
                   bool for_dlopen)
{
    return cpu_can_call(thread->tid) &&
           (!for_dlopen || (is_outside_libc_or_idle(survey, thread) &&
                            survey_stack_is_clear(survey, process, thread->tid)));
}

/* Prefers a thread with no children. It may stay traced while the others run, and a SIGCHLD aimed
 * at it would then disturb them. */
safe_point safe_point_find(tracer *process, const process_survey *survey, bool for_dlopen)
{
    safe_point found = {0};
    bool is_settled = false;
    FOR_EACH (traced_thread, thread, process->threads) {
        if (thread->status != THREAD_STOPPED)
            continue;
        /* A thread in a system call is in no restartable sequence, since those may make none. */
        bool is_outside_sequence = borrow_abort_sequence(process, thread) ||
                                   !survey->may_use_rseq || thread->call.number >= 0;
        if (is_settled || !is_outside_sequence || !is_fit(process, survey, thread, for_dlopen))
            continue;
        uint64_t room = find_room(process, survey, thread);
        if (room != 0) {
            found = (safe_point){thread, room};
            is_settled = !proc_has_children(thread->tid);
        }
    }
    bool is_ready = found.thread != NULL && tracer_reveal_deadline(process, found.thread);
    return is_ready ? found : (safe_point){0};
}
