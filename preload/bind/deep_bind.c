#include "preload/bind/deep_bind.h"

#include "preload/bind/next.h"
#include "preload/hooks/heap.h"

/* The plugin keeps libc's allocator even where the program has another, as it would unprofiled. */
static allocator libc;

#define IN_RUN following(FOLLOW_RUN)
#define DEEP(type, name, parameters, hook)                                                         \
    static type deep_##name parameters                                                             \
    {                                                                                              \
        return hook;                                                                               \
    }
#define DEEP_ALIGNED(name, parameters, arguments)                                                  \
    DEEP(void *, name, parameters, HOOK_ALIGNED(&libc, IN_RUN, name, arguments, size))

DEEP(void *, malloc, (size_t size), hook_malloc(&libc, IN_RUN, size))
DEEP(void, free, (void *block), hook_free(&libc, IN_RUN, block, false))
DEEP(void *, calloc, (size_t count, size_t size), hook_calloc(&libc, IN_RUN, count, size))
DEEP(void *, realloc, (void *old, size_t size), hook_realloc(&libc, IN_RUN, old, size))
DEEP(int, posix_memalign, (void **result, size_t alignment, size_t size),
     hook_posix_memalign(&libc, IN_RUN, result, alignment, size))
DEEP_ALIGNED(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
DEEP_ALIGNED(memalign, (size_t alignment, size_t size), (alignment, size))
DEEP_ALIGNED(valloc, (size_t size), (size))
DEEP_ALIGNED(pvalloc, (size_t size), (size))

/* Any of libc's functions may be an indirect one, whose symbol must lead to a resolver. */
#define DEFINE_RESOLVER(name)                                                                      \
    static void *resolve_##name(void)                                                              \
    {                                                                                              \
        return lookup_find_own(#name);                                                             \
    }
NEXT_FUNCTIONS(DEFINE_RESOLVER)

/* Redirects libc's symbol to the shim's export of that name, if the export forwards to libc. */
static bool redirect_to_export(const char *name, const void *next_function, void *(*resolver)(void))
{
    return !range_holds(next.libc, (uintptr_t)next_function) || resolver() == NULL ||
           lookup_redirect(name, resolver(), resolver);
}

static bool was_tried, done;

static void redirect_all(UNUSED void *unused)
{
    if (was_tried)
        return;
    was_tried = done = true;
#define FIND(name) libc.name = lookup_find_in_libc(#name);
    ALLOCATOR_FUNCTIONS(FIND)
#define REDIRECT(name) done &= lookup_redirect(#name, deep_##name, NULL);
    ALLOCATOR_FUNCTIONS(REDIRECT)
#define REDIRECT_TO_EXPORT(name) done &= redirect_to_export(#name, next.name, resolve_##name);
    NEXT_FUNCTIONS(REDIRECT_TO_EXPORT)
}

bool deep_bind_follow(void)
{
    shim_guarded(redirect_all, NULL);
    /* The plugin may also need the library of the next malloc, and bind straight to that. It is
     * seen if it has been patched, and the shim then forwards to a trampoline, in no module. */
    return done && (range_holds(next.libc, (uintptr_t)next_allocator.malloc) ||
                    lookup_object_at(next_allocator.malloc) == NULL);
}
