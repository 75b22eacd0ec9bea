/* Exports dlopen and dlclose, and the functions that other tools look up by name. */
#include "preload/hooks/loader.h"
#include "preload/bind/deep_bind.h"
#include "preload/bind/next.h"
#include "preload/bind/patching.h"
#include "preload/bind/start.h"
#include "preload/record/producer.h"

/* Has a plugin's calls followed, or warns that they will not be seen. */
static void prepare_to_load(Lmid_t namespace, const char *path, int flags)
{
    if (!start_and_follow(FOLLOW_RUN))
        return;
    bool is_hidden = flags & RTLD_DEEPBIND && !deep_bind_follow();
    if (path != NULL && namespace != LM_ID_BASE)
        producer_notice(NOTICE_NAMESPACE, path);
    else if (path != NULL && is_hidden)
        producer_notice(NOTICE_DEEP_BIND, path);
}

/* The loader searches the run path of whoever calls dlopen, so these jump rather than call. */
EXPORT_FORWARDER(dlopen, const char *path, int flags)
{
    prepare_to_load(LM_ID_BASE, path, flags);
    return next.dlopen;
}

EXPORT_FORWARDER(dlmopen, Lmid_t namespace, const char *path, int flags)
{
    prepare_to_load(namespace, path, flags);
    return next.dlmopen;
}

EXPORT int dlclose(void *handle)
{
    bool in_run = start_and_follow(FOLLOW_RUN);
    int result = next.dlclose(handle);
    if (in_run)
        hook_after_dlclose();
    return result;
}

/* The start-up code of each module calls this if anyone defines it, for gprof's sake. It comes
 * after the module is relocated and before its constructors, so an allocator is patched before its
 * first call. A dlopen cannot be wrapped to the same end. A program built for gprof has its own. */
EXPORT void __gmon_start__(void);
void __gmon_start__(void)
{
    start_fully();
    if (!following(FOLLOW_RUN))
        return;
    patching_see_module(__builtin_return_address(0));
    hook_module_starts(__builtin_return_address(0));
}

/* A gprof program's __gmon_start__ calls this. It is the shim's first call once libc is ready. */
EXPORT_FORWARDER(__monstartup, void)
{
    start_fully();
    return lookup_find_next("__monstartup");
}

/* coz.h asks here for the counter of a progress point. Only Coz itself has a next definition. */
EXPORT coz_counter *_coz_get_counter(int type, const char *name)
{
    coz_counter *counter =
        NEXT(_coz_get_counter) != NULL ? next._coz_get_counter(type, name) : NULL;
    ENTERED producer *owner = following(FOLLOW_RUN) ? producer_enter() : NULL;
    uint32_t id;
    if (owner != NULL && names_find(&owner->lane, &owner->names, name, &id))
        counter = coz_watch(type, id, counter);
    return counter;
}

/* AddressSanitizer's runtime asks for these options. By default it ends any program in which
 * another library comes before it. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
