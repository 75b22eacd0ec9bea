/* The unwind rules that the processes of a run have learned, by build id. A build starts the same
 * compiler a thousand times, and only the first then reads its tables.
 *
 * They are in the control segment. It is only a cache, whose entries are single words, so nothing
 * here takes a lock and every access is relaxed. */
#pragma once

#include "preload/unwind/cfi.h"

/* Returns the run's number for a module, or 0 if its rules cannot be shared. `build_id` may be
 * empty. Some builds give many files one id, so `layout` must also be equal: see cfi_layout. */
uint16_t run_rules_number(const char *build_id, uint64_t layout);

/* `offset` is that of a return address from the start of module `number`. */
bool run_rules_find(uint16_t number, uintptr_t offset, unwind_rule *out);

/* Offers a rule to the other processes. Only a RULE_PLAIN with small offsets is kept. */
void run_rules_add(uint16_t number, uintptr_t offset, const unwind_rule *rule);
