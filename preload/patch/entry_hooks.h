/* The hooks that an allocator's patched entry points lead to. Each learns from its site what the
 * function does, and only forwards a call that is nested in another, or made outside a run. */
#pragma once

#include "common/wire/patch_plan.h"

/* Sets the site's `hook`. */
void entry_hooks_bind(patch_site *site);
