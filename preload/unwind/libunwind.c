#include "preload/unwind/libunwind.h"

#include "common/wire/system.h"
#include "preload/elf/private_library.h"

#define QUOTE(name) #name
#define SYMBOL_NAME(macro) QUOTE(macro)

static int succeed(void)
{
    return 0;
}

static int refuse(void)
{
    return -1;
}

static void *allocate_zeroed(size_t count, size_t size_bytes)
{
    return system_map(count * size_bytes);
}

/* Version 1.8 gets and returns the memory of its pools by system calls of its own. */
static long map_or_refuse(long number, void *address, size_t size_bytes)
{
    if (number == SYS_munmap)
        return SYSCALL(munmap, address, size_bytes);
    void *memory = number == SYS_mmap ? system_map(size_bytes) : NULL;
    return memory != NULL ? (long)memory : -1;
}

static void *bind_import(const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } replaced[] = {
        {"sigprocmask", succeed},
        {"pthread_sigmask", succeed},
        {"pthread_mutex_lock", succeed},
        {"pthread_mutex_unlock", succeed},
        {"free", succeed},
        {"calloc", allocate_zeroed},
        {"malloc", system_map}, /* only for its unw_addr_space_t, which is never freed */
        {"pipe", refuse},
        {"pipe2", refuse},
        {"close", refuse},
        {"read", refuse},
        {"write", refuse},
        /* It probes memory with these for local unwinding, and a service's filter may kill for it.
         */
        {"mincore", refuse},
        {"msync", refuse},
        {"syscall", map_or_refuse},
        /* These serve only local unwinding, and the reading of files. */
        {"stat", refuse},
        {"fstat", refuse},
        {"stat64", refuse},
        {"fstat64", refuse},
        {"uncompress", refuse},
    };
    for (size_t i = 0; i < sizeof replaced / sizeof *replaced; i++)
        if (chars_equal(name, replaced[i].name))
            return replaced[i].function;
    if (chars_after(name, "lzma_") != NULL ||
        chars_equal(name, SYMBOL_NAME(UNW_ARCH_OBJ(setcontext))))
        return refuse;
    void *in_libc = lookup_find_in_libc(name);
    const struct link_map *loader = lookup_object_at((const void *)_r_debug.r_ldbase);
    return in_libc != NULL ? in_libc : lookup_find_at(loader, name);
}

static char refused[160] = ARCH_LIBUNWIND;

const char *libunwind_refused(void)
{
    return refused;
}

static bool load_from(const char *path, loaded_object *out)
{
    char name[80];
    line unbound = LINE_IN(name);
    bool loaded = private_library_load(path, bind_import, out, &unbound);
    if (unbound.length > 0)
        PRINT_IN(refused, ARCH_LIBUNWIND " (unknown import: %s)", name);
    return loaded;
}

static const char *offered_path;

void libunwind_offer(const char *path)
{
    offered_path = path;
}

bool libunwind_load(libunwind *out, unw_accessors_t *accessors, bool with_cache)
{
    static const char *const paths[] = {HEAPPROF_LIBUNWIND_FOLDER "/" ARCH_LIBUNWIND,
                                        ARCH_LIBRARY_FOLDER "/" ARCH_LIBUNWIND,
                                        "/usr/lib64/" ARCH_LIBUNWIND, "/usr/lib/" ARCH_LIBUNWIND};
    loaded_object library;
    bool found = offered_path != NULL && load_from(offered_path, &library);
    for (size_t i = 0; !found && i < sizeof paths / sizeof *paths; i++)
        found = load_from(paths[i], &library);
    if (!found)
        return false;

    __typeof__(unw_create_addr_space) *create_space =
        lookup_find_in(library, SYMBOL_NAME(unw_create_addr_space));
    __typeof__(unw_set_caching_policy) *set_caching =
        lookup_find_in(library, SYMBOL_NAME(unw_set_caching_policy));
    out->init = lookup_find_in(library, SYMBOL_NAME(unw_init_remote));
    out->step = lookup_find_in(library, SYMBOL_NAME(unw_step));
    out->get_register = lookup_find_in(library, SYMBOL_NAME(unw_get_reg));
    out->search_table = lookup_find_in(library, SYMBOL_NAME(UNW_OBJ(dwarf_search_unwind_table)));
    out->flush = lookup_find_in(library, SYMBOL_NAME(unw_flush_cache));
    if (create_space == NULL || set_caching == NULL || out->init == NULL || out->step == NULL ||
        out->get_register == NULL || out->search_table == NULL || out->flush == NULL)
        return false;
    out->space = create_space(accessors, 0);
    out->caching_space = with_cache ? create_space(accessors, 0) : out->space;
    return out->space != NULL && out->caching_space != NULL &&
           set_caching(out->space, UNW_CACHE_NONE) == 0 &&
           (!with_cache || set_caching(out->caching_space, UNW_CACHE_GLOBAL) == 0);
}
