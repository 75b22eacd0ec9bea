/* What applying a patch needs to know of the processor. */
#pragma once

#include "common/wire/arch/arch.h"
#include "common/wire/patch_plan.h"

#ifdef __aarch64__
#include "preload/patch/arch/aarch64.h"
#else
#include "preload/patch/arch/x86_64.h"
#endif
