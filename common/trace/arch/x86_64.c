#include "common/trace/cpu.h"

#include <cpuid.h>
#include <ucontext.h>

enum { SYSCALL_BYTES = 2, DIRECTION_FLAG = 0x400 };
enum { RETURNED_OFFSET = 10, TRANSFER_OFFSET = 17 };

/* clang-format off */
const uint8_t cpu_stubs[CPU_STUB_BYTES] = {
    /* Where a call returns to. */
    0x48, 0x89, 0xc7,                /* mov %rax, %rdi */
    0xb8, SYS_getpid, 0, 0, 0,       /* mov $SYS_getpid, %eax */
    0x0f, 0x05,                      /* syscall */
    0xb8, SYS_rt_sigreturn, 0, 0, 0, /* RETURNED_OFFSET: mov $SYS_rt_sigreturn, %eax */
    0x0f, 0x05,                      /* syscall */
    /* The rest of a transfer, with a transfer_frame on the stack. */
    0x0f, 0x05,                      /* TRANSFER_OFFSET: syscall */
    0x59,                            /* pop %rcx */
    0x48, 0x85, 0xc0,                /* test %rax, %rax */
    0x79, 0x02,                      /* jns over the next */
    0x31, 0xc0,                      /* xor %eax, %eax */
    0x48, 0x01, 0xc8,                /* add %rcx, %rax */
    0x5e, 0x5a,                      /* pop %rsi; pop %rdx */
    0xc2, ARCH_RED_ZONE_BYTES, 0,    /* ret $ARCH_RED_ZONE_BYTES */
};
/* clang-format on */

const address_range cpu_vectors_kept = {0};
const bool cpu_kernel_restarts_on_request = true;

bool cpu_kernel_is_fit(void)
{
    return true;
}

uint64_t cpu_thread_pointer(UNUSED pid_t tid, const cpu_registers *self)
{
    return self->fs_base;
}

static cpu_syscall syscall_of(const cpu_registers *self)
{
    /* Once the kernel has stepped back to restart a call, rax holds its number and no result. The
     * instruction left the address after it in rcx. */
    bool is_rewound = self->rcx == self->rip + SYSCALL_BYTES;
    return (cpu_syscall){is_rewound ? -1 : (long)self->orig_rax,
                         (long)self->rax,
                         {self->rdi, self->rsi, self->rdx, self->r10, self->r8, self->r9}};
}

cpu_syscall cpu_find_syscall(UNUSED pid_t tid, UNUSED int memory, const cpu_registers *self,
                             UNUSED const cpu_syscall *earlier)
{
    return syscall_of(self);
}

void cpu_aim_syscall(cpu_registers *self, const cpu_syscall *call)
{
    unsigned long long *in_order[] = {&self->rdi, &self->rsi, &self->rdx,
                                      &self->r10, &self->r8,  &self->r9};
    for (size_t i = 0; i < sizeof in_order / sizeof *in_order; i++)
        *in_order[i] = call->arguments[i];
    self->rax = (uint64_t)call->number;
    self->orig_rax = UINT64_MAX;
    self->rip -= SYSCALL_BYTES;
}

void cpu_restart_syscall(cpu_registers *self, UNUSED const cpu_syscall *call,
                         UNUSED bool at_syscall)
{
    self->rax = (uint64_t)RESTART_UNLESS_HANDLED;
}

bool cpu_is_signal_return(UNUSED int memory, UNUSED uint64_t address)
{
    return false;
}

bool cpu_has_shadow_stack(UNUSED pid_t tid)
{
    return false;
}

bool cpu_can_call(UNUSED pid_t tid)
{
    return true;
}

bool cpu_save_vectors(pid_t tid, cpu_context *context)
{
    struct iovec area = {context->vector, sizeof context->vector};
    bool saved = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &area) == 0;
    context->vector_bytes = area.iov_len;
    return saved && area.iov_len < sizeof context->vector;
}

bool cpu_restore_vectors(pid_t tid, cpu_context *context)
{
    struct iovec area = {context->vector, context->vector_bytes};
    return ptrace(PTRACE_SETREGSET, tid, NT_X86_XSTATE, &area) == 0;
}

/* Turns an XSAVE area as ptrace gives it into one that sigreturn takes, and returns its size. That
 * must end with the last part in use: the kernel rejects room for parts that the thread may not
 * have. */
static size_t mark_for_sigreturn(uint8_t *area)
{
    enum { SOFTWARE_OFFSET = 464, HEADER_OFFSET = 512, LEGACY_PARTS = 3, XSAVE_LEAF = 13 };
    struct _fpx_sw_bytes marks = {.magic1 = FP_XSTATE_MAGIC1, .xstate_size = HEADER_OFFSET + 64};
    memcpy(&marks.xstate_bv, area + HEADER_OFFSET, sizeof marks.xstate_bv);
    for (unsigned part = 2, size, offset, unused; part < 63; part++)
        if (marks.xstate_bv >> part & 1 &&
            __get_cpuid_count(XSAVE_LEAF, part, &size, &offset, &unused, &unused) &&
            offset + size > marks.xstate_size)
            marks.xstate_size = offset + size;
    marks.xstate_bv |= LEGACY_PARTS;
    marks.extended_size = marks.xstate_size + FP_XSTATE_MAGIC2_SIZE;
    memcpy(area + SOFTWARE_OFFSET, &marks, sizeof marks);
    memcpy(area + marks.xstate_size, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);
    return marks.extended_size;
}

