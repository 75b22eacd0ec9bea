/* Exports LeakSanitizer's calls for a leak check. They reach the sanitizer if that is loaded too,
 * and otherwise do nothing unless the run inspects. Neither ever ends the program. */
#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/inspect/inspect.h"
#include "preload/record/producer.h"

/* They are entered through code that tells where the caller's roots start. */
void leak_check_final(void);
int leak_check_recoverable(void);

/* The first call in a process stands for the check at its exit. Later ones do nothing. */
DEFINE_SPILLING(void, leak_check_final, uintptr_t stack_start)
{
    static _Atomic int32_t checked_pid; /* relaxed: it orders nothing */
    if (NEXT(__lsan_do_leak_check) != NULL)
        next.__lsan_do_leak_check();
    if (!start_and_follow(FOLLOW_RUN) || !shim.inspects)
        return;
    int32_t pid = (int32_t)SYSCALL(getpid);
    if (atomic_exchange_explicit(&checked_pid, pid, memory_order_relaxed) != pid)
        inspect_now(CAUSE_LEAK_CHECK, "__lsan_do_leak_check", 0, stack_start);
}

/* Returns 1 if something has leaked that is not suppressed, and then lists that on stderr. */
DEFINE_SPILLING(int, leak_check_recoverable, uintptr_t stack_start)
{
    if (NEXT(__lsan_do_recoverable_leak_check) != NULL)
        return next.__lsan_do_recoverable_leak_check();
    if (!start_and_follow(FOLLOW_RUN) || !shim.inspects)
        return 0;
    inspect_now(CAUSE_LEAK_QUERY, "__lsan_do_leak_check", 0, stack_start);
    ENTERED producer *owner = producer_enter();
    if (owner == NULL || !lane_request(&owner->lane, &(message){.kind = REQUEST_LEAKS}))
        return 0;
    const wire_ring *reply = owner->lane.ring;
    if (reply->text[0] != '\0')
        shim_write_to_stderr(reply->text, chars_length(reply->text, sizeof reply->text));
    return !reply->success;
}

EXPORT void __lsan_do_leak_check(void)
{
    leak_check_final();
}

EXPORT int __lsan_do_recoverable_leak_check(void)
{
    return leak_check_recoverable();
}
