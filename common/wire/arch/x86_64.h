/* arch.h for x86-64. */
#pragma once

/* The frame that called the current function, or the function that this one is inlined into. */
#define ARCH_CALLER()                                                                              \
    ((frame_registers){(uintptr_t)__builtin_return_address(0),                                     \
                       (uintptr_t)__builtin_frame_address(0) + 16,                                 \
                       *(const uintptr_t *)__builtin_frame_address(0)})

/* The chain of frame pointers: from one to the canonical frame address (CFA), which is the caller's
 * stack pointer, and from that to the saved registers. */
enum { ARCH_CHAINED_CFA_OFFSET = 16, ARCH_CHAINED_BP_SLOT = -16, ARCH_CHAINED_IP_SLOT = -8 };

/* DWARF's register numbers, which are also libunwind's. */
enum { ARCH_REGISTER_BP = 6, ARCH_REGISTER_SP = 7, ARCH_REGISTER_IP = 16, ARCH_REGISTERS = 17 };

/* Whether a call leaves its return address in a register, and which. */
enum { ARCH_HAS_LINK_REGISTER = false, ARCH_REGISTER_LINK = 0 };

#define ARCH_NAME "x86-64"
#define ARCH_AUDIT AUDIT_ARCH_X86_64 /* of <linux/audit.h>, as seccomp filters see it */
#define ARCH_TAG_BITS 0              /* of a pointer, which are no part of its address */
#define ARCH_ELF_MACHINE EM_X86_64
#define ARCH_ADDRESS_BITS 47
#define ARCH_CLOCK_SOURCE "tsc\n" /* the kernel's name for arch_cycles */
#define ARCH_LIBUNWIND "libunwind-x86_64.so.8"
#define ARCH_LIBRARY_FOLDER "/usr/lib/x86_64-linux-gnu"
#define ARCH_RELOCATION_RELATIVE R_X86_64_RELATIVE
#define ARCH_RELOCATION_ABSOLUTE R_X86_64_64
#define ARCH_RELOCATION_DATA R_X86_64_GLOB_DAT
#define ARCH_RELOCATION_CALL R_X86_64_JUMP_SLOT

/* Returns a negative errno on failure. Leaves errno alone, and is no cancellation point. */
static inline long arch_syscall(long number, long first, long second, long third, long fourth,
                                long fifth, long sixth)
{
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = sixth;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline size_t arch_page_bytes(void)
{
    return 4096;
}

static inline uint64_t arch_cycles(void)
{
    return __builtin_ia32_rdtsc();
}

/* Whether arch_cycles_in_order is fine enough to tell which of two events came first. */
#define ARCH_CYCLES_ORDER_EVENTS true

/* As arch_cycles, but read after all earlier loads. */
static inline uint64_t arch_cycles_in_order(void)
{
    __builtin_ia32_lfence();
    return arch_cycles();
}

static inline void arch_prefetch_to_write(const void *address)
{
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
}

/* Where the instruction at `address` leads if it is a direct call, or else 0. */
#define ARCH_CALL_BYTES 5
static inline uint64_t arch_call_target(const uint8_t *code, uint64_t address)
{
    int32_t distance;
    __builtin_memcpy(&distance, code + 1, sizeof distance);
    return code[0] == 0xe8 ? address + ARCH_CALL_BYTES + (uint64_t)(int64_t)distance : 0;
}

static inline void arch_pause(void)
{
    __builtin_ia32_pause();
}

/* Keeps the processor from making a later load before an earlier one. */
static inline void arch_order_loads(void)
{
}

/* Stores `value` if the word is 0, in one instruction: safe against signals, not other threads. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static inline bool arch_claim(volatile uintptr_t *word, uintptr_t value)
{
    bool claimed;
    uintptr_t expected = 0;
    __asm__ volatile("cmpxchg %3, %1"
                     : "=@ccz"(claimed), "+m"(*word), "+a"(expected)
                     : "r"(value)
                     : "memory");
    return claimed;
}

static inline uintptr_t arch_stack_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%rsp, %0" : "=r"(pointer));
    return pointer;
}

/* The thread's control block, which glibc puts at the top of every stack but the main one. */
static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* A return address as it was saved, less any signature. */
static inline uintptr_t arch_code_address(uintptr_t saved)
{
    return saved;
}

/* Calls the resolver of an indirect function. */
static inline void *arch_resolve_function(uintptr_t resolver)
{
    return ((void *(*)(void))resolver)();
}

/* Saves the registers that unwinding can depend on, by DWARF number. */
#define ARCH_SAVE_REGISTERS(array)                                                                 \
    __asm__ volatile("mov %%rbx, 24(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);"                    \
                     "mov %%r12, 96(%0); mov %%r13, 104(%0); mov %%r14, 112(%0);"                  \
                     "mov %%r15, 120(%0); lea 0(%%rip), %%rax; mov %%rax, 128(%0)"                 \
                     :                                                                             \
                     : "D"(array)                                                                  \
                     : "rax", "memory")

/* Defines `void name(void *argument, void (*function)(void *), void *stack_top)`. */
#define ARCH_DEFINE_CALL_ON_STACK(name)                                                            \
    __asm__(".pushsection .text; .globl " #name "; .hidden " #name "; .type " #name                \
            ",@function\n" #name                                                                   \
            ": .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset 6, -16\n"            \
            "mov %rsp, %rbp; .cfi_def_cfa_register 6; mov %rdx, %rsp; call *%rsi\n"                \
            "leave; .cfi_def_cfa 7, 8; ret; .cfi_endproc; .size " #name ", .-" #name "\n"          \
            ".popsection")

/* Exports `name`, whose arguments are integers. It passes them to `prepare`, then jumps to the
 * function which that returns, so that the function sees the original caller's frame. */
/* clang-format off */
#define ARCH_DEFINE_FORWARDER(name, prepare)                                                       \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ",@function\n"                    \
            #name ": .cfi_startproc; endbr64; push %rax; push %rdi; push %rsi; push %rdx\n"        \
            "push %rcx; push %r8; push %r9; .cfi_adjust_cfa_offset 56; call " #prepare "\n"        \
            "mov %rax, %r11; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi; pop %rax\n" \
            ".cfi_adjust_cfa_offset -56; jmp *%r11; .cfi_endproc; .size " #name ", .-" #name "\n"  \
            ".popsection")
