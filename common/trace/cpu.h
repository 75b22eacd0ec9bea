/* What tracing needs to know of the processor. Each file in arch/ implements it for one. */
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "common/base/base.h"
#include "common/wire/range.h"
#include "common/wire/system.h"

enum { CPU_STUB_BYTES = 48, CPU_CALL_ARGUMENTS = 4, CPU_VECTOR_BYTES = 16384 };

/* The kernel's own results for a system call that it will restart, from -516 to -512. */
enum { RESTART_WITH_BLOCK = -516, RESTART_UNLESS_HANDLED = -514, RESTART_FIRST = -512 };

static inline bool cpu_result_restarts(long result)
{
    return result >= RESTART_WITH_BLOCK && result <= RESTART_FIRST;
}

/* The registers as ptrace gives them, with the general ones first. */
typedef struct user_regs_struct cpu_registers;

/* The system call that a stopped thread is entering or leaving. */
typedef struct {
    long number; /* -1 if there is none */
    long result;
    uint64_t arguments[6];
} cpu_syscall;

/* All that a call may change. */
typedef struct {
    cpu_registers registers;
    uint64_t signal_mask;
    size_t vector_bytes;
    _Alignas(64) uint8_t vector[CPU_VECTOR_BYTES];
} cpu_context;

/* Machine code that the tracer copies into the program. Functions below take its address as
 * `stubs`. */
extern const uint8_t cpu_stubs[CPU_STUB_BYTES];

/* The part of a context's `vector` that a thread relies on across a system call. */
extern const address_range cpu_vectors_kept;

/* Whether the kernel restarts a call on the tracer's word, unless a handler runs first, also where
 * signals are delivered. If not, cpu_restart_syscall steps the thread back to the call there, and
 * the registers do not show a deadline that the kernel keeps until the thread has entered its sleep
 * again. */
extern const bool cpu_kernel_restarts_on_request;

/* Whether the kernel tells a tracer enough to repeat a call that its stop has interrupted. */
bool cpu_kernel_is_fit(void);

/* Each of the first three is a register, which can be assigned to. */
#define cpu_pc(registers) ((registers)->ARCH_TRACED_PC)
#define cpu_sp(registers) ((registers)->ARCH_TRACED_SP)
#define cpu_result(registers) ((registers)->ARCH_TRACED_RESULT)
/* The highest address below which the thread keeps nothing on its stack. */
#define cpu_free_stack(registers) (cpu_sp(registers) - ARCH_RED_ZONE_BYTES)

uint64_t cpu_thread_pointer(pid_t tid, const cpu_registers *self);

/* `memory` is the process's /proc/PID/mem. `earlier` is NULL for a stop at a call's entry or exit,
 * where only its number, result and later arguments are sure. For a stop where signals are
 * delivered, it is the call that the thread was last known to be in. There, a call that has ended
 * well may be left out. */
cpu_syscall cpu_find_syscall(pid_t tid, int memory, const cpu_registers *self,
                             const cpu_syscall *earlier);

/* Has a thread that is leaving a system call make another, by the same instruction. */
void cpu_aim_syscall(cpu_registers *self, const cpu_syscall *call);

/* Has the thread repeat the call that it is leaving. */
void cpu_restart_syscall(cpu_registers *self, const cpu_syscall *call, bool at_syscall);

/* Whether this is code that a signal handler returns to, and that no unwind table marks as such. */
bool cpu_is_signal_return(int memory, uint64_t address);

/* Whether a stopped thread has a shadow stack that /proc does not show. */
bool cpu_has_shadow_stack(pid_t tid);

/* Whether a stopped thread is in a mode in which it can call a function and be restored. */
bool cpu_can_call(pid_t tid);

/* Read and write the vector state of a context. */
bool cpu_save_vectors(pid_t tid, cpu_context *context);
bool cpu_restore_vectors(pid_t tid, cpu_context *context);

/* Writes a signal frame that holds `context` below `top`. Returns its address, or 0. */
uint64_t cpu_write_frame(int memory, const cpu_context *context, uint64_t top, uint64_t stubs);

/* Sets up a call. When it returns, the thread makes a harmless system call, at which
 * cpu_call_has_returned is true. If nobody stops it there, it restores itself from `frame`. */
void cpu_begin_call(cpu_registers *self, uint64_t frame, uint64_t function,
                    const uint64_t arguments[CPU_CALL_ARGUMENTS], uint64_t stubs);
bool cpu_call_has_returned(const cpu_registers *self, uint64_t stubs, uint64_t *result);

/* Sets up a system call, after which the thread restores itself from `frame` unless it is stopped.
 */
void cpu_begin_syscall(cpu_registers *self, uint64_t frame, const cpu_syscall *call,
                       uint64_t stubs);

/* The thread is leaving a call like write(file, buffer, size) that has moved only a part. Makes it
 * move the rest, and then go on as if the first call had returned the sum. */
bool cpu_continue_transfer(pid_t tid, int memory, cpu_registers *self, const cpu_syscall *call,
                           uint64_t stubs, bool in_libc);
