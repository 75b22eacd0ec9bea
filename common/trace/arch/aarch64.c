/* Here a system call's result replaces its first argument, and the kernel decides on a restart
 * before it tells the tracer of a stop. By then it has stepped back to the `svc` of a call that it
 * will restart, and has forgotten the number of any call. So the code at the program counter tells
 * whether there is one, and x8 tells which. */

#include <ucontext.h>

#include "common/base/proc.h"
#include "common/trace/calls.h"

enum { WORD = 4, NUMBER_REGISTER = 8, LINK_REGISTER = 30, BRANCH_TYPE_BITS = 3 << 10 };
enum { RETURNED_OFFSET = 3 * WORD, TRANSFER_OFFSET = 5 * WORD };

/* Older kernel headers lack these definitions. */
enum { SET_SVE = 0x405, SET_STREAMING_SVE = 0x40b, SET_MATRIX = 0x40c, SET_GUARDED_STACK = 0x410 };
enum { GET_SYSCALL_INFO = 0x420e };

/* What ptrace puts before the scalable registers. */
typedef struct {
    uint32_t size_bytes, max_size_bytes;
    uint16_t vector_bytes, max_vector_bytes, flags, reserved;
} scalable_header;

enum { SCALABLE_IN_USE = 1, MAX_VECTOR_BYTES = 64 }; /* longer ones overflow a signal frame */

typedef struct {
    siginfo_t unused;
    ucontext_t saved;
} signal_frame;

enum { SAVED_RESULT_OFFSET = offsetof(signal_frame, saved.uc_mcontext.regs) };

#define LOAD_NUMBER(name) (0xd2800000 | SYS_##name << 5 | NUMBER_REGISTER)
#define BYTES(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24

/* clang-format off */
const uint8_t cpu_stubs[CPU_STUB_BYTES] = {
    /* Where a call returns to. */
    BYTES(0xaa0003e1),                                 /* mov x1, x0 */
    BYTES(LOAD_NUMBER(getpid)),
    BYTES(ARCH_SYSCALL_INSTRUCTION),
    BYTES(LOAD_NUMBER(rt_sigreturn)),                  /* RETURNED_OFFSET */
    BYTES(ARCH_SYSCALL_INSTRUCTION),
    /* The rest of a transfer. A jump back would need a register, so it ends with a sigreturn. */
    BYTES(ARCH_SYSCALL_INSTRUCTION),                   /* TRANSFER_OFFSET */
    BYTES(0x8aa0fc00),                                 /* bic x0, x0, x0, asr 63: an error adds 0 */
    BYTES(0xf94003e1 | SAVED_RESULT_OFFSET / 8 << 10), /* ldr x1, [sp, SAVED_RESULT_OFFSET] */
    BYTES(0x8b010000),                                 /* add x0, x0, x1 */
    BYTES(0xf90003e0 | SAVED_RESULT_OFFSET / 8 << 10), /* str x0, [sp, SAVED_RESULT_OFFSET] */
    BYTES(0x17fffff9),                                 /* b RETURNED_OFFSET */
};
/* clang-format on */

const address_range cpu_vectors_kept = {128, 128}; /* v8 to v15 */
const bool cpu_kernel_restarts_on_request = false;

/* Returns how many bytes were read: 0 if the kernel or the processor has no such registers. */
static size_t read_set(pid_t tid, long set, void *out, size_t size_bytes)
{
    struct iovec area = {out, size_bytes};
    return ptrace(PTRACE_GETREGSET, tid, set, &area) == 0 ? area.iov_len : 0;
}

static bool write_set(pid_t tid, long set, void *bytes, size_t size_bytes)
{
    return ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){bytes, size_bytes}) == 0;
}

static uint32_t instruction_at(int memory, uint64_t address)
{
    uint32_t word;
    return pread(memory, &word, sizeof word, (off_t)address) == sizeof word ? word : 0;
}

uint64_t cpu_thread_pointer(pid_t tid, UNUSED const cpu_registers *self)
{
    uint64_t pointer = 0;
    read_set(tid, NT_ARM_TLS, &pointer, sizeof pointer);
    return pointer;
}

bool cpu_is_signal_return(int memory, uint64_t address)
{
    return instruction_at(memory, address) == LOAD_NUMBER(rt_sigreturn) &&
           instruction_at(memory, address + WORD) == ARCH_SYSCALL_INSTRUCTION;
}

bool cpu_has_shadow_stack(pid_t tid)
{
    uint64_t features = 0;
    read_set(tid, SET_GUARDED_STACK, &features, sizeof features);
    return features & 1;
}

