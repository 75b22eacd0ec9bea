/* context.h for x86-64. */
#ifndef COMMON_WIRE_ARCH_CONTEXT_X86_64_H
#define COMMON_WIRE_ARCH_CONTEXT_X86_64_H

enum {
    ARCH_CONTEXT_REGISTERS = 16,
    ARCH_RED_ZONE_BYTES = 128,
    /* A function saves its caller's registers in at most this many words below its return address.
     */
    ARCH_SAVED_WORDS = 6,
};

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

#endif
