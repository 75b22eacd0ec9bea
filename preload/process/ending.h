/* The end of a process. The run's last one waits for the finished file. */
#pragma once

#include <stdbool.h>

typedef int on_exit_function(void (*handler)(int, void *), void *argument);

/* Registers the shim's exit handlers, once, so that any registered later run before them.
 * `unhooked_on_exit` must not lead back here. */
void ending_register(on_exit_function *unhooked_on_exit);

/* For a shim that an attach has loaded. Its handler runs before the program's, so it only takes the
 * inspection at exit. The recorder sees the end from outside. */
void ending_register_late(on_exit_function *unhooked_on_exit);

/* Call before quick_exit, whose handlers are not told the status. */
void ending_note_quick_exit(int status);

/* Reports the end and waits for the recorder's answer. If `final`, it stops the other threads first
 * and ends the process afterwards. Returns at once in a process that is not recorded. */
void ending_report(int status, bool final);