/* Ordinary code may not run in streaming mode, nor while the matrix of SME is in use. */
bool cpu_can_call(pid_t tid)
{
    scalable_header plain = {0}, streaming = {0}, matrix = {0};
    read_set(tid, SET_SVE, &plain, sizeof plain);
    read_set(tid, SET_STREAMING_SVE, &streaming, sizeof streaming);
    read_set(tid, SET_MATRIX, &matrix, sizeof matrix);
    return !(streaming.flags & SCALABLE_IN_USE) && matrix.size_bytes <= sizeof matrix &&
           (!(plain.flags & SCALABLE_IN_USE) || plain.vector_bytes <= MAX_VECTOR_BYTES);
}

/* The kernel still has the first argument of the thread's last call, but tells it only at a call's
 * entry. It knows the kind of a stop by its siginfo, which is the tracer's to change. */
static bool recover_first_argument(pid_t tid, uint64_t *out)
{
    struct {
        uint64_t head[3], number, arguments[6];
    } told = {0};
    siginfo_t own, at_entry = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &own) != 0)
        return false;
    bool is_told = ptrace(PTRACE_SETSIGINFO, tid, 0, &at_entry) == 0 &&
                   SYSCALL(ptrace, GET_SYSCALL_INFO, tid, sizeof told, &told) >= (long)sizeof told;
    ptrace(PTRACE_SETSIGINFO, tid, 0, &own);
    *out = told.arguments[0];
    return is_told;
}

/* Tests the kernel on a child that stops itself. A child that cannot be traced proves nothing. */
bool cpu_kernel_is_fit(void)
{
    int status = 0;
    uint64_t first;
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && kill(getpid(), SIGSTOP) == 0);
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        return true;
    bool is_fit = recover_first_argument(child, &first) && first == (uint64_t)child;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return is_fit;
}

void cpu_aim_syscall(cpu_registers *self, const cpu_syscall *call)
{
    memcpy(self->regs, call->arguments, sizeof call->arguments);
    self->regs[NUMBER_REGISTER] = (uint64_t)call->number;
    self->pc -= WORD;
}

/* Whether a signal frame with these registers lies just below `top`. */
static bool has_frame_below(int memory, const cpu_registers *self, uint64_t top)
{
    static char below[20480];
    for (size_t size_bytes = sizeof below; size_bytes > sizeof *self; size_bytes /= 2)
        if (pread(memory, below, size_bytes, (off_t)(top - size_bytes)) == (ssize_t)size_bytes)
            return memmem(below, size_bytes, self, offsetof(cpu_registers, pstate)) != NULL;
    return false;
}

static bool run_to_stop(pid_t tid, enum __ptrace_request request, int wanted)
{
    int status;
    do {
        if (ptrace(request, tid, 0, 0) != 0 || waitpid(tid, &status, __WALL) != tid)
            return false;
    } while (WIFSTOPPED(status) && request == PTRACE_SYSCALL && WSTOPSIG(status) != wanted);
    return WIFSTOPPED(status);
}

/* Only the thread itself can read its alternate stack, by a sigaltstack call that a seccomp filter
 * might kill it for. */
static bool find_alternate_stack(pid_t tid, int memory, const cpu_registers *self, stack_t *out)
{
    uint64_t mask, all = UINT64_MAX;
    off_t place = (off_t)(self->sp - sizeof *out);
    stack_t covered;
    cpu_registers asking = *self;
    if (proc_status_number(tid, "Seccomp:") != 0 ||
        pread(memory, &covered, sizeof covered, place) != sizeof covered ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0)
        return false;
    cpu_aim_syscall(&asking, &(cpu_syscall){SYS_sigaltstack, .arguments = {0, (uint64_t)place}});
    ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all);
    bool is_told = write_set(tid, NT_PRSTATUS, &asking, sizeof asking) &&
                   run_to_stop(tid, PTRACE_SYSCALL, SIGTRAP | 0x80) &&
                   run_to_stop(tid, PTRACE_SYSCALL, SIGTRAP | 0x80) &&
                   read_set(tid, NT_PRSTATUS, &asking, sizeof asking) != 0 && asking.regs[0] == 0 &&
                   pread(memory, out, sizeof *out, place) == sizeof *out;
    is_told &= pwrite(memory, &covered, sizeof covered, place) == sizeof covered;
    write_set(tid, NT_PRSTATUS, (void *)self, sizeof *self);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    ptrace(PTRACE_INTERRUPT, tid, 0, 0);
    return run_to_stop(tid, PTRACE_CONT, SIGTRAP) && is_told;
}

