#include "preload/bind/next.h"

#include "preload/elf/lookup.h"

allocator next_allocator;
next_functions next;

/* A program that has no operator new must not get ours: a plugin that it loads later would bind to
 * that, rather than to its own or to its C++ library's. */
static void resolve_optional(void)
{
    static const struct {
        const char *name;
        optional_function *target;
    } optional[] = {
#define ROW(name, flags) {#name, &next_allocator.name},
        NEW_FORMS(ROW) DELETE_FORMS(ROW) SIZED_FREES(ROW)
#undef ROW
    };
    enum { COUNT = sizeof optional / sizeof *optional };
    const char *absent[COUNT];
    size_t absent_count = 0;
    for (size_t i = 0; i < COUNT; i++) {
        void *function = lookup_find_next(optional[i].name);
        *optional[i].target =
            (optional_function){function, range_holds(next_allocator.code, (uintptr_t)function)};
        if (function == NULL)
            absent[absent_count++] = optional[i].name;
    }
    /* A program that was linked against the shim may have got its operators from there. */
    if (!lookup_shim_is_linked())
        lookup_withdraw(absent, absent_count);
}

static int return_error(void)
{
    return ENOSYS;
}

static int set_error(void)
{
    errno = ENOSYS;
    return -1;
}

static void *return_nothing(void)
{
    return NULL;
}

/* An older libc lacks these, or has them in libdl or libpthread, which may be loaded only later. A
 * program must then not find ours. A weak reference is bound before the shim can withdraw them, so
 * its caller gets the error that a newer libc gives on an older kernel. */
static void withdraw_newer_than_libc(void)
{
    static const struct {
        const char *name;
        void **target, *failure;
    } newer[] = {
#define ROW(name, failure) {#name, (void **)&next.name, failure}
        ROW(pidfd_spawn, return_error),
        ROW(pidfd_spawnp, return_error),
        ROW(pthread_setname_np, return_error),
        ROW(pthread_create, return_error),
        ROW(thrd_create, return_error),
        ROW(_Fork, set_error),
        ROW(execveat, set_error),
        ROW(dlopen, return_nothing),
        ROW(dlmopen, return_nothing),
        ROW(dlclose, set_error),
#undef ROW
    };
    enum { COUNT = sizeof newer / sizeof *newer };
    const char *absent[COUNT];
    size_t absent_count = 0;
    for (size_t i = 0; i < COUNT; i++) {
        if (*newer[i].target == NULL) {
            *newer[i].target = newer[i].failure;
            absent[absent_count++] = newer[i].name;
        }
    }
    lookup_withdraw(absent, absent_count);
}

/* musl lacks some of the functions that the shim exports, so there is nothing to forward them to.
 * After this, neither dlsym nor a library that is loaded later finds the shim's. */
static void withdraw_exports(void)
{
#define NAME(name) #name,
    static const char *const names[] = {ALLOCATOR_FUNCTIONS(NAME) NEXT_FUNCTIONS(NAME)};
#undef NAME
    lookup_withdraw(names, sizeof names / sizeof *names);
}

static bool is_libcs(const void *function)
{
    return range_holds(next.libc, (uintptr_t)function);
}

void next_resolve(void)
{
#define RESOLVE(name) next_allocator.name = lookup_find_next(#name);
    ALLOCATOR_FUNCTIONS(RESOLVE)
#undef RESOLVE
#define RESOLVE(name) next.name = lookup_find_next(#name);
    NEXT_FUNCTIONS(RESOLVE)
#undef RESOLVE
    next.libc = shim_object_range(lookup_find_in_libc("gnu_get_libc_version"));
    next_allocator.code = shim_object_range(next_allocator.malloc);
    void *usable_size = lookup_find_next("malloc_usable_size");
    if (range_holds(shim_object_range(next_allocator.realloc), (uintptr_t)usable_size))
        next_allocator.usable_size = (size_t(*)(void *))usable_size;
    next_allocator.may_nest = !is_libcs(next_allocator.malloc) ||
                              !is_libcs(next_allocator.realloc) || !is_libcs(next_allocator.free);
    resolve_optional();
    withdraw_newer_than_libc();
    if (lookup_loader_is_musl())
        withdraw_exports();
}
