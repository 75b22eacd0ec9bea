/* arch.h for x86-64. */
#pragma once

#include <cpuid.h>

/* How far from a module's end its sites may be. */
#define ARCH_PATCH_REACH_BYTES ((uintptr_t)0x7f000000)

enum { ARCH_CACHE_LINE_BYTES = 64 };

/* Which of a saved call's `arguments` shares its register with the second word of a result. */
enum { ARCH_SECOND_RESULT = 2 };

/* Whether arch_store_code writes these bytes so that other threads see all of them or none. */
static inline bool arch_store_is_whole(uintptr_t address, unsigned count)
{
    return address % ARCH_CACHE_LINE_BYTES + count <= ARCH_CACHE_LINE_BYTES;
}

/* Writes up to 8 bytes of code with one store, which stays within a cache line if they do. */
static inline void arch_store_code(uintptr_t address, const uint8_t *bytes, unsigned count)
{
    uint64_t word;
    uintptr_t end = address + count;
    uintptr_t start = arch_store_is_whole(address, sizeof word) ? address : end - sizeof word;
    __asm__ volatile("mov (%1), %0" : "=r"(word) : "r"(start) : "memory");
    for (unsigned i = 0; i < count; i++)
        ((uint8_t *)&word)[address - start + i] = bytes[i];
    __asm__ volatile("mov %0, (%1)" : : "r"(word), "r"(start) : "memory");
}

/* What the loader adds to the protection of code that has `needs_landing_pads`. */
static inline int arch_landing_pad_protection(void)
{
    return 0;
}

/* A call that came through a site with `keeps_registers`, as it lies on the stack. */
typedef struct {
    uintptr_t arguments[PATCH_ARGUMENTS];
    uintptr_t result; /* holds what the caller had in that register */
    uintptr_t r10, r11, bp;
    const patch_site *site;
    uintptr_t return_address;
} arch_saved_call;

static inline frame_registers arch_saved_caller(const arch_saved_call *call)
{
    return (frame_registers){call->return_address, (uintptr_t)(call + 1), call->bp};
}

/* Whether the vector registers may be wider than SSE's. */
static inline bool arch_has_wide_vectors(void)
{
    unsigned eax, ebx, ecx = 0, edx;
    __get_cpuid(1, &eax, &ebx, &ecx, &edx);
    return ecx & bit_OSXSAVE;
}

/* Defines the `hook` of a site with `keeps_registers`. It calls `handler(arch_saved_call *)`, and
 * restores every register. `wide` names a bool that holds arch_has_wide_vectors(). The mask 0xe6
 * is SSE, AVX and AVX-512, which take 2,688 bytes; their header, at 512, must start as zeroes. */
/* clang-format off */
#define ARCH_DEFINE_SAVING_HOOK(name, handler, wide)                                               \
    __asm__(".pushsection .text; .globl " #name "; .hidden " #name "; .type " #name ",@function\n" \
            #name ": .cfi_startproc; .cfi_def_cfa_offset 16; endbr64\n"                            \
            "push %rbp; .cfi_def_cfa_offset 24; .cfi_offset 6, -24\n"                              \
            "mov %rsp, %rbp; .cfi_def_cfa_register 6\n"                                            \
            ".irp r, r11, r10, rax, r9, r8, rcx, rdx, rsi, rdi; push %\\r; .endr\n"                \
            "mov %rsp, %rdi; sub $2688, %rsp; and $-64, %rsp\n"                                    \
            ".irp at, 512, 520, 528, 536, 544, 552, 560, 568; movq $0, \\at(%rsp); .endr\n"        \
            "cmpb $0, " #wide "(%rip); je 1f\n"                                                    \
            "mov $0xe6, %eax; xor %edx, %edx; xsave (%rsp); call " #handler "\n"                   \
            "mov $0xe6, %eax; xor %edx, %edx; xrstor (%rsp); jmp 2f\n"                             \
            "1: fxsave (%rsp); call " #handler "; fxrstor (%rsp)\n"                                \
            "2: lea -72(%rbp), %rsp\n"                                                             \
            ".irp r, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11, rbp; pop %\\r; .endr\n"            \
            ".cfi_def_cfa 7, 16; .cfi_restore 6; add $8, %rsp; .cfi_def_cfa_offset 8\n"            \
            "ret; .cfi_endproc; .size " #name ", .-" #name "; .popsection")
/* clang-format on */