/* A thread whose handler has just returned looks as if it were leaving the call that the signal
 * interrupted. But its last call was sigreturn, so the first argument that the kernel gives is
 * whatever the handler left. The frame is then still below the stack pointer, or at the top of the
 * alternate stack. No byte may be moved on a doubt, so for a transfer both are searched. */
static bool may_have_left_handler(pid_t tid, int memory, const cpu_registers *self,
                                  bool is_transfer)
{
    stack_t alternate;
    return has_frame_below(memory, self, self->sp) ||
           (is_transfer &&
            (!find_alternate_stack(tid, memory, self, &alternate) ||
             (alternate.ss_size > 0 &&
              has_frame_below(memory, self, (uintptr_t)alternate.ss_sp + alternate.ss_size))));
}

/* A thread that is about to make a call looks like one that slept in it, and is as idle. That is
 * not so for the calls that an allocator makes under its locks. */
static bool never_sleeps(long number)
{
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap ||
           number == SYS_mprotect || number == SYS_madvise || number == SYS_brk ||
           number == SYS_close || number == SYS_rt_sigreturn || number == SYS_rt_sigprocmask;
}

cpu_syscall cpu_find_syscall(pid_t tid, int memory, const cpu_registers *self,
                             const cpu_syscall *earlier)
{
    const cpu_syscall none = {.number = -1};
    const unsigned long long *x = self->regs;
    cpu_syscall call = {(int)x[NUMBER_REGISTER], (long)x[0], {x[0], x[1], x[2], x[3], x[4], x[5]}};
    if (earlier == NULL)
        return call;
    if (instruction_at(memory, self->pc) == ARCH_SYSCALL_INSTRUCTION) {
        call.result = RESTART_FIRST;
        return never_sleeps(call.number) ? none : call;
    }
    bool is_transfer = call.result != -EINTR;
    if (instruction_at(memory, self->pc - WORD) != ARCH_SYSCALL_INSTRUCTION ||
        !recover_first_argument(tid, &call.arguments[0]) ||
        !(is_transfer ? calls_find_rest(tid, memory, &call, &(cpu_syscall){0})
                      : calls_can_fail_for_stop(tid, &call)))
        return none;
    bool was_seen = call.number == earlier->number &&
                    memcmp(call.arguments, earlier->arguments, sizeof call.arguments) == 0;
    return was_seen || !may_have_left_handler(tid, memory, self, is_transfer) ? call : none;
}

void cpu_restart_syscall(cpu_registers *self, const cpu_syscall *call, bool at_syscall)
{
    self->regs[0] = at_syscall ? (uint64_t)RESTART_UNLESS_HANDLED : call->arguments[0];
    self->pc -= at_syscall ? 0 : WORD;
}

/* A context's vector state is the fixed registers, and then the scalable ones if they are in use.
 */
enum { FIXED_BYTES = sizeof(struct user_fpsimd_struct) };

bool cpu_save_vectors(pid_t tid, cpu_context *context)
{
    scalable_header header = {0};
    uint8_t *scalable = context->vector + FIXED_BYTES;
    if (read_set(tid, SET_SVE, scalable, sizeof context->vector - FIXED_BYTES) != 0)
        memcpy(&header, scalable, sizeof header);
    context->vector_bytes = FIXED_BYTES + (header.flags & SCALABLE_IN_USE ? header.size_bytes : 0);
    return read_set(tid, NT_PRFPREG, context->vector, FIXED_BYTES) == FIXED_BYTES &&
           header.vector_bytes * (header.flags & SCALABLE_IN_USE) <= MAX_VECTOR_BYTES;
}

bool cpu_restore_vectors(pid_t tid, cpu_context *context)
{
    return context->vector_bytes > FIXED_BYTES
               ? write_set(tid, SET_SVE, context->vector + FIXED_BYTES,
                           context->vector_bytes - FIXED_BYTES)
               : write_set(tid, NT_PRFPREG, context->vector, FIXED_BYTES);
}

/* Writes the records that follow the general registers in a signal frame. Returns their size. */
static size_t put_vector_records(const cpu_context *context, uint8_t *records)
{
    struct user_fpsimd_struct fixed;
    memcpy(&fixed, context->vector, sizeof fixed);
    struct fpsimd_context first = {{FPSIMD_MAGIC, sizeof first}, fixed.fpsr, fixed.fpcr, {0}};
    memcpy(first.vregs, fixed.vregs, sizeof first.vregs);
    memcpy(records, &first, sizeof first);
    if (context->vector_bytes == FIXED_BYTES)
        return sizeof first;
    /* ptrace and sigreturn take the same registers, after headers of the same size. */
    scalable_header header;
    memcpy(&header, context->vector + FIXED_BYTES, sizeof header);
    struct sve_context second = {.head = {SVE_MAGIC, header.size_bytes}, .vl = header.vector_bytes};
    memcpy(records + sizeof first, context->vector + FIXED_BYTES, header.size_bytes);
    memcpy(records + sizeof first, &second, sizeof second);
    return sizeof first + header.size_bytes;
}

