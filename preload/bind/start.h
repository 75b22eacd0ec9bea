/* Starts a shim that is bound by its exported symbols. Calls to those arrive before any constructor
 * has run, so each exported function starts the shim if nothing has yet. Lower layers never do. */
#pragma once

#include "preload/core/shim.h"

/* Finds the next definitions, and starts or joins a run. Returns the FOLLOW_ flags, or 0 if it is
 * too early even for that. */
uint32_t start_shim(void);

/* Also does what needs libc, once that has started: the environment, and the fork handler. The
 * shim is constructed before libc, so call this as each module starts and before making a process.
 */
void start_fully(void);

/* Like `following`, but starts the shim if need be. */
ALWAYS_INLINE bool start_and_follow(uint32_t kind)
{
    uint32_t follow = shim_follow_flags();
    if (LIKELY(follow & kind))
        return true;
    return UNLIKELY(follow == 0) && (start_shim() & kind);
}

/* A function of next.h, once the shim has started. */
#define NEXT(name) (start_and_follow(FOLLOW_RESOLVED), next.name)

/* Exports `name`, and begins the definition of before_NAME, whose parameters are given. That gets
 * the call's first arguments, and returns the function that the call then jumps to. */
#define EXPORT_FORWARDER(name, ...)                                                                \
    ARCH_DEFINE_FORWARDER(name, before_##name);                                                    \
    void *before_##name(__VA_ARGS__);                                                              \
    void *before_##name(__VA_ARGS__)

/* Exports a function that libc builds on another (execv on execve, say) by an inner call that no
 * hook sees. `follower` does the same through our hook. If another library has replaced the
 * function, the call goes there untouched, since it may do something else altogether. */
#define FOLLOW_IF_LIBCS(name, follower)                                                            \
    EXPORT_FORWARDER(name, void)                                                                   \
    {                                                                                              \
        start_fully();                                                                             \
        return range_holds(next.libc, (uintptr_t)next.name) ? (void *)(follower)                   \
                                                            : (void *)next.name;                   \
    }
