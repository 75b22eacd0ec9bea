#include "preload/patch/allocators.h"

#include "common/wire/known_allocators.h"
#include "preload/patch/entry_hooks.h"
#include "preload/patch/patch.h"
#include "preload/record/announce.h"
#include "preload/record/producer.h"

enum { MAX_PATCHED_MODULES = 256, NOT_WORTH_ASKING = -1 };

typedef struct {
    const struct link_map *map; /* NULL in a free entry */
    bool is_permanent;
    patch_set patches;
} patched_module;

/* Changed under shim_guarded. */
static patched_module modules[MAX_PATCHED_MODULES];
static uint32_t module_count;

static bool exports_own_interface(const struct link_map *map)
{
    for (const known_allocator *known = known_allocators; known->name != NULL; known++)
        for (const char *const *name = known->exports; *name != NULL; name++)
            if (lookup_defines(map, *name))
                return true;
    return false;
}

/* Whether a module may hold an allocator that it does not export. Each known one cleans up after
 * threads. A module with a private malloc imports none. */
static bool may_hide_allocator(const struct link_map *map)
{
    if (lookup_imports(map, "pthread_key_create") || lookup_imports(map, "pthread_setspecific"))
        for (const known_allocator *known = known_allocators; known->name != NULL; known++)
            if (known->import != NULL && lookup_imports(map, known->import))
                return true;
    return !lookup_imports(map, "malloc") && !lookup_imports(map, "_Znwm") &&
           (map == _r_debug.r_map || lookup_imports(map, "mmap") || lookup_imports(map, "mmap64") ||
            lookup_imports(map, "sbrk"));
}

/* The flags of a patch_request. Most modules are ruled out here, which spares them a request. */
static int flags_for(const struct link_map *map, bool is_interposed, bool include_glibc)
{
    if (lookup_defines(map, "gnu_get_libc_version"))
        return include_glibc ? PATCH_EXPORTED : NOT_WORTH_ASKING;
    if (map->l_addr == _r_debug.r_ldbase || lookup_defines(map, "heapprof_api"))
        return NOT_WORTH_ASKING;
    bool exports_malloc = lookup_defines(map, "malloc");
    if (exports_malloc && is_interposed)
        return exports_own_interface(map) ? PATCH_EXPORTED | PATCH_INTERPOSED : NOT_WORTH_ASKING;
    /* The C++ library's own operator new only wraps malloc. */
    bool may_have_own_new =
        lookup_defines(map, "_Znwm") &&
        (map == _r_debug.r_map || !lookup_defines(map, "_ZSt15get_new_handlerv"));
    if (exports_malloc || exports_own_interface(map) || may_have_own_new)
        return PATCH_EXPORTED;
    return may_hide_allocator(map) ? 0 : NOT_WORTH_ASKING;
}

/* The modules that are listed before the loader came with the program, and are never unloaded. */
static bool is_permanent(const struct link_map *wanted)
{
    const struct link_map *map = _r_debug.r_map;
    while (map != NULL && map != wanted && map->l_addr != _r_debug.r_ldbase)
        map = map->l_next;
    return map == wanted;
}

static bool is_loaded(const patched_module *module)
{
    return module->map != NULL &&
           (module->is_permanent ||
            (lookup_object_at((const void *)module->patches.sites->address) == module->map &&
             patch_fits(&module->patches)));
}

/* Returns the module's entry if it has one, or else a free one, or NULL. */
static patched_module *entry_for(const struct link_map *map)
{
    patched_module *vacant = NULL;
    for (patched_module *module = modules; module < modules + module_count; module++) {
        if (module->map == map && is_loaded(module))
            return module;
        /* Only a module that was unloaded or replaced loses its sites. One whose code merely
         * differs, as under a debugger's breakpoint, may still use them. */
        if (module->map != NULL &&
            (module->map == map ||
             lookup_object_at((const void *)module->patches.sites->address) == NULL)) {
            module->map = NULL;
            patch_discard(&module->patches);
        }
        vacant = vacant == NULL && module->map == NULL ? module : vacant;
    }
    return vacant != NULL || module_count == MAX_PATCHED_MODULES ? vacant
                                                                 : &modules[module_count++];
}

