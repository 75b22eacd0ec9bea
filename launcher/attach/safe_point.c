#include "launcher/attach/safe_point.h"
#include "launcher/attach/host.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>

#include "common/wire/system.h"

enum {
    STACK_ROOM_BYTES = 48 * 1024,
    MAX_LOADER_STATE_BYTES = 16384,
    LOADER_PATIENCE_NS = 5000000,
    HALT_PATIENCE_NS = 100000000,
    LOCK_CONTENDED = 2,
};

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
    for (size_t i = 0; i < process->threads.count; i++) {
        traced_thread *thread = &process->threads.items[i];
        if (thread->status == THREAD_STOPPED && host_own_tid(thread->tid) == lock.owner)
            return thread;
    }
    return NULL;
}

/* A thread that loads libraries in a loop is hardly ever seen without the lock. Marked as
 * contended, the lock makes its owner call the kernel right after releasing it. */
bool safe_point_free_loader(tracer *process, const process_survey *survey)
{
    held_lock lock;
    if (!find_held_lock(process, survey, &lock))
        return false;
    traced_thread *owner = lock.address != 0 ? find_owner(process, lock) : NULL;
    if (owner == NULL || tracer_was_asleep(owner))
        return lock.address == 0;
    uint64_t deadline_ns = system_now_ns() + LOADER_PATIENCE_NS;
    do {
        tracer_write(process, lock.address, &(int){LOCK_CONTENDED}, sizeof(int));
        tracer_run_to_syscall(owner);
    } while (tracer_wait(process, owner, deadline_ns) && owner->status == THREAD_AT_SYSCALL &&
             system_now_ns() < deadline_ns && find_held_lock(process, survey, &lock) &&
             lock.address != 0);
    return tracer_halt(process, owner, system_now_ns() + HALT_PATIENCE_NS) &&
           find_held_lock(process, survey, &lock) && lock.address == 0;
}

/* A fiber's or a signal handler's stack may be tiny, and its end cannot be seen. A thread's own
 * lies below its descriptor, in one mapping; the first thread's grows as needed. */
static bool has_stack_room(const process_survey *survey, const traced_thread *thread)
{
    uint64_t sp = cpu_sp(&thread->registers);
    uint64_t descriptor = cpu_thread_pointer(thread->tid, &thread->registers);
    const region *stack = regions_find(&survey->mappings, sp);
    if (stack == NULL || strcmp(stack->name, "[stack]") == 0)
        return stack != NULL;
    return descriptor > sp && descriptor < stack->end &&
           stack->end - descriptor < STACK_ROOM_BYTES && sp - stack->start >= STACK_ROOM_BYTES;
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
    return thread->status == THREAD_STOPPED && has_stack_room(survey, thread) &&
           cpu_can_call(thread->tid) &&
           (!for_dlopen || (is_outside_libc_or_idle(survey, thread) &&
                            survey_stack_is_clear(survey, process, thread->tid)));
}

/* The thread may stay traced while others run, so it had better be one that gets no SIGCHLD. */
traced_thread *safe_point_find(tracer *process, const process_survey *survey, bool for_dlopen)
{
    traced_thread *found = NULL;
    for (size_t i = 0; i < process->threads.count; i++) {
        traced_thread *thread = &process->threads.items[i];
        if (!is_fit(process, survey, thread, for_dlopen))
            continue;
        found = thread;
        if (!proc_has_children(thread->tid))
            break;
    }
    return found != NULL && tracer_reveal_deadline(process, found) ? found : NULL;
}
