/* Finds code that can use a module's allocator without passing one of its entry points, because
 * the compiler has inlined or cloned that. */
#pragma once

#include "recorder/patch/module_code.h"

/* Returns NULL on evidence that there is no such code. Otherwise returns what was found, as in "is
 * inlined into main", which the caller frees. The module was loaded from `path`. */
char *ways_in_find(const module_code *module, const char *path);
