/* Gathers the figures and run facts of all that has been read, and has the writer commit them. */
#pragma once

#include "recorder/ingest/messages.h"

/* Returns without waiting. The replies are given once the commit is done; `final` closes the file.
 */
void commit_profile(const message_targets *self, bool final, const reply *answers,
                    size_t answer_count);
