/* The program to run, and the library to preload into it. */
#pragma once

#include "common/base/base.h"

/* Finds a command as execvp would. On failure, errno is ENOENT if there is no such file. */
bool target_find(const char *name, char path[PATH_MAX], error *failure);

/* Returns false if nothing can be preloaded into the program. `obstacle` says why. */
bool target_can_be_profiled(const char *name, const char *path, error *obstacle);

typedef struct {
    char path[PATH_MAX];
    char alias[PATH_MAX]; /* a link in a private folder, if LD_PRELOAD cannot hold the path */
} shim_library;

/* Finds libheapprof.so from where this program is. */
bool library_find(char path[PATH_MAX], error *failure);

/* Finds it, and adds it to the front of LD_PRELOAD. */
bool library_preload(shim_library *out, error *failure);

/* Call once no process will load the library any more. */
void library_remove_alias(shim_library *self);
