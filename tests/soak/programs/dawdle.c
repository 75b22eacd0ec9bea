/* Linked into a case that is built with -finstrument-functions, this stretches its few milliseconds
 * to some tenths of a second, so that moments fall all through it. */
#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NAP_NS = 12000000 };

void __cyg_profile_func_enter(void *function, void *caller);
void __cyg_profile_func_exit(void *function, void *caller);

/* Naps in each of the first calls, and then each time that their number has grown by a quarter. */
void __cyg_profile_func_enter(void *function, void *caller)
{
    static unsigned long calls, next_nap;
    (void)function, (void)caller;
    unsigned long number = __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
    if (number < __atomic_load_n(&next_nap, __ATOMIC_RELAXED))
        return;
    __atomic_store_n(&next_nap, number + number / 4, __ATOMIC_RELAXED);
    struct timespec nap = {0, NAP_NS};
    int saved_errno = errno;
    syscall(SYS_nanosleep, &nap, NULL);
    errno = saved_errno;
}

void __cyg_profile_func_exit(void *function, void *caller)
{
    (void)function, (void)caller;
}
