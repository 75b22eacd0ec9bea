#include "preload/unwind/arch/frames.h"

#include <ucontext.h>

enum { NEGATE_RETURN_SIGNING = 0x2d, ADDRESS_BYTES = 4 };

/* The kernel puts a siginfo_t and a ucontext_t at the handler's stack pointer. */
#define SAVED(field)                                                                               \
    ((rule_address){sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.field), BASE_SP})

bool frames_signal_rule(uintptr_t return_address, unwind_rule *out)
{
    const uint32_t *code = (const uint32_t *)return_address;
    const uint32_t load_number = 0xd2800008 | SYS_rt_sigreturn << 5; /* mov x8, ... */
    if (return_address % sizeof *code != 0 || !system_can_read(return_address) ||
        code[0] != load_number || code[1] != ARCH_SYSCALL_INSTRUCTION)
        return false;
    *out = (unwind_rule){SAVED(sp), SAVED(pc), SAVED(regs[ARCH_REGISTER_BP]), RULE_SIGNAL, true};
    return true;
}

static size_t read_varint(const uint8_t **at)
{
    size_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (size_t)(byte & 0x7f) << shift % 64;
        if (byte < 0x80)
            return value;
    }
}

/* An entry has its length, the distance to its CIE, the start and size of its code, and a block of
 * augmentation data. Only the 4-byte addresses that compilers write are understood. */
frames_reader frames_open(const uint8_t *entry)
{
    const uint32_t *head = (const uint32_t *)entry;
    const uint8_t *first = entry + 2 * sizeof *head + 2 * ADDRESS_BYTES;
    const uint8_t *end = entry + sizeof *head + head[0];
    if (head[0] == UINT32_MAX || first >= end)
        return (frames_reader){0};
    size_t augmentation_bytes = read_varint(&first);
    return (frames_reader){first + augmentation_bytes, first + augmentation_bytes, end};
}

static const uint8_t *skip_instruction(const uint8_t *at)
{
    /* By opcode: a digit is that many bytes, 'v' a varint, and 'b' a block with its length. */
    static const char operands[0x40][3] = {
        [0x01] = "4",  [0x02] = "1",  [0x03] = "2",  [0x04] = "4",  [0x05] = "vv", [0x06] = "v",
        [0x07] = "v",  [0x08] = "v",  [0x09] = "vv", [0x0c] = "vv", [0x0d] = "v",  [0x0e] = "v",
        [0x0f] = "b",  [0x10] = "vb", [0x11] = "vv", [0x12] = "vv", [0x13] = "v",  [0x14] = "vv",
        [0x15] = "vv", [0x16] = "vb", [0x2e] = "v",  [0x2f] = "vv"};
    uint8_t opcode = *at++;
    const char *operand = opcode < 0x40 ? operands[opcode] : opcode >> 6 == 2 ? "v" : "";
    for (; *operand != '\0'; operand++) {
        size_t value = *operand > '9' ? read_varint(&at) : (size_t)(*operand - '0');
        at += *operand == 'v' ? 0 : value;
    }
    return at;
}

uintptr_t frames_filter(frames_reader *self, uintptr_t address, uintptr_t word)
{
    const uint8_t *start = (const uint8_t *)address, *end = start + sizeof word;
    if (start >= self->end || end <= self->first)
        return word;
    /* `next` stays before the word, since libunwind reads it once for each of its bytes. */
    if (self->next > start)
        self->next = self->first;
    for (const uint8_t *at = self->next; at < end && at < self->end; at = skip_instruction(at)) {
        if (at <= start)
            self->next = at;
        if (at >= start && *at == NEGATE_RETURN_SIGNING)
            word &= ~((uintptr_t)0xff << 8 * (at - start));
    }
    return word;
}
