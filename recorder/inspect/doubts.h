/* Says what an inspection could not know. A figure that may be wrong is unknown instead. */
#pragma once

#include "recorder/inspect/walked.h"

/* Adds the notes that do not depend on what leaked. Their text goes to `strings`. */
void doubts_note(const process_capture *capture, walk_outcome walked, string_pool *strings,
                 inspection *out);

/* Call with the words of each root. Sets `out->hides_leaks` if a pool of CPython's allocator for
 * small objects starts among them. Its lost and its freed objects would count as roots. */
void doubts_seek_python_pool(uint64_t address, const uint64_t *words, size_t count,
                             string_pool *strings, inspection *out);

/* Returns why pointers cannot be followed at all, or NULL. */
const char *doubts_against_scan(const process_capture *capture, bool knows_stacks);

/* Call once the leaks are in `out`, and sets `out->unmeasured` if they cannot be trusted. Pointers
 * that could not be read only keep blocks alive, so without them "nothing leaked" still holds. */
void doubts_judge_leaks(const process_capture *capture, walk_outcome walked,
                        bool relies_on_unrecorded, string_pool *strings, inspection *out);
