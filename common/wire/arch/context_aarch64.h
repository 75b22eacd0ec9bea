/* context.h for AArch64. context_x86_64.h describes each name; here is only what differs. */
#ifndef COMMON_WIRE_ARCH_CONTEXT_AARCH64_H
#define COMMON_WIRE_ARCH_CONTEXT_AARCH64_H

enum {
    ARCH_CONTEXT_REGISTERS = 31,
    ARCH_RED_ZONE_BYTES = 0,
    ARCH_SAVED_WORDS = 1, /* the frame pointer; the others are saved above */
    ARCH_OLD_DESCRIPTOR_BYTES = 1792,
};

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

#endif
