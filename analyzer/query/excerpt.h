/* A few lines of a source file, as it is on disk now. */
#pragma once

#include "common/base/base.h"

typedef struct {
    uint32_t first_line;
    ARRAY(char *) lines; /* without their line ends, with tabs as spaces, and cut if very long */
} excerpt;

/* Gives `line` and up to `around` lines on each side of it. Gives none when the file is missing, is
 * not an ordinary text file, or is shorter than that. */
excerpt excerpt_read(const char *path, uint32_t line, uint32_t around);
void excerpt_free(excerpt *self);