typedef struct {
    const struct link_map *map;
    uint32_t flags;
    bool applies;
    producer *sender;
    bool is_patched, has_failed;
} patch_job;

/* Returns false on a failure. The entry stays free if the module has no allocator. */
static bool fill_entry(patched_module *entry, const patch_job *job, address_range range,
                       line *failure)
{
    patch_set *patches = &entry->patches;
    if (!patch_fetch(patches, &job->sender->lane, range, job->flags, failure))
        return false;
    for (uint32_t i = 0; i < patches->count; i++)
        entry_hooks_bind(&patches->sites[i]);
    if (patches->count == 0 || !patch_seal(patches, failure)) {
        bool is_empty = patches->count == 0;
        patch_discard(patches);
        return is_empty;
    }
    entry->is_permanent = is_permanent(job->map);
    entry->map = job->map;
    return true;
}

static void do_job(void *argument)
{
    patch_job *job = argument;
    address_range range = shim_object_range(job->map->l_ld);
    if (!modules_track(range.start))
        return;
    announce_modules_slowly(&job->sender->lane);
    char reason[512];
    line failure = LINE_IN(reason);
    patched_module *entry = entry_for(job->map);
    if (entry == NULL)
        line_add(&failure, "too many modules are patched");
    job->is_patched = entry != NULL &&
                      (entry->map != NULL || fill_entry(entry, job, range, &failure)) &&
                      entry->map != NULL;
    if (job->is_patched) {
        switch_expect_nesting();
        job->is_patched = !job->applies || patch_apply(&entry->patches, &failure);
    }
    job->has_failed = failure.length > 0;
    if (job->is_patched || job->has_failed)
        lane_send(&job->sender->lane,
                  &(message){MESSAGE_PATCHED, .arguments = {range.start, job->flags},
                             .text = reason, .length = failure.length});
}

static patch_job run_job(const struct link_map *map, int flags, bool applies)
{
    ENTERED producer *sender =
        flags != NOT_WORTH_ASKING && following(FOLLOW_RUN) ? producer_enter() : NULL;
    patch_job job = {map, (uint32_t)flags, applies, .sender = sender};
    if (sender != NULL)
        shim_guarded(do_job, &job);
    return job;
}

bool allocators_patch(const struct link_map *map, bool is_interposed)
{
    return run_job(map, flags_for(map, is_interposed, false), true).is_patched;
}

bool allocators_prepare(const struct link_map *map, bool include_glibc)
{
    return !run_job(map, flags_for(map, false, include_glibc), false).has_failed;
}

bool allocators_apply(line *failure)
{
    for (patched_module *module = modules; module < modules + module_count; module++) {
        if (is_loaded(module) && !patch_apply(&module->patches, failure)) {
            allocators_undo();
            return false;
        }
    }
    return true;
}

void allocators_list_moves(void (*note)(uintptr_t from, uintptr_t to))
{
    for (patched_module *module = modules; module < modules + module_count; module++) {
        uint32_t count = is_loaded(module) ? module->patches.count : 0;
        for (uint32_t i = 0; i < count; i++) {
            const patch_site *site = &module->patches.sites[i];
            for (size_t offset = 1; offset < site->jump_bytes; offset++)
                if (site->moved[offset] != 0)
                    note(site->address + offset, (uintptr_t)site->code + site->moved[offset]);
        }
    }
}

void allocators_undo(void)
{
    for (patched_module *module = modules; module < modules + module_count; module++) {
        if (module->map != NULL && module->is_permanent)
            patch_undo(&module->patches);
    }
}

void *allocators_original(void *function)
{
    for (patched_module *module = modules; module < modules + module_count; module++) {
        const patch_site *site =
            module->map != NULL ? patch_find(&module->patches, (uintptr_t)function) : NULL;
        if (site != NULL && is_loaded(module))
            return (void *)site->original;
    }
    return function;
}
