/* Sets of signals as values. */
#pragma once

#include <signal.h>

/* As in SIGNAL_SET(SIGINT, SIGTERM). */
#define SIGNAL_SET(...) signal_set_of((const int[]){__VA_ARGS__, 0})

static inline sigset_t signal_set_of(const int *numbers)
{
    sigset_t set;
    sigemptyset(&set);
    while (*numbers != 0)
        sigaddset(&set, *numbers++);
    return set;
}
