/* Says in sentences why a process has more memory than its live blocks, and what would help. */
#ifndef RECORDER_INSPECT_ADVICE_H
#define RECORDER_INSPECT_ADVICE_H

#include "recorder/inspect/roots.h"

/* Fills in `out->advice` from the groups and the resident split, which `out` must have. */
void advice_give(root_table *roots, inspection *out);

#endif
