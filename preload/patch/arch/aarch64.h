/* arch.h for AArch64. x86_64.h describes each name; here is only what differs. */
#pragma once

#define ARCH_PATCH_REACH_BYTES ((uintptr_t)127 << 20)

/* A jump is one instruction. */
static inline bool arch_store_is_whole(UNUSED uintptr_t address, UNUSED unsigned count)
{
    return true;
}

/* A site needs no such flush: the kernel makes one when a page first becomes executable. */
static inline void arch_store_code(uintptr_t address, const uint8_t *bytes, unsigned count)
{
    uint32_t word = 0;
    for (unsigned i = 0; i < count; i++)
        word |= (uint32_t)bytes[i] << 8 * i;
    *(volatile uint32_t *)address = word;
    __builtin___clear_cache((char *)address, (char *)address + count);
}

static inline int arch_landing_pad_protection(void)
{
    enum { HAS_BTI = 1 << 17, PROTECT_BTI = 0x10 };
    return getauxval(AT_HWCAP2) & HAS_BTI ? PROTECT_BTI : 0;
}

typedef struct {
    uintptr_t bp, return_address;
    union {
        uintptr_t arguments[PATCH_ARGUMENTS];
        uintptr_t result;
    };
    uintptr_t x6_to_x16[11];
    const patch_site *site; /* x17 */
    uintptr_t x18, flags;
    uint8_t vectors[32][16];
} arch_saved_call;

_Static_assert(sizeof(arch_saved_call) == 688, "as ARCH_DEFINE_SAVING_HOOK has it");

/* Which of a saved call's `arguments` shares its register with the second word of a result. */
enum { ARCH_SECOND_RESULT = 1 };

static inline frame_registers arch_saved_caller(const arch_saved_call *call)
{
    return (frame_registers){call->return_address, (uintptr_t)(call + 1), call->bp};
}

static inline bool arch_has_wide_vectors(void)
{
    return false;
}

/* The stub has put the site in x17, which no caller may expect to outlast a call, like x16. */
/* clang-format off */
#define ARCH_MOVE_REGISTERS(one, four)                                                             \
    ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18; " one " x\\r, [sp, 16 + 8 * \\r]; .endr\n"\
    "add x16, sp, 176; " four " {v0.2d-v3.2d}, [x16], 64; " four " {v4.2d-v7.2d}, [x16], 64\n"     \
    four " {v8.2d-v11.2d}, [x16], 64; " four " {v12.2d-v15.2d}, [x16], 64\n"                       \
    four " {v16.2d-v19.2d}, [x16], 64; " four " {v20.2d-v23.2d}, [x16], 64\n"                      \
    four " {v24.2d-v27.2d}, [x16], 64; " four " {v28.2d-v31.2d}, [x16]\n"

#define ARCH_DEFINE_SAVING_HOOK(name, handler, wide)                                               \
    __asm__(ARCH_BEGIN_FUNCTION(name, 688) ".hidden " #name "\n"                                   \
            ARCH_MOVE_REGISTERS("str", "st1") "mrs x16, nzcv; str x16, [sp, 168]\n"                \
            "mov x0, sp; bl " #handler "\n"                                                        \
            "ldr x16, [sp, 168]; msr nzcv, x16\n" ARCH_MOVE_REGISTERS("ldr", "ld1")                \
            ARCH_END_FUNCTION(name, 688, "ret"))
/* clang-format on */
