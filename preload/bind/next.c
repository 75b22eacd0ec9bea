#include "preload/bind/next.h"

allocator next_allocator;
next_functions next;

/* The exports that are to be withdrawn. */
typedef struct {
    const char *names[(sizeof next_allocator + sizeof next) / sizeof(void *)];
    size_t count;
} export_list;

/* A program that has no operator new must not get ours: a plugin that it loads later would bind to
 * that, rather than to its own or to its C++ library's. */
static optional_function find_optional(const char *name, export_list *absent)
{
    void *function = lookup_find_next(name);
    if (function == NULL)
        absent->names[absent->count++] = name;
    return (optional_function){function, range_holds(next_allocator.code, (uintptr_t)function)};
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
static void replace_newer_than_libc(export_list *absent)
{
#define REPLACE(name, failure)                                                                     \
    if (next.name == NULL) {                                                                       \
        next.name = (void *)(failure);                                                             \
        absent->names[absent->count++] = #name;                                                    \
    }
    REPLACE(pidfd_spawn, return_error)
    REPLACE(pidfd_spawnp, return_error)
    REPLACE(pthread_setname_np, return_error)
    REPLACE(pthread_create, return_error)
    REPLACE(thrd_create, return_error)
    REPLACE(_Fork, set_error)
    REPLACE(execveat, set_error)
    REPLACE(dlopen, return_nothing)
    REPLACE(dlmopen, return_nothing)
    REPLACE(dlclose, set_error)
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
    export_list absent = {0};
#define RESOLVE(name, flags) next_allocator.name = find_optional(#name, &absent);
    OPTIONAL_FUNCTIONS(RESOLVE)
    /* A program that was linked against the shim may have got its operators from there. */
    if (lookup_shim_is_linked())
        absent.count = 0;
    replace_newer_than_libc(&absent);
    lookup_withdraw(absent.names, absent.count);
    if (lookup_loader_is_musl())
        withdraw_exports();
}