/* clang-format on */

/* For an inspection: a thread's registers and stack, and where its thread-local storage lies. */
enum {
    ARCH_CONTEXT_REGISTERS = 20,  /* in ptrace's order, up to the stack pointer */
    ARCH_KEPT_REGISTERS = 0xf048, /* by a call: a bit for each of DWARF's numbers */
    ARCH_RED_ZONE_BYTES = 128,
    /* A function saves its caller's registers in at most this many words below its return address.
     */
    ARCH_SAVED_WORDS = 6,
};

/* Members of the user_regs_struct that ptrace gives. */
#define ARCH_TRACED_PC rip
#define ARCH_TRACED_SP rsp
#define ARCH_TRACED_RESULT rax

/* In a signal's ucontext_t: the general registers, the stack pointer, and the range of the first
 * 128 bits of each vector register. */
#define ARCH_SIGNAL_REGISTERS(context) ((context)->uc_mcontext.gregs)
#define ARCH_SIGNAL_SP(context) ((uintptr_t)(context)->uc_mcontext.gregs[REG_RSP])
#define ARCH_SIGNAL_VECTORS(context)                                                               \
    {                                                                                              \
        (uintptr_t)(context)->uc_mcontext.fpregs->_xmm, 256                                        \
    }

/* For each of DWARF's numbers: its place among a signal's registers, among ptrace's, and among the
 * words that ARCH_DEFINE_SPILLING_CALL leaves, if it is kept or the program counter. */
#define ARCH_SIGNAL_PLACE(number)                                                                  \
    ((uint8_t[]){13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16}[number])
#define ARCH_CONTEXT_PLACE(number)                                                                 \
    ((uint8_t[]){10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}[number])
#define ARCH_SPILLED_PLACE(number) ((uint8_t[]){[3] = 6, [6] = 5, [12] = 4, 3, 2, 1, 7}[number])
enum { ARCH_SPILLED_BYTES = 64 };

/* Where a module's variables lie, from the thread pointer, given the loader's offset for them. */
static inline int64_t arch_tls_offset(int64_t loaders_offset)
{
    return -loaders_offset;
}

/* The size of a thread's descriptor in the glibcs that do not export it, 2.28 to 2.33. */
enum { ARCH_OLD_DESCRIPTOR_BYTES = 2304 };

/* The start of a thread's static variables and descriptor, from the thread pointer, and their size.
 * The loader's `static_bytes` includes the descriptor here. */
static inline int64_t arch_tls_extent(size_t static_bytes, size_t descriptor_bytes,
                                      uint64_t *size_bytes)
{
    *size_bytes = static_bytes;
    return (int64_t)(descriptor_bytes - static_bytes);
}

/* Defines `name`, which takes up to four arguments. It pushes the registers that its caller relies
 * on, and calls `target` with the address of the last, and then its own arguments. All that the
 * caller can still reach then lies above that address, and no stale word of an earlier call does.
 */
#define ARCH_DEFINE_SPILLING_CALL(name, target)                                                    \
    __asm__(".pushsection .text; .globl " #name "; .hidden " #name "; .type " #name                \
            ",@function\n" #name ": .cfi_startproc; endbr64; push %rbx; push %rbp; push %r12\n"    \
            "push %r13; push %r14; push %r15; push $0; .cfi_adjust_cfa_offset 56\n"                \
            "mov %rcx, %r8; mov %rdx, %rcx; mov %rsi, %rdx; mov %rdi, %rsi; mov %rsp, %rdi\n"      \
            "call " #target "; add $56, %rsp; .cfi_adjust_cfa_offset -56; ret\n"                   \
            ".cfi_endproc; .size " #name ", .-" #name "\n.popsection")
