#include "common/trace/follow.h"

#include "common/trace/calls.h"

void follow_note_deadline(traced_thread *thread, int memory)
{
    followed_call *followed = &thread->followed;
    if (followed->deadline_ns != 0)
        return;
    uint64_t timeout_ns = calls_timeout_ns(memory, &thread->call, &followed->timed_out);
    followed->deadline_ns = timeout_ns != 0 ? system_now_ns() + timeout_ns : 0;
    followed->call = thread->call;
}

bool follow_begin(traced_thread *thread, int memory)
{
    followed_call *followed = &thread->followed;
    cpu_syscall rest;
    followed->has_entered = false;
    if (thread->is_cut_short && calls_find_rest(thread->tid, memory, &thread->call, &rest)) {
        *followed = (followed_call){true, .call = thread->call, .registers = thread->registers};
        cpu_aim_syscall(&thread->registers, &rest);
        return true;
    }
    return followed->is_active = followed->deadline_ns != 0;
}

/* Each returns whether the program's call is over. `result` is that of the call just left. */

static bool settle_wait(traced_thread *thread, long result)
{
    followed_call *followed = &thread->followed;
    if (result == -EINTR && system_now_ns() < followed->deadline_ns)
        return false;
    cpu_result(&thread->registers) = (uint64_t)(result == -EINTR ? followed->timed_out : result);
    followed->deadline_ns = 0;
    return true;
}

static bool settle_transfer(traced_thread *thread, long result)
{
    followed_call *followed = &thread->followed;
    followed->call.result += result > 0 ? result : 0;
    thread->registers = followed->registers;
    cpu_result(&thread->registers) = (uint64_t)followed->call.result;
    /* The end of the file or an error: the kernel too reports the bytes that came before. */
    return result <= 0 && result != -EINTR && !cpu_result_restarts(result);
}

void follow_settle(traced_thread *thread, int memory)
{
    followed_call *followed = &thread->followed;
    bool is_wait = followed->deadline_ns != 0;
    followed->is_active = false;
    if (is_wait && !followed->has_entered)
        return;
    long result = followed->has_entered
                      ? cpu_find_syscall(thread->tid, memory, &thread->registers, NULL).result
                      : -EINTR;
    bool is_over = is_wait ? settle_wait(thread, result) : settle_transfer(thread, result);
    thread->call = is_over ? (cpu_syscall){.number = -1} : followed->call;
    followed->is_settled = true;
}

void follow_note_signal(traced_thread *thread, int number)
{
    followed_call *followed = &thread->followed;
    if ((followed->is_settled || followed->deadline_ns != 0) &&
        proc_has_signal(thread->tid, "SigCgt:", number))
        *followed = (followed_call){0};
}
