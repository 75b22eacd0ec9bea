/* All that the shim and the recorder need to know of the processor. Each has a file beside this
 * one, and those define the same names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNUSED __attribute__((unused)) /* the shim may not use common/base/locals.h */

/* Where a frame is: its return address, and the stack and frame pointers after that return. */
typedef struct {
    uintptr_t ip, sp, bp;
} frame_registers;

#if defined(__x86_64__) && defined(__LP64__)
#include "common/wire/arch/x86_64.h"
#elif defined(__AARCH64EL__) && defined(__LP64__)
#include "common/wire/arch/aarch64.h"
#else
#error "heapprof supports x86-64 and AArch64 only"
#endif
