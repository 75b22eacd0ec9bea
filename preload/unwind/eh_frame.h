/* Reads the rules of ordinary frames from .eh_frame, several times as fast as libunwind gives them.
 * It declines whatever is unusual or damaged, which libunwind is then asked about. */
#pragma once

#include "preload/unwind/cfi.h"

/* Finds the rule of the instruction at `address`, by the frame description entry (FDE) at `entry`.
 * Returns false unless the entry covers it and the rule is a RULE_PLAIN. Reads only `readable`. */
bool eh_frame_find_rule(address_range readable, uintptr_t entry, uintptr_t address,
                        unwind_rule *out);

/* A search of a long entry goes on from the last one, so only one thread at a time may make it. */
bool eh_frame_is_long(address_range readable, uintptr_t entry);

/* Call when an entry that was read may have gone. */
void eh_frame_forget(void);
