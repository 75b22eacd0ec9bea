/* What tells processes apart: the command, the program, the title and the MPI rank. */
#pragma once

#include "recorder/processes/image.h"

/* `arguments` are separated by NULs. A forked child has none, and takes its parent's identity. */
void identity_begin(profile_draft *draft, const image *owner, const char *arguments, size_t length);

/* For a process that is not forked. An attached one may have overwritten its arguments, so it gets
 * the command that ps shows. */
void identity_read(profile_draft *draft, const image *owner, const char *program, bool is_attached);

/* Notes the title of a process that has overwritten its first argument. */
void identity_read_title(profile_draft *draft, const image *owner);
