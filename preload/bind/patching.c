#include "preload/bind/patching.h"

#include "preload/bind/next.h"
#include "preload/patch/allocators.h"

static size_t first_module_count; /* how many patching_start has seen */

/* Makes the exported hooks call a patched allocator's trampolines, so that no call passes two
 * hooks. An operator new from another module than malloc's keeps its patch, which is all that
 * counts it. */
static void skip_patches(void)
{
#define SKIP(name) next_allocator.name = allocators_original(next_allocator.name);
    ALLOCATOR_FUNCTIONS(SKIP)
#undef SKIP
#define SKIP(name, flags)                                                                          \
    if (next_allocator.name.is_allocators)                                                         \
        next_allocator.name.function = allocators_original(next_allocator.name.function);
    OPTIONAL_FUNCTIONS(SKIP)
#undef SKIP
}

bool patching_start(void)
{
    const struct link_map *own = lookup_own_object(), *definer = lookup_first_definer("malloc");
    /* shim_is_alone reads a flag of libc's, which is valid only once libc has set `environ`. */
    bool is_alone = environ == NULL || shim_is_alone();
    bool is_followed = definer == own, is_after_shim = false;
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next) {
        if (is_alone && allocators_patch(map, is_after_shim))
            is_followed |= map == definer;
        is_after_shim |= map == own;
        first_module_count++;
    }
    skip_patches();
    return is_followed;
}

void patching_see_module(const void *address)
{
    /* The list cannot change: either the program is starting, or dlopen holds the loader's lock. */
    const struct link_map *seen = lookup_object_at(address), *map = _r_debug.r_map;
    for (size_t i = 0; i < first_module_count && map != NULL; i++, map = map->l_next)
        if (map == seen)
            return;
    if (seen != NULL)
        allocators_patch(seen, false);
}
