/* Learns what the call frame information says. It runs under shim_guarded, except where noted. */
#pragma once

#include "preload/core/shim.h"

typedef enum { BASE_SP, BASE_BP, BASE_CFA } rule_base;

typedef struct {
    int32_t offset;
    uint8_t base; /* a rule_base */
} rule_address;

typedef enum {
    RULE_GUESS,   /* nothing is known: try the chain of frame pointers */
    RULE_UNASKED, /* the same, until the recorder has been asked: there is no .eh_frame */
    RULE_CHAIN,   /* the chain of frame pointers is sure, and may lead to another stack, as in Go */
    RULE_END,     /* the outermost frame */
    RULE_PLAIN,   /* the CFA is a register plus an offset; saved registers are relative to it */
    RULE_LINKED, /* the same, in an interrupted frame whose return address is still in a register */
    RULE_LOADED, /* the CFA is in memory, as in a frame that realigns the stack */
    RULE_SIGNAL, /* the same, and the caller was interrupted rather than calling */
} rule_kind;

/* How to get from a frame to its caller's. The CFA, or canonical frame address, is the caller's
 * stack pointer. `ip` and `bp` say where the return address and the frame pointer are saved. */
typedef struct {
    rule_address cfa, ip, bp;
    uint8_t kind; /* a rule_kind */
    bool restores_bp;
} unwind_rule;

/* The last two offsets are from the CFA. `bp_offset` is 0 if the frame pointer is not saved. */
static inline unwind_rule cfi_plain_rule(bool from_bp, int32_t cfa_offset, int32_t ip_offset,
                                         int32_t bp_offset)
{
    return (unwind_rule){{cfa_offset, from_bp ? BASE_BP : BASE_SP},
                         {ip_offset, BASE_CFA},
                         {bp_offset, bp_offset != 0 ? BASE_CFA : BASE_SP},
                         RULE_PLAIN,
                         bp_offset != 0};
}

static inline bool cfi_same_rule(const unwind_rule *left, const unwind_rule *right)
{
    return left->cfa.offset == right->cfa.offset && left->cfa.base == right->cfa.base &&
           left->ip.offset == right->ip.offset && left->ip.base == right->ip.base &&
           left->bp.offset == right->bp.offset && left->bp.base == right->bp.base &&
           left->kind == right->kind && left->restores_bp == right->restores_bp;
}

/* Adds a word to a hash. */
static inline uint64_t cfi_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

/* A hash of where the functions of the module at `address` and their unwind data lie, from a sample
 * of them. It does not depend on where the module is loaded. Returns 0 for a module with few
 * functions, whose rules take less time to read than the pages of a shared table take to map. */
uint64_t cfi_layout(uintptr_t address);

/* Returns false if libunwind cannot be loaded. Every rule is then a guess.
 * `for_walks` prepares a cache that makes cfi_walk fast. */
bool cfi_start(bool for_walks);

/* Call when code has been unloaded. */
void cfi_forget(void);

/* The rule for the frame that a return address is in. */
unwind_rule cfi_learn(uintptr_t return_address);

/* The two ways in which cfi_learn finds a rule. The first is quick, and fails for an unusual frame.
 * It may also be called without the lock, and then fails for a very long function too. */
bool cfi_read_plain_rule(uintptr_t return_address, unwind_rule *out);
unwind_rule cfi_ask_libunwind(uintptr_t return_address);

/* The code from the start of the function that holds `ip` to that of the next; or none. This needs
 * no lock. */
address_range cfi_function_at(uintptr_t ip);

/* Unwinds in full from saved registers, with libunwind alone. Calls `visit` for each frame until it
 * returns false. Returns whether the walk ended for lack of unwind data. Unless it is NULL, `last`
 * gets the registers of the last frame. */
bool cfi_walk(const uintptr_t registers[ARCH_REGISTERS],
              bool (*visit)(void *context, uintptr_t ip, uintptr_t sp), void *context,
              uintptr_t *last);
