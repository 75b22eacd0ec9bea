/* Asks the recorder for the unwind rules that are not in the program's memory: those of
 * .debug_frame, which may be packed or in another file. */
#ifndef PRELOAD_RECORD_ASK_RULE_H
#define PRELOAD_RECORD_ASK_RULE_H

#include "preload/core/lane.h"

/* Replaces the RULE_UNASKED of a return address, with a guess if nothing better is known. Call it
 * on a busy lane, with the module announced. It waits for the recorder. */
void ask_rule(lane *out, uintptr_t return_address);

#endif