/* sigreturn restarts no system call, so the frame itself must lead back into one. */
static cpu_registers rewound(cpu_registers saved)
{
    cpu_syscall call = syscall_of(&saved);
    if (call.number >= 0 && cpu_result_restarts(call.result)) {
        saved.rax = saved.orig_rax;
        saved.rip -= SYSCALL_BYTES;
    }
    return saved;
}

uint64_t cpu_write_frame(int memory, const cpu_context *context, uint64_t top, uint64_t stubs)
{
    enum { HAS_XSAVE_AND_SS = 7, KEEP_ALTERNATE_STACK = -1 };
    uint8_t vector[CPU_VECTOR_BYTES];
    memcpy(vector, context->vector, sizeof vector);
    size_t vector_bytes = mark_for_sigreturn(vector);
    uint64_t vector_address = (top - vector_bytes) & -(uint64_t)64;
    const cpu_registers at = rewound(context->registers);
    uint64_t selectors = at.cs | at.ss << 48;
    const uint64_t in_order[NGREG] = {at.r8,  at.r9,  at.r10, at.r11,    at.r12,   at.r13, at.r14,
                                      at.r15, at.rdi, at.rsi, at.rbp,    at.rbx,   at.rdx, at.rax,
                                      at.rcx, at.rsp, at.rip, at.eflags, selectors};
    /* sigreturn ignores an alternate stack whose flags are invalid. */
    struct {
        uint64_t return_address;
        ucontext_t saved;
    } frame = {stubs, {.uc_flags = HAS_XSAVE_AND_SS, .uc_stack.ss_flags = KEEP_ALTERNATE_STACK}};
    memcpy(frame.saved.uc_mcontext.gregs, in_order, sizeof in_order);
    memcpy(&frame.saved.uc_sigmask, &context->signal_mask, sizeof context->signal_mask);
    frame.saved.uc_mcontext.fpregs = (fpregset_t)vector_address;
    uint64_t address = ((vector_address - sizeof frame) & -(uint64_t)16) - sizeof(uint64_t);
    bool written =
        pwrite(memory, vector, vector_bytes, (off_t)vector_address) == (ssize_t)vector_bytes &&
        pwrite(memory, &frame, sizeof frame, (off_t)address) == sizeof frame;
    return written ? address : 0;
}

void cpu_begin_call(cpu_registers *self, uint64_t frame, uint64_t function,
                    const uint64_t arguments[CPU_CALL_ARGUMENTS], uint64_t stubs)
{
    (void)stubs; /* the frame starts with it */
    self->rip = function;
    self->rsp = frame;
    self->rdi = arguments[0];
    self->rsi = arguments[1];
    self->rdx = arguments[2];
    self->rcx = arguments[3];
    self->rax = 0;
    self->orig_rax = UINT64_MAX;
    self->eflags &= ~(uint64_t)DIRECTION_FLAG;
}

void cpu_begin_syscall(cpu_registers *self, uint64_t frame, const cpu_syscall *call, uint64_t stubs)
{
    /* sigreturn expects the frame's return address to have been popped. */
    cpu_begin_call(self, frame + sizeof stubs, stubs + RETURNED_OFFSET, call->arguments, stubs);
    cpu_aim_syscall(self, call);
}

bool cpu_call_has_returned(const cpu_registers *self, uint64_t stubs, uint64_t *result)
{
    *result = self->rdi;
    return self->rip == stubs + RETURNED_OFFSET;
}

bool cpu_continue_transfer(UNUSED pid_t tid, int memory, cpu_registers *self,
                           UNUSED const cpu_syscall *call, uint64_t stubs, UNUSED bool in_libc)
{
    struct transfer_frame {
        uint64_t moved_bytes, buffer, size, pc;
    } frame = {0, self->rsi, self->rdx, self->rip};
    uint64_t address = cpu_free_stack(self) - sizeof frame;
    /* A transfer that is cut short again adds to the frame that it has. */
    if (self->rip == stubs + TRANSFER_OFFSET + SYSCALL_BYTES &&
        pread(memory, &frame, sizeof frame, (off_t)(address = self->rsp)) != sizeof frame)
        return false;
    frame.moved_bytes += self->rax;
    if (pwrite(memory, &frame, sizeof frame, (off_t)address) != sizeof frame)
        return false;
    self->rsi += self->rax;
    self->rdx -= self->rax;
    self->rax = self->orig_rax;
    self->orig_rax = UINT64_MAX;
    self->rsp = address;
    self->rip = stubs + TRANSFER_OFFSET;
    return true;
}
