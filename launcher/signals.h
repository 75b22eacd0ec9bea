/* Makes the launcher stand for its program: a signal sent to the launcher reaches the program once,
 * and killing the launcher kills the program. */
#pragma once

#include <sys/types.h>

/* `arguments` are the launcher's own, and `command` is their part that names the program. This
 * starts a second child, which keeps every descriptor above 2 but `unwanted` open. */
void signals_forward_to(pid_t program, char **arguments, char **command, int unwanted);

/* Call it as soon as the program has been collected, since its pid may then be used again. */
void signals_stop_forwarding(void);
