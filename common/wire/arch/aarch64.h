/* arch.h for AArch64. x86_64.h describes each name; here is only what differs. In assembly,
 * "hint 34" is the landing pad `bti c` and "hint 7" is `xpaclri`. Older processors ignore both. */
#pragma once

#include <stdatomic.h>
#include <sys/auxv.h>

/* A frame record may lie anywhere in its frame, so the stack pointer does not follow from it. */
#ifdef __clang__
#define ARCH_ENTRY_SP() __builtin_sponentry()
#else
#define ARCH_ENTRY_SP() __builtin_dwarf_cfa()
#endif

#define ARCH_CALLER()                                                                              \
    ((frame_registers){(uintptr_t)__builtin_return_address(0), (uintptr_t)ARCH_ENTRY_SP(),         \
                       *(const uintptr_t *)__builtin_frame_address(0)})

/* The CFA that the chain of frame pointers gives is only a lower bound. It is made odd to say so.
 */
enum { ARCH_CHAINED_CFA_OFFSET = 15, ARCH_CHAINED_BP_SLOT = -15, ARCH_CHAINED_IP_SLOT = -7 };

enum { ARCH_REGISTER_BP = 29, ARCH_REGISTER_SP = 31, ARCH_REGISTER_IP = 32, ARCH_REGISTERS = 33 };
enum { ARCH_HAS_LINK_REGISTER = true, ARCH_REGISTER_LINK = 30 };

#define ARCH_NAME "AArch64"
#define ARCH_AUDIT AUDIT_ARCH_AARCH64        /* of <linux/audit.h>, as seccomp filters see it */
#define ARCH_TAG_BITS ((uint64_t)0xff << 56) /* of a pointer, which are no part of its address */
#define ARCH_ELF_MACHINE EM_AARCH64
#define ARCH_ADDRESS_BITS 48
#define ARCH_CLOCK_SOURCE "arch_sys_counter\n"
#define ARCH_LIBUNWIND "libunwind-aarch64.so.8"
#define ARCH_LIBRARY_FOLDER "/usr/lib/aarch64-linux-gnu"
#define ARCH_RELOCATION_RELATIVE R_AARCH64_RELATIVE
#define ARCH_RELOCATION_ABSOLUTE R_AARCH64_ABS64
#define ARCH_RELOCATION_DATA R_AARCH64_GLOB_DAT
#define ARCH_RELOCATION_CALL R_AARCH64_JUMP_SLOT

#define ARCH_SYSCALL_INSTRUCTION 0xd4000001 /* svc 0 */

