/* Files that people type. They are UTF-8, with or without a byte order mark, and with any line
 * endings. */
#pragma once

#include "common/base/base.h"

/* Returns a file's text without the byte order mark, which the caller frees; or NULL. "-" is
 * standard input. A file above `most_bytes`, or that is not UTF-8, is refused. An error starts with
 * the path, and never quotes the contents. */
char *text_file_read(const char *path, size_t most_bytes, error *failure);

/* Cuts the first line off `*rest`, in place, and returns it without its ending. Returns NULL when
 * no line is left. */
char *text_file_next_line(char **rest);
