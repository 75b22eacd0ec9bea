/* Follows plugins that are loaded with RTLD_DEEPBIND. They find libc before the shim, so libc's own
 * symbols are made to lead to hooks. No code changes, and other threads may run meanwhile. */
#pragma once

#include <stdbool.h>

/* Call in a run, before such a plugin is loaded. Returns whether its calls will be seen. */
bool deep_bind_follow(void);
