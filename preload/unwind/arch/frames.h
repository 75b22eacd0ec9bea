/* What learning a rule needs to know of the processor, beyond what libunwind does. */
#pragma once

#include "preload/unwind/cfi.h"

/* A place among the instructions of one entry of .eh_frame. All zeroes stands for no entry. */
typedef struct {
    const uint8_t *first, *next, *end;
} frames_reader;

#ifdef __aarch64__
/* Where a signal frame holds the link register, from where it holds the instruction pointer. */
enum { FRAMES_LINK_SLOT = -16 };

/* Gives the rule for the code that a signal handler returns to, if no unwind table has it. */
bool frames_signal_rule(uintptr_t return_address, unwind_rule *out);

/* libunwind 1.6 gives up at the instruction that says that a return address is signed. The walk
 * strips every address anyway, so frames_filter takes a word that was read at `address` and turns
 * each such instruction of the open entry into one that does nothing. */
frames_reader frames_open(const uint8_t *entry);
uintptr_t frames_filter(frames_reader *self, uintptr_t address, uintptr_t word);

/* Python's trampolines keep the chain of frame pointers here. */
enum { FRAMES_BARE_TRAMPOLINE_BYTES = 0 };

static inline bool frames_is_bare_trampoline(UNUSED uintptr_t return_address)
{
    return false;
}
#else
enum { FRAMES_LINK_SLOT = 0 };

/* Python 3.12 and 3.13 call each function through generated code that keeps no frame pointer. Its
 * frame is a word of padding and the return address. */
enum { FRAMES_BARE_TRAMPOLINE_BYTES = 16 };

/* Whether the code at a return address is "add $8, %rsp; ret". */
static inline bool frames_is_bare_trampoline(uintptr_t return_address)
{
    const uint8_t *code = (const uint8_t *)return_address;
    return system_can_read(return_address) && code[0] == 0x48 && code[1] == 0x83 &&
           code[2] == 0xc4 && code[3] == 0x08 && code[4] == 0xc3;
}

static inline bool frames_signal_rule(UNUSED uintptr_t return_address, UNUSED unwind_rule *out)
{
    return false;
}

static inline frames_reader frames_open(UNUSED const uint8_t *entry)
{
    return (frames_reader){0};
}

static inline uintptr_t frames_filter(UNUSED frames_reader *self, UNUSED uintptr_t address,
                                      uintptr_t word)
{
    return word;
}
#endif
