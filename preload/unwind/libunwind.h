/* A private copy of libunwind, tamed: it opens no pipe, takes no lock and never calls malloc.
 * Use it only under shim_guarded, which stands in for its locks. */
#pragma once

#include <libunwind.h>
#include <stdbool.h>

typedef struct {
    unw_addr_space_t space, caching_space;
    __typeof__(unw_flush_cache) *flush;
    __typeof__(unw_init_remote) *init;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    int (*search_table)(unw_addr_space_t, unw_word_t ip, unw_dyn_info_t *, unw_proc_info_t *,
                        int need_unwind_info, void *argument);
} libunwind;

/* Loads it, and makes address spaces with these accessors. `caching_space` caches only
 * `with_cache`, and must be flushed when code is unloaded. */
bool libunwind_load(libunwind *out, unw_accessors_t *accessors, bool with_cache);

/* Names the library that could not be loaded, and the import that it was refused for, if any. */
const char *libunwind_refused(void);

/* Names a file for libunwind_load to try first. The text must last until that call. */
void libunwind_offer(const char *path);
