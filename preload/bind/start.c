#include "preload/bind/start.h"

#include "preload/bind/next.h"
#include "preload/bind/patching.h"
#include "preload/elf/slots.h"
#include "preload/hooks/loader.h"
#include "preload/process/ending.h"
#include "preload/process/lifecycle.h"
#include "preload/record/join.h"

/* Patches what passes the shim by, and tells the recorder what it needs to find the rest. */
static void follow_other_allocators(UNUSED void *unused)
{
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
    if (lifecycle_start(!next_allocator.may_nest) && following(FOLLOW_RUN))
        shim_guarded(follow_other_allocators, NULL);
    return shim_follow_flags();
}

/* Some programs look for the auxiliary vector behind the environment that main is given. */
static void append_auxiliary_vector(char **environment)
{
    char **original = shim_first_environment();
    original += chars_count(original);
    while (*original == NULL) /* unsetenv leaves more than one */
        original++;
    environment += chars_count(environment) + 1;
    for (size_t i = 0; i < ENVIRONMENT_SPARE_WORDS - 2 && original[i & ~1U] != NULL; i++)
        environment[i] = original[i];
}

/* Puts the run's address in the environment and registers the fork handler, once. Does nothing
 * before libc has set `environ`. */
static void settle_in(void)
{
    static atomic_flag settled = ATOMIC_FLAG_INIT;
    /* Relaxed: it only picks the one thread that goes on. */
    if (environ == NULL || atomic_flag_test_and_set_explicit(&settled, memory_order_relaxed))
        return;
    char *variable = lifecycle_run_variable();
    char **edited = variable != NULL ? environment_edit(environ, RUN_VARIABLE, variable) : NULL;
    if (edited != NULL) {
        append_auxiliary_vector(edited);
        environ = edited;
    }
    if (following(FOLLOW_RUN))
        pthread_atfork(shim.inspects ? fork_begins : NULL,
                       shim.inspects ? fork_ends_in_parent : NULL, fork_ends_in_child);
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
