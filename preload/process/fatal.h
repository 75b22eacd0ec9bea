/* Inspects a process that a signal is about to end. A handler stands in for each default action
 * that would end it, and then has the same signal delivered again. The hooks on sigaction and its
 * kin show the program the default action in place of that handler. */
#pragma once

#include <signal.h>

/* The first does nothing unless the run inspects, and the program's calls reach the hooks. */
void fatal_start(void);
void fatal_stop(void);

/* Call after the program has read a signal's action, or may have made it `given`. `old` may be
 * NULL. */
void fatal_after_action(int number, sighandler_t given, struct sigaction *old);

/* Call after the program has sent a signal to itself. */
void fatal_after_kill(int number);

/* Call before an exit. Does not return if a signal that came earlier is ending the process. */
void fatal_yield(void);
