/* What lets a program on musl run with the shim loaded. */
#ifndef PRELOAD_BIND_MUSL_H
#define PRELOAD_BIND_MUSL_H

/* musl lacks some of the functions that the shim exports, so there is nothing to forward them to.
 * After this, neither dlsym nor a library that is loaded later finds the shim's. */
void musl_withdraw_exports(void);

#endif
