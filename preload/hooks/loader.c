#include "preload/hooks/loader.h"

#include "preload/record/announce.h"
#include "preload/record/join.h"
#include "preload/record/producer.h"
#include "preload/unwind/rules.h"

/* A module that only uses an allocator other than libc's is on no stack, so nothing would announce
 * it, and the recorder could not know that calls pass the shim by. So once such an allocator may be
 * loaded, every module is announced. Most import madvise, and TBB's is announced when it is
 * patched. Changed under the shim's lock. */
static bool announces_all;

static bool is_announced_early(const struct link_map *map)
{
    return announces_all || announce_may_vanish(map->l_name);
}

/* The program waits for the recorder to open the files. So that it waits once, a module takes along
 * the new ones that were loaded before it, which tend to start after it. */
static void announce_up_to(const struct link_map *last)
{
    ENTERED producer *owner = producer_enter();
    if (owner == NULL)
        return;
    for (const struct link_map *map = last; map && !modules_have_record(map); map = map->l_prev)
        if (is_announced_early(map))
            modules_track((uintptr_t)map->l_ld);
    announce_modules_slowly(&owner->lane);
}

void hook_modules_at_start(void)
{
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
        announces_all = announces_all || lookup_imports(map, "madvise");
    for (const struct link_map *map = _r_debug.r_map; announces_all && map; map = map->l_next)
        if (map->l_next == NULL || modules_have_record(map->l_next))
            announce_up_to(map);
}

/* A module starts after those that it needs, and so after its allocator. Its dlopen has not
 * returned yet, so this is also the last moment at which its file is sure to be there. */
static void notice_module(void *address)
{
    const struct link_map *map = lookup_object_at(address);
    if (map == NULL)
        return;
    announces_all = announces_all || lookup_imports(map, "madvise");
    if (is_announced_early(map))
        announce_up_to(map);
}

/* GLib before 2.76 cuts small objects from pages that stay reachable, which would hide their leaks.
 * It can be told to use malloc instead, as long as it has not started. */
static void bypass_glib_slices(const struct link_map *map)
{
    enum { G_SLICE_CONFIG_ALWAYS_MALLOC = 1 };
    void (*configure)(int, int64_t) = lookup_find_at(map, "g_slice_set_config");
    if (configure != NULL)
        configure(G_SLICE_CONFIG_ALWAYS_MALLOC, true);
}

void hook_module_starts(void *address)
{
    if (shim.inspects)
        bypass_glib_slices(lookup_object_at(address));
    shim_guarded(notice_module, address);
}

/* Drops the module whose record is being freed, if any, and all that the loader no longer lists. */
static void drop_unloaded(void *freed_record)
{
    /* Joining announces the modules, so it must not happen halfway through dropping one. */
    join_if_forked();
    for (known_module *module = NULL; (module = modules_next(module)) != NULL;) {
        /* Relaxed: the lock of shim_guarded orders it with each store. */
        const struct link_map *map = atomic_load_explicit(&module->map, memory_order_relaxed);
        if (map != freed_record && lookup_object_at((const void *)module->range.start) == map)
            continue;
        if (module->announced)
            producer_post(&(message){MESSAGE_UNLOAD, .arguments = {module->range.start}});
        rules_forget(module->range);
        modules_remove(module);
        lane_alert_all(); /* each thread must forget its remembered stacks */
    }
}

void hook_after_dlclose(void)
{
    shim_guarded(drop_unloaded, NULL);
}

void hook_loader_free(const void *block)
{
    loader_records_await_readers();
    if (modules_have_record(block))
        shim_guarded(drop_unloaded, (void *)block);
}