static inline long arch_syscall(long number, long first, long second, long third, long fourth,
                                long fifth, long sixth)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth;
    register long x4 __asm__("x4") = fifth;
    register long x5 __asm__("x5") = sixth;
    /* The kernel changes x8 when it restarts a sleep. */
    __asm__ volatile("svc 0"
                     : "+r"(x0), "+r"(x8)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

static inline size_t arch_page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

/* The counter runs at 1 MHz to 1 GHz. It is scaled to between 2^30 and 2^31 ticks a second. */
static inline uint64_t arch_cycles(void)
{
    uint64_t count, hertz;
    __asm__ volatile("mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(count), "=r"(hertz));
    return count << (__builtin_clz(((uint32_t)hertz & INT32_MAX) | 1) - 1);
}

#define ARCH_CYCLES_ORDER_EVENTS false
#define arch_cycles_in_order arch_cycles

static inline void arch_prefetch_to_write(const void *address)
{
    __builtin_prefetch(address, 1);
}

#define ARCH_CALL_BYTES 4
static inline uint64_t arch_call_target(const uint8_t *code, uint64_t address)
{
    uint32_t word;
    __builtin_memcpy(&word, code, sizeof word);
    int64_t distance = (int32_t)(word << 6) >> 4;
    return address % 4 == 0 && word >> 26 == 0x25 ? address + (uint64_t)distance : 0;
}

static inline void arch_pause(void)
{
    __asm__ volatile("isb");
}

static inline void arch_order_loads(void)
{
    atomic_thread_fence(memory_order_acquire);
}

/* A signal between the load and the store makes the store fail. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static inline bool arch_claim(volatile uintptr_t *word, uintptr_t value)
{
    uintptr_t found;
    uint32_t failed;
    __asm__ volatile("1: ldxr %0, %2; cbnz %0, 2f; stxr %w1, %3, %2; cbnz %w1, 1b; 2:"
                     : "=&r"(found), "=&r"(failed), "+Q"(*word)
                     : "r"(value)
                     : "memory");
    return found == 0;
}

static inline uintptr_t arch_stack_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %0, sp" : "=r"(pointer));
    return pointer;
}

static inline uintptr_t arch_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

static inline uintptr_t arch_code_address(uintptr_t saved)
{
    register uintptr_t x30 __asm__("x30") = saved;
    __asm__("hint 7" : "+r"(x30));
    return x30;
}

static inline void *arch_resolve_function(uintptr_t resolver)
{
    return ((void *(*)(uint64_t, const void *))resolver)(getauxval(AT_HWCAP), NULL);
}

#define ARCH_SAVE_REGISTERS(array)                                                                 \
    __asm__ volatile("stp x19, x20, [%0, 152]; stp x21, x22, [%0, 168]; stp x23, x24, [%0, 184];"  \
                     "stp x25, x26, [%0, 200]; stp x27, x28, [%0, 216]; stp x29, x30, [%0, 232];"  \
                     "mov x16, sp; adr x17, .; stp x16, x17, [%0, 248]"                            \
                     :                                                                             \
                     : "r"(array)                                                                  \
                     : "x16", "x17", "memory")

/* The two ends of a function in assembly that has a frame record, in a frame of `bytes`. */
/* clang-format off */
#define ARCH_BEGIN_FUNCTION(name, bytes)                                                           \
    ".pushsection .text; .p2align 2; .globl " #name "; .type " #name ",%function\n"                \
    #name ": .cfi_startproc; hint 34; sub sp, sp, " #bytes "; .cfi_def_cfa_offset " #bytes "\n"    \
    "stp x29, x30, [sp]; .cfi_offset 29, -" #bytes "; .cfi_offset 30, 8-" #bytes "\n"              \
    "mov x29, sp; .cfi_def_cfa_register 29\n"
#define ARCH_END_FUNCTION(name, bytes, jump)                                                       \
    "mov sp, x29; .cfi_def_cfa_register 31; ldp x29, x30, [sp]; .cfi_restore 29; .cfi_restore 30\n"\
    "add sp, sp, " #bytes "; .cfi_def_cfa_offset 0; " jump "\n"                                    \
    ".cfi_endproc; .size " #name ", .-" #name "; .popsection"

#define ARCH_DEFINE_CALL_ON_STACK(name)                                                            \
    __asm__(ARCH_BEGIN_FUNCTION(name, 16) ".hidden " #name "; mov sp, x2; blr x1\n"                \
            ARCH_END_FUNCTION(name, 16, "ret"))

/* A function's landing pad accepts a jump only through x16 or x17. */
#define ARCH_DEFINE_FORWARDER(name, prepare)                                                       \
    __asm__(ARCH_BEGIN_FUNCTION(name, 80)                                                          \
            "stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]; stp x4, x5, [sp, 48]\n"                   \
            "stp x6, x7, [sp, 64]; bl " #prepare "; mov x16, x0; ldp x6, x7, [sp, 64]\n"           \
            "ldp x0, x1, [sp, 16]; ldp x2, x3, [sp, 32]; ldp x4, x5, [sp, 48]\n"                   \
            ARCH_END_FUNCTION(name, 80, "br x16"))
/* clang-format on */

/* For an inspection: a thread's registers and stack, and where its thread-local storage lies. */
enum {
    ARCH_CONTEXT_REGISTERS = 33,
    ARCH_KEPT_REGISTERS = 0x3ff80000,
    ARCH_SPILLED_BYTES = 160,
    ARCH_RED_ZONE_BYTES = 0,
    ARCH_SAVED_WORDS = 1, /* the frame pointer; the others are saved above */
    ARCH_OLD_DESCRIPTOR_BYTES = 1792,
};
#define ARCH_SIGNAL_PLACE(number) (number)
#define ARCH_CONTEXT_PLACE(number) (number)
#define ARCH_SPILLED_PLACE(number) ((number) < 29 ? (number)-17 : (number) != 29)

#define ARCH_TRACED_PC pc
#define ARCH_TRACED_SP sp
#define ARCH_TRACED_RESULT regs[0]

/* In a signal's ucontext_t: the general registers, the stack pointer, and the range of the vector
 * registers. The kernel puts those in the first record, after 16 bytes. */
#define ARCH_SIGNAL_REGISTERS(context) ((context)->uc_mcontext.regs)
#define ARCH_SIGNAL_SP(context) ((uintptr_t)(context)->uc_mcontext.sp)
#define ARCH_SIGNAL_VECTORS(context)                                                               \
    {                                                                                              \
        (uintptr_t)(context)->uc_mcontext.__reserved + 16, 512                                     \
    }

/* The variables lie above the thread pointer, and the descriptor below it. */
static inline int64_t arch_tls_offset(int64_t loaders_offset)
{
    return loaders_offset;
}

static inline int64_t arch_tls_extent(size_t static_bytes, size_t descriptor_bytes,
                                      uint64_t *size_bytes)
{
    *size_bytes = descriptor_bytes + static_bytes;
    return -(int64_t)descriptor_bytes;
}

/* clang-format off */
#define ARCH_DEFINE_SPILLING_CALL(name, target)                                                    \
    __asm__(ARCH_BEGIN_FUNCTION(name, 160) ".hidden " #name "\n"                                   \
            "stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]\n"             \
            "stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]; stp d8, d9, [sp, 96]\n"               \
            "stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]\n"          \
            "mov x4, x3; mov x3, x2; mov x2, x1; mov x1, x0; mov x0, sp; bl " #target "\n"         \
            ARCH_END_FUNCTION(name, 160, "ret"))
/* clang-format on */
