/* What /proc says of a process. */
#ifndef BASE_PROC_H
#define BASE_PROC_H

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of /proc/PID/NAME into `text`, and ends it with a NUL. */
bool proc_read(int pid, const char *name, char *text, size_t size_bytes);

/* A zombie is not alive, unless it is a first thread that has left others running. */
bool proc_is_alive(int pid);

#endif
