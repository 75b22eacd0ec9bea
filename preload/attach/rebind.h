/* Binds a running program's copies, mappings, process calls and heapprof.h to the shim's exports,
 * as the loader would have had the shim been preloaded. Allocators are patched instead. */
#pragma once

/* All other threads must be stopped, and outside the loader. */
void rebind_apply(void);

/* Other threads may run. So a module that they could unload stays bound, to hooks that forward. */
void rebind_undo(void);
