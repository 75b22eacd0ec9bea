#include "preload/process/settle.h"

#include <pthread.h>
#include <unistd.h>

#include "common/wire/spawn.h"
#include "preload/process/lifecycle.h"
#include "preload/record/forks.h"

/* Some programs look for the auxiliary vector behind the environment that main is given. */
static void append_auxiliary_vector(char **environment)
{
    char **original = shim_first_environment();
    while (*original != NULL)
        original++;
    while (*original == NULL) /* unsetenv leaves more than one */
        original++;
    while (*environment++ != NULL)
        continue;
    for (size_t i = 0; i < ENVIRONMENT_SPARE_WORDS - 2 && original[i & ~1U] != NULL; i++)
        environment[i] = original[i];
}

void settle_in(void)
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
