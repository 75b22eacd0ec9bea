/* A file that is written beside its place under a temporary name, and renamed once it is whole. The
 * temporary file is removed if the process exits or dies of a signal first; only SIGKILL leaves it.
 * A process stages one file at a time. */
#pragma once

#include "common/base/base.h"

/* Returns the descriptor of a new temporary file, which only the user can read; or -1, with errno.
 */
int staged_file_open(const char *path);

const char *staged_file_temporary_path(void);

/* With `is_whole`, renames the file to `path`. Without, or if that fails, removes it and returns
 * false. Only a failed rename changes errno. */
bool staged_file_finish(const char *path, bool is_whole);
