/* Says in sentences why a process has more memory than its live blocks, and what would help. */
#pragma once

#include "recorder/inspect/roots.h"

/* Fills in `out->advice` from the groups and the resident split, which `out` must have. */
void advice_give(root_table *roots, inspection *out);
