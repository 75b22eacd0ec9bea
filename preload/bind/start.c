#include "preload/bind/start.h"

#include <sys/auxv.h>

#include "preload/bind/musl.h"
#include "preload/bind/next.h"
#include "preload/bind/patching.h"
#include "preload/elf/slots.h"
#include "preload/hooks/loader.h"
#include "preload/process/ending.h"
#include "preload/process/lifecycle.h"
#include "preload/process/settle.h"
#include "preload/record/join.h"

/* Patches what passes the shim by, and tells the recorder what it needs to find the rest. */
static void follow_other_allocators(void *unused)
{
    (void)unused;
    if (!patching_start())
        producer_notice(NOTICE_OWN_MALLOC, lookup_first_definer("malloc")->l_name);
    hook_modules_at_start();
}

NOINLINE uint32_t start_shim(void)
{
    /* An indirect function's resolver can get here before the loader has relocated the shim. */
    static const void *const volatile relocated = &shim;
    if (relocated != &shim)
        return 0;
    next_resolve();
    if (lookup_loader_is_musl())
        musl_withdraw_exports();
    start_plan plan = {.glibc_alone = !next_allocator.may_nest};
    if (lifecycle_start(&plan) && following(FOLLOW_RUN))
        shim_guarded(follow_other_allocators, NULL);
    return shim_follow_flags();
}

void start_fully(void)
{
    start_and_follow(FOLLOW_RESOLVED);
    /* After an attach, other threads use the environment, and no handler of ours would run last. */
    if (!shim.came_late) {
        settle_in();
        ending_register(next.on_exit);
    }
    join_if_forked();
}

__attribute__((constructor)) static void construct(void)
{
    start_fully();
    if (shim.came_late) {
        ending_register_late(next.on_exit);
    } else if (!lookup_loader_is_musl()) {
        slot_module program =
            slots_of(_r_debug.r_map->l_addr, (const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM));
        slots_give_table(&program);
    }
}
