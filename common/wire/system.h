/* The shim's layer over the kernel. Nothing here allocates, takes a lock, changes errno, is a
 * cancellation point, or calls a function that the program may have replaced. It also gives the
 * constants and the structs of the usual system calls. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/wire/arch/arch.h"
#include "common/wire/chars.h"
#include "common/wire/wire.h"

/* Older headers lack these, whose numbers are the same on every processor. */
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define EXPORT __attribute__((visibility("default")))
/* Declares a variable of the shim's own, so that code reaches it directly and not by the GOT. */
#define HIDDEN __attribute__((visibility("hidden")))

/* SYSCALL(name, arguments...) returns a negative errno on failure. */
#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(name, a, b, c, d, e, f, ...)                                                \
    arch_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Whether new mappings are advised with MADV_RANDOM, by which an inspection knows them as ours. */
extern bool system_marks_mappings;
void system_mark(void *memory, size_t size_bytes);

/* Returns zeroed private memory, or NULL. A forked child sees `wiped` memory as zeroes. */
void *system_map(size_t size_bytes);
void *system_map_wiped(size_t size_bytes);
void system_unmap(void *memory, size_t size_bytes);

/* Creates and attaches a System V segment that only `owner_uid` and this user can attach, and that
 * vanishes with its last user. Returns its id, or a negative errno, which system_explain_share puts
 * into words. Never takes from the last quarter of the segments or pages that the system allows.
 * It replaces the mapping at `place`, unless that is NULL. */
int system_share(void *place, size_t size_bytes, uint32_t owner_uid, void **memory);

static inline void system_explain_share(int negative_errno, line *out)
{
    line_add(out, "cannot get System V shared memory");
    line_add_errno(out, negative_errno);
    if (negative_errno == -ENOSPC)
        line_add(out, " (a quarter of kernel.shmmni and kernel.shmall is left to programs)");
}

/* Attaches another process's segment if it has exactly this size. Returns NULL otherwise. */
void *system_attach(int id, size_t size_bytes);

/* libc's clone, by a name that neither the shim nor the program replaces. */
int system_clone(int (*function)(void *), void *stack_top, int flags, void *argument,
                 ...) __asm__("__clone");

bool system_can_read(uintptr_t address);

/* Sleeps while `*word` is `value`, for at most `timeout_ns`. Works across processes. */
void system_wait(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns);
void system_wake(_Atomic uint32_t *word);

uint64_t system_now_ns(void);

/* What rt_sigaction takes. A handler needs SYSTEM_HAS_RESTORER among its flags. */
typedef struct {
    void *handler;
    unsigned long flags;
    void *restorer;
    uint64_t mask;
} system_action;

enum { SYSTEM_HAS_RESTORER = 0x04000000 };

system_action system_read_action(int number);

/* Returns the mask to restore. */
uint64_t system_block_signals(void);
void system_restore_signals(uint64_t mask);

/* The run's clock. */
static inline uint64_t control_ticks(const wire_control *control)
{
    return LIKELY(control->cycle_clock) ? arch_cycles() : system_now_ns();
}

/* Wakes the recorder. */
void control_ring_doorbell(wire_control *control);

/* Every wait for the recorder is a loop around this, which ends once control_is_served is false.
 * Sleeps while `*word` is `value`, for one poll of 20 ms at most.
 *
 * It counts the polls that pass in vain, and the recorder clears that count whenever it has done
 * any work. If the count reaches 7 s, the run becomes RUN_STALLED. No clock is compared, so a
 * machine that is suspended, or a run that is frozen as a whole, adds only one poll. */
void control_wait(wire_control *control, _Atomic uint32_t *word, uint32_t value);

bool control_has_stalled(const wire_control *control);

/* Ends the run's start, or the run, and wakes all who wait for that. A run that has ended stays as
 * it is. The release publishes `message`. */
void control_set_state(wire_control *control, wire_run_state state);

/* Whether the run is open and its recorder is alive. */
bool control_is_served(const wire_control *control);

/* Why the recording ended before the run did, or NULL. */
const char *control_failure(const wire_control *control);
