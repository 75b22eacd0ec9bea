/* Uses LeakSanitizer's interface, if that is there. Prints what each recoverable check returned. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef DEFAULT_FILE
#define DEFAULT_FILE ""
#endif

__attribute__((weak)) void __lsan_do_leak_check(void);
__attribute__((weak)) int __lsan_do_recoverable_leak_check(void);

static void *volatile latest, *volatile cache;

const char *__lsan_default_options(void)
{
    return "verbosity=0:suppressions=" DEFAULT_FILE;
}

int __lsan_is_turned_off(void)
{
    return getenv("TURNED_OFF") != NULL;
}

static __attribute__((noinline)) void lose_known(void)
{
    latest = malloc(100);
    latest = NULL;
}

static __attribute__((noinline)) void lose_other(void)
{
    latest = malloc(20);
    latest = NULL;
}

static __attribute__((noinline)) void wipe_stack(void)
{
    volatile char wiped[1 << 14];
    for (size_t i = 0; i < sizeof wiped; i++)
        wiped[i] = 0;
}

int main(int count, char **steps)
{
    cache = malloc(3);
    for (int i = 1; i < count; i++) {
        if (strcmp(steps[i], "known") == 0)
            lose_known();
        else if (strcmp(steps[i], "other") == 0)
            lose_other();
        else if (strcmp(steps[i], "drop") == 0)
            cache = NULL;
        else if (strcmp(steps[i], "check") == 0)
            __lsan_do_leak_check();
        else if (strcmp(steps[i], "ask") == 0)
            dprintf(STDOUT_FILENO, "%d", __lsan_do_recoverable_leak_check() != 0);
        wipe_stack();
    }
}
