/* The process's cache of unwind rules, by return address. Readers take no lock, and nor does
 * learning the rule of an ordinary frame. */
#pragma once

#include "preload/unwind/cfi.h"

enum { RULE_NUMBER_BITS = 16 };

/* An entry is one word: the address, then the number of its rule. Few rules are distinct. */
typedef struct {
    uint32_t mask;
    _Atomic uint32_t count; /* never less than the entries in use; relaxed */
    _Atomic uint64_t entries[];
} rule_table;

/* Both are released by the writer and acquired by readers, and so is each entry. */
extern HIDDEN rule_table *_Atomic rules_table;
extern HIDDEN unwind_rule rules_by_number[1 << RULE_NUMBER_BITS];

/* Learns a rule, and adds the address's module to those that are tracked. */
const unwind_rule *rules_learn(uintptr_t return_address);

/* Replaces a rule that was learned. Runs under shim_guarded. */
void rules_set(uintptr_t return_address, unwind_rule rule);

/* Forgets the rules of unloaded code. Runs under shim_guarded. */
void rules_forget(address_range code);

static inline uint32_t rules_hash(uintptr_t address)
{
    return (uint32_t)(address * 0x9e3779b97f4a7c15U >> 32);
}

ALWAYS_INLINE const unwind_rule *rules_find(uintptr_t return_address)
{
    const rule_table *table = atomic_load_explicit(&rules_table, memory_order_acquire);
    for (uint32_t i = rules_hash(return_address); LIKELY(table != NULL); i++) {
        uint64_t entry =
            atomic_load_explicit(&table->entries[i & table->mask], memory_order_acquire);
        if (LIKELY(entry >> RULE_NUMBER_BITS == return_address))
            return &rules_by_number[(uint16_t)entry];
        if (entry == 0)
            break;
    }
    return rules_learn(return_address);
}
