/* What an inspection needs of the processor: a thread's registers and stack, and
 * where its thread-local storage lies. */
#ifndef COMMON_WIRE_ARCH_CONTEXT_H
#define COMMON_WIRE_ARCH_CONTEXT_H

#include "common/wire/system.h"

#ifdef __aarch64__
#include "common/wire/arch/context_aarch64.h"
#else
#include "common/wire/arch/context_x86_64.h"
#endif

#endif