uint64_t cpu_write_frame(int memory, const cpu_context *context, uint64_t top,
                         UNUSED uint64_t stubs)
{
    enum { KEEP_ALTERNATE_STACK = -1, LAST_RECORD_BYTES = 16, MIN_ADDRESS_BITS = 36 };
    /* sigreturn ignores an alternate stack whose flags are invalid. */
    signal_frame frame = {.saved.uc_stack.ss_flags = KEEP_ALTERNATE_STACK};
    mcontext_t *machine = &frame.saved.uc_mcontext;
    memcpy((char *)&frame + SAVED_RESULT_OFFSET, &context->registers, sizeof context->registers);
    memcpy(&frame.saved.uc_sigmask, &context->signal_mask, sizeof context->signal_mask);
    size_t size_bytes = offsetof(signal_frame, saved.uc_mcontext.__reserved) +
                        put_vector_records(context, machine->__reserved) + LAST_RECORD_BYTES;
    /* sigreturn reads only that much, but a whole frame must fit below the end of all addresses. */
    bool is_near_end = (top ^ (top + sizeof frame)) >> MIN_ADDRESS_BITS != 0;
    uint64_t address = (top - (is_near_end ? sizeof frame : size_bytes)) & -(uint64_t)16;
    return pwrite(memory, &frame, size_bytes, (off_t)address) == (ssize_t)size_bytes ? address : 0;
}

void cpu_begin_call(cpu_registers *self, uint64_t frame, uint64_t function,
                    const uint64_t arguments[CPU_CALL_ARGUMENTS], uint64_t stubs)
{
    memcpy(self->regs, arguments, CPU_CALL_ARGUMENTS * sizeof *arguments);
    self->regs[LINK_REGISTER] = stubs;
    self->pc = function;
    self->sp = frame;
    /* The thread may have been stopped on its way to a landing pad. */
    self->pstate &= ~(uint64_t)BRANCH_TYPE_BITS;
}

void cpu_begin_syscall(cpu_registers *self, uint64_t frame, const cpu_syscall *call, uint64_t stubs)
{
    cpu_begin_call(self, frame, stubs + RETURNED_OFFSET, call->arguments, stubs);
    cpu_aim_syscall(self, call);
}

bool cpu_call_has_returned(const cpu_registers *self, uint64_t stubs, uint64_t *result)
{
    *result = self->regs[1];
    return self->pc == stubs + RETURNED_OFFSET;
}

/* Returns the frame in which the stub adds up what was moved, or 0. */
static uint64_t note_transfer(pid_t tid, int memory, const cpu_registers *self, uint64_t stubs,
                              bool in_libc)
{
    /* A transfer that is cut short again adds to the frame that it has. */
    if (self->pc == stubs + TRANSFER_OFFSET + WORD) {
        uint64_t moved_bytes;
        off_t place = (off_t)(self->sp + SAVED_RESULT_OFFSET);
        if (pread(memory, &moved_bytes, sizeof moved_bytes, place) != sizeof moved_bytes)
            return 0;
        moved_bytes += self->regs[0];
        return pwrite(memory, &moved_bytes, sizeof moved_bytes, place) > 0 ? self->sp : 0;
    }
    /* A runtime that makes its own calls, as Go does, may have no room for a frame on its stack. */
    cpu_context context = {.registers = *self};
    return in_libc && !cpu_has_shadow_stack(tid) && cpu_can_call(tid) &&
                   cpu_save_vectors(tid, &context) &&
                   ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &context.signal_mask) == 0
               ? cpu_write_frame(memory, &context, self->sp, stubs)
               : 0;
}

bool cpu_continue_transfer(pid_t tid, int memory, cpu_registers *self, const cpu_syscall *call,
                           uint64_t stubs, bool in_libc)
{
    uint64_t frame = note_transfer(tid, memory, self, stubs, in_libc);
    if (frame == 0)
        return false;
    self->regs[0] = call->arguments[0];
    self->regs[1] += (uint64_t)call->result;
    self->regs[2] -= (uint64_t)call->result;
    self->sp = frame;
    self->pc = stubs + TRANSFER_OFFSET;
    return true;
}
