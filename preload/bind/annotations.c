/* Exports the calls by which a program tells an inspection about its memory: LeakSanitizer's
 * annotations, which still reach the sanitizer if that is loaded too, makecontext and
 * sigaltstack. */
#include "preload/bind/next.h"
#include "preload/bind/start.h"
#include "preload/record/annotate.h"

#define FORWARD(name, ...)                                                                         \
    if (NEXT(name) != NULL)                                                                        \
    next.name(__VA_ARGS__)

EXPORT void __lsan_ignore_object(const void *block)
{
    FORWARD(__lsan_ignore_object, block);
    annotate(ANNOTATE_IGNORED, block, 0);
}

EXPORT void __lsan_register_root_region(const void *start, size_t size)
{
    FORWARD(__lsan_register_root_region, start, size);
    annotate(ANNOTATE_ROOT, start, size);
}

EXPORT void __lsan_unregister_root_region(const void *start, size_t size)
{
    FORWARD(__lsan_unregister_root_region, start, size);
    annotate(ANNOTATE_NO_ROOT, start, size);
}

EXPORT void __lsan_disable(void)
{
    FORWARD(__lsan_disable);
    this_thread.ignoring_depth++;
}

EXPORT void __lsan_enable(void)
{
    FORWARD(__lsan_enable);
    this_thread.ignoring_depth -= this_thread.ignoring_depth > 0;
}

EXPORT_FORWARDER(makecontext, const ucontext_t *fiber)
{
    if (start_and_follow(FOLLOW_RUN))
        annotate(ANNOTATE_FIBER_STACK, fiber->uc_stack.ss_sp, fiber->uc_stack.ss_size);
    return next.makecontext;
}

/* A stack that disarms itself may hold the frames of a suspended handler, so it gets no size. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = NEXT(sigaltstack)(stack, old);
    if (result == 0 && stack != NULL && shim.inspects) {
        stack_t now = {0};
        next.sigaltstack(NULL, &now);
        this_thread.signal_stack =
            (address_range){(uintptr_t)now.ss_sp, now.ss_flags == 0 ? now.ss_size : 0};
    }
    return result;
}
