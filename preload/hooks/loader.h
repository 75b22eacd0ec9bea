/* The bodies of the hooks on the dynamic loader. */
#pragma once

/* Notices unloads in programs whose own free never reaches the shim. */
void hook_after_dlclose(void);

/* Call when the loader frees a block. It frees a module's record after unmapping it, and before
 * any other thread can load another in its place. libc's own unloads are seen this way too. */
void hook_loader_free(const void *block);

/* These announce the modules that may use another allocator: those loaded at start-up, under the
 * shim's lock, and later the one that holds `address`, as its constructors are about to run. */
void hook_modules_at_start(void);
void hook_module_starts(void *address);
